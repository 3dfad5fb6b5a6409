"""The spread constraints of a pod that has none of its own."""

from functools import lru_cache

from extender.cluster.cluster import Cluster
from extender.cluster.spread_selectors import SpreadSelectors
from extender.model.kinds import CONTROLLER_KINDS, SERVICE
from extender.model.meta import ObjectMeta, OwnerReference
from extender.model.node import HOSTNAME, ZONE
from extender.model.placement import Alternatives, Spread, eligibility_of, living_in, required_nodes
from extender.model.pod import Pod
from extender.model.pod_spec import SpreadConstraint
from extender.model.profile import Profile
from extender.model.selectors import CONTROLLER, Requirement, matches
from extender.model.taints import Toleration

SELECTING_KINDS = (SERVICE, *CONTROLLER_KINDS.values())

_SYSTEM_DEFAULTS = (
    SpreadConstraint(3, HOSTNAME, "ScheduleAnyway"),
    SpreadConstraint(5, ZONE, "ScheduleAnyway"),
)


def default_spreads(
    pod: Pod, cluster: Cluster, profile: Profile, when_unsatisfiable: str
) -> tuple[Spread, ...]:
    """Those of its profile, over the pods that its Services and its controller all select."""
    metadata, selectors = pod.metadata, cluster.spread_selectors
    return _default_spreads(
        selectors,
        selectors.readings.version,
        profile,
        when_unsatisfiable,
        metadata.namespace,
        tuple(metadata.labels.items()),
        metadata.controller,
        required_nodes(pod.spec),
        pod.spec.tolerations if profile.default_constraints else (),
    )


@lru_cache(maxsize=1024)
def _default_spreads(
    selectors: SpreadSelectors,
    _version: int,
    profile: Profile,
    when_unsatisfiable: str,
    namespace: str,
    labels: tuple[tuple[str, str], ...],
    controller: OwnerReference | None,
    selection: Alternatives | None,
    tolerations: tuple[Toleration, ...],
) -> tuple[Spread, ...]:
    pod = ObjectMeta(
        namespace=namespace, labels=dict(labels), owner_references=(controller,) if controller else ()
    )
    selector = selectors.of(pod)
    counts_itself = matches(selector, pod.labels)
    # The pods of a controller that has not been seen are the best guess at what it selects. And where no
    # scheduler has a score to keep to, those of a Job or any other controller are spread too.
    any_controller = not selector and not profile.scores_itself and when_unsatisfiable == "ScheduleAnyway"
    if controller and (any_controller or selectors.lacks_controller(pod)):
        selector = (Requirement(CONTROLLER, "In", (controller.uid,)), *selector)
    if not selector:
        return ()
    configured = profile.default_constraints
    constraints = [
        each
        for each in (_SYSTEM_DEFAULTS if configured is None else configured)
        if each.when_unsatisfiable == when_unsatisfiable
    ]
    # The scheduler's own also count on a node that lacks one of the two keys.
    keys = tuple(sorted({each.topology_key for each in constraints})) if configured else ()
    return tuple(
        Spread(
            each.topology_key,
            each.max_skew,
            each.min_domains or 1,
            living_in(namespace, selector),
            counts_itself,
            eligibility_of(each, keys, selection, tolerations),
        )
        for each in constraints
    )
