"""A pod's node selection and topology spread constraints, in canonical form."""

from functools import lru_cache
from typing import NamedTuple

from extender.model.memo import Memo
from extender.model.node import HOSTNAME, ZONE
from extender.model.pod import Pod
from extender.model.pod_spec import PodSpec, SpreadConstraint
from extender.model.releases import EMPTY_SELECTORS_COUNT_PODS, Version, since
from extender.model.selectors import (
    CONTROLLER,
    NAMESPACE,
    NOTHING,
    TERMINATING,
    LabelSelector,
    Requirement,
    Selector,
    conjunction,
    equalities,
    label_selector,
    matches,
    node_terms,
)
from extender.model.taints import HARD_EFFECTS, Tolerances, Toleration, tolerances

Alternatives = tuple[Selector, ...]


class Eligibility(NamedTuple):
    """The nodes whose pods a spread constraint counts. None puts no limit."""

    keys: tuple[str, ...] = ()
    selection: Alternatives | None = None
    tolerated: Tolerances | None = None


class Spread(NamedTuple):
    topology_key: str
    max_skew: int
    min_domains: int
    counted: Selector
    counts_itself: bool
    eligibility: Eligibility


_SYSTEM_DEFAULTS = (
    SpreadConstraint(3, HOSTNAME, "ScheduleAnyway"),
    SpreadConstraint(5, ZONE, "ScheduleAnyway"),
)
_known_spreads = Memo[tuple[Spread, ...]]()


def required_nodes(spec: PodSpec) -> Alternatives | None:
    """The node selector and the required node affinity together. None if the pod has neither."""
    pairs = equalities(spec.node_selector) if spec.node_selector else ()
    required = spec.required_node_affinity
    if required is None:
        return (pairs,) if pairs else None
    return tuple(sorted({conjunction((*pairs, *term)) for term in node_terms(required)}))


def spreads(pod: Pod, when_unsatisfiable: str, version: Version | None = None) -> tuple[Spread, ...]:
    """The pod's own, in the order of the spec, which decides the reason that a node is given."""
    spec, labels = pod.spec, pod.metadata.labels
    constraints = [
        each for each in spec.topology_spread_constraints if each.when_unsatisfiable == when_unsatisfiable
    ]
    if not constraints:
        return ()
    empty_counts = since(EMPTY_SELECTORS_COUNT_PODS, version)
    inputs = (constraints, pod.metadata.namespace, spec.node_selector, spec.affinity, spec.tolerations)
    # Without the labels that tell replicas apart, which no constraint reads as a rule.
    read = [labels.get(key) for each in constraints for key in _labels_read(each)]

    def compute() -> tuple[Spread, ...]:
        keys = tuple(sorted({each.topology_key for each in constraints}))
        return tuple([_spread(pod, each, keys, empty_counts) for each in constraints])

    return _known_spreads.get((inputs, read, empty_counts), compute)


def default_spreads(
    pod: Pod, configured: tuple[SpreadConstraint, ...] | None, when_unsatisfiable: str, selector: Selector
) -> tuple[Spread, ...]:
    """For a pod without constraints: those of its profile, or for None the scheduler's own."""
    spec, metadata = pod.spec, pod.metadata
    counts_itself = all(
        each.key == CONTROLLER or each.accepts(metadata.labels.get(each.key)) for each in selector
    )
    nodes = (required_nodes(spec), spec.tolerations if configured else ())
    return _default_spreads(
        configured, when_unsatisfiable, metadata.namespace, selector, counts_itself, *nodes
    )


@lru_cache(maxsize=1024)
def _default_spreads(
    configured: tuple[SpreadConstraint, ...] | None,
    when_unsatisfiable: str,
    namespace: str,
    selector: Selector,
    counts_itself: bool,
    selection: Alternatives | None,
    tolerations: tuple[Toleration, ...],
) -> tuple[Spread, ...]:
    constraints = [
        each
        for each in (_SYSTEM_DEFAULTS if configured is None else configured)
        if each.when_unsatisfiable == when_unsatisfiable
    ]
    # The scheduler's own also count on a node that lacks one of the two keys.
    keys = tuple(sorted({each.topology_key for each in constraints})) if configured else ()
    counted = living_in(namespace, selector)
    return tuple(
        Spread(
            each.topology_key,
            each.max_skew,
            each.min_domains or 1,
            counted,
            counts_itself,
            _eligibility(each, keys, selection, tolerations),
        )
        for each in constraints
    )


def living_in(namespace: str, selector: Selector) -> Selector:
    return (Requirement(NAMESPACE, "In", (namespace,)), Requirement(TERMINATING, "DoesNotExist"), *selector)


def _labels_read(constraint: SpreadConstraint) -> tuple[str, ...]:
    selector = constraint.label_selector or LabelSelector()
    expressions = [each.key for each in selector.match_expressions or ()]
    return *(selector.match_labels or ()), *expressions, *constraint.match_label_keys


def _spread(pod: Pod, constraint: SpreadConstraint, keys: tuple[str, ...], empty_counts: bool) -> Spread:
    labels = pod.metadata.labels
    selector = label_selector(constraint.label_selector)
    if constraint.match_label_keys and selector != NOTHING:
        own = {key: labels[key] for key in constraint.match_label_keys if key in labels}
        selector = conjunction((*selector, *equalities(own)))
    counted = living_in(pod.metadata.namespace, selector) if selector or empty_counts else NOTHING
    return Spread(
        constraint.topology_key,
        constraint.max_skew,
        constraint.min_domains or 1,
        counted,
        matches(selector, labels),
        _eligibility(constraint, keys, required_nodes(pod.spec), pod.spec.tolerations),
    )


def _eligibility(
    constraint: SpreadConstraint,
    keys: tuple[str, ...],
    selection: Alternatives | None,
    tolerations: tuple[Toleration, ...],
) -> Eligibility:
    return Eligibility(
        keys,
        selection if constraint.node_affinity_policy == "Honor" else None,
        tolerances(tolerations, HARD_EFFECTS) if constraint.node_taints_policy == "Honor" else None,
    )
