"""Whether eqclass works out for a pod all that the scheduler would."""

from extender.cluster.cluster import Cluster
from extender.model.pod import Pod


def why_scheduler_only(pod: Pod, cluster: Cluster) -> str:
    """Why only the scheduler may place the pod, as a label for metrics. Empty if eqclass may bind it."""
    profile = cluster.profile_of(pod)
    if profile is None or profile.not_reproduced:
        return "profile"
    if _other_extenders(pod, cluster):
        return "other_extender"
    if pod.unknown_fields:
        return "unknown_field"
    if pod.spec.resource_claims:
        return "devices"
    return "volumes" if pod.uses_disks_or_devices else ""


def scheduler_must_choose(pod: Pod, cluster: Cluster) -> bool:
    """Whether a score that eqclass cannot work out, or another extender, has a say in the pod's node."""
    profile = cluster.profile_of(pod)
    return profile is not None and (not profile.scores_reproduced or _other_extenders(pod, cluster))


def _other_extenders(pod: Pod, cluster: Cluster) -> bool:
    extenders = cluster.scheduler.other_extenders if cluster.scheduler else ()
    requested = {name for name, _ in pod.demand.amounts} if extenders else set()
    return any(not each.managed_resources or each.managed_resources & requested for each in extenders)
