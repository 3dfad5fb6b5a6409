"""Whether eqclass works out for a pod all that the scheduler would, and what it leaves to the scheduler."""

from extender.cluster.cluster import Cluster
from extender.cluster.default_spreading import SELECTING_KINDS
from extender.model.kinds import DEVICE_CLASS
from extender.model.pod import Pod
from extender.model.profile import CROSS_NODE_FILTERS, DEFAULT_FILTERS, OtherExtender, Profile
from extender.model.releases import DEVICES_ARE_SCORED, STORAGE_IS_SCORED, since
from extender.model.requests import NATIVE_RESOURCES, is_extended
from extender.predicates.volume_coverage import has_storage_to_score, volumes_need_scheduler

_NONE = frozenset[str]()
# Without its config, the scheduler may be one that leaves the other two to eqclass.
_ALWAYS_RUN = DEFAULT_FILTERS - CROSS_NODE_FILTERS
# The filters that read the terms of which a pod can have too many.
_READ_TERMS = CROSS_NODE_FILTERS | {"NodeAffinity"}
# The filters whose answer cannot be worked out if that part of the spec has something unknown in it.
_READERS = {
    "tolerations": ("TaintToleration", "NodeUnschedulable", "PodTopologySpread"),
    "affinity.nodeAffinity": ("NodeAffinity", "PodTopologySpread"),
    "affinity.podAffinity": ("InterPodAffinity",),
    "affinity.podAntiAffinity": ("InterPodAffinity",),
    "topologySpreadConstraints": ("PodTopologySpread",),
}


def why_scheduler_only(pod: Pod, cluster: Cluster) -> str:
    """Why only the scheduler may place the pod, as a label for metrics. Empty if eqclass may bind it."""
    profile, spec = cluster.profile_of(pod), pod.spec
    if pod.over_limit:
        return "term_limits"
    if profile is None or profile.not_reproduced:
        return "profile"
    if _interested_extenders(pod, cluster):
        return "other_extender"
    if _meets_unknown(pod, cluster):
        return "unknown_field"
    if spec.scheduling_group is not None or spec.workload_ref is not None:
        return "scheduling_group"
    if spec.resource_claims or _device_resources(pod, cluster):
        return "devices"
    if spec.volumes and volumes_need_scheduler(pod, cluster):
        return "volumes"
    if _guesses_spreading(pod, cluster, profile):
        return "missing_objects"
    return ""


def scheduler_must_choose(pod: Pod, cluster: Cluster) -> bool:
    """Whether a score that eqclass cannot work out, or another extender, has a say in the pod's node."""
    profile = cluster.profile_of(pod)
    if profile is None:
        return False
    if not profile.scores_reproduced or any(each.has_a_say for each in _interested_extenders(pod, cluster)):
        return True
    if not profile.scores_itself:
        return False
    if pod.over_limit or _meets_unknown(pod, cluster) or _guesses_spreading(pod, cluster, profile):
        return True
    if devices := _device_resources(pod, cluster):
        scored = (*dict(profile.strategy.resources), *profile.balanced_resources)
        if any(name in scored for name in devices):
            return True
    if since(STORAGE_IS_SCORED, cluster.server_version) and has_storage_to_score(pod, cluster):
        return True
    return bool(pod.spec.resource_claims) and since(DEVICES_ARE_SCORED, cluster.server_version)


def skipped_filters(pod: Pod, cluster: Cluster) -> frozenset[str]:
    """Those that are no part of the pod's class.

    The user turned them off, or the scheduler runs them and they read something that eqclass does not know,
    or more terms than it evaluates.
    """
    profile = cluster.profile_of(pod)
    unchecked = profile.unchecked if profile else _NONE
    if pod.over_limit and profile and profile.filters | unchecked >= _READ_TERMS:
        unchecked |= _READ_TERMS | {"TermLimits"}
    if not pod.unknown_parts:
        return unchecked
    readers = {name for part in pod.unknown_parts for name in _READERS.get(part, ())}
    return unchecked | (_run_by_scheduler(profile) & readers)


def doubted_filters(pod: Pod, cluster: Cluster, *, placing: bool = False) -> frozenset[str]:
    """Those that eqclass plans by, but by which it must not refuse a node that the scheduler has passed."""
    profile = cluster.profile_of(pod)
    if pod.over_limit and profile is None and not placing:
        # In assist mode the scheduler keeps all its filters.
        return _READ_TERMS | {"TermLimits"}
    if pod.unknown_fields or any(part not in _READERS for part in pod.unknown_parts):
        return _run_by_scheduler(profile)
    doubted = set()
    if not cluster.knows(DEVICE_CLASS) and any(is_extended(name) for name, _ in pod.demand.amounts):
        doubted.add("NodeResourcesFit")
    if profile and profile.has_hard_default_constraints and _guesses_spreading(pod, cluster, profile):
        doubted.add("PodTopologySpread")
    return _run_by_scheduler(profile) & doubted


def _run_by_scheduler(profile: Profile | None) -> frozenset[str]:
    return profile.filters if profile else _ALWAYS_RUN


def _meets_unknown(pod: Pod, cluster: Cluster) -> bool:
    return bool(pod.unknown_fields or pod.unknown_parts or cluster.nodes.with_unknown_taints)


def _interested_extenders(pod: Pod, cluster: Cluster) -> list[OtherExtender]:
    if cluster.scheduler is None or not cluster.scheduler.other_extenders:
        return []
    named = {
        name
        for container in (*pod.spec.containers, *pod.spec.init_containers)
        for name in (*(container.resources.requests or ()), *(container.resources.limits or ()))
    }
    extenders = cluster.scheduler.other_extenders
    return [each for each in extenders if not each.managed_resources or each.managed_resources & named]


def _device_resources(pod: Pod, cluster: Cluster) -> list[str]:
    """Those of its requests that a DeviceClass supplies, or may."""
    amounts = pod.demand.amounts
    if not amounts or amounts[-1][0] in NATIVE_RESOURCES:
        return []
    return [name for name, _ in amounts if cluster.supplied_by_devices(name)]


def _guesses_spreading(pod: Pod, cluster: Cluster, profile: Profile) -> bool:
    """Whether default constraints apply to the pod, and the selectors behind them may not all be here."""
    if pod.spec.topology_spread_constraints or profile.default_constraints == ():
        return False
    if profile.has_hard_default_constraints and "PodTopologySpread" not in profile.unchecked:
        return not cluster.knows(*SELECTING_KINDS) or cluster.spread_selectors.lacks_controller(pod.metadata)
    # For a score, the pods of the same controller are close enough until the watch shows it.
    return (
        profile.scores_itself
        and not cluster.knows(*SELECTING_KINDS)
        and "PodTopologySpread" in dict(profile.weights)
    )
