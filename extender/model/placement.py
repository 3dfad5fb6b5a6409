"""A pod's node selection and topology spread constraints, in canonical form."""

from typing import NamedTuple

from extender.model.memo import Memo
from extender.model.pod import Pod
from extender.model.pod_spec import PodSpec, SpreadConstraint
from extender.model.releases import EMPTY_SELECTORS_COUNT_PODS, Version, since
from extender.model.selectors import (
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
        eligibility_of(constraint, keys, required_nodes(pod.spec), pod.spec.tolerations),
    )


def eligibility_of(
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
