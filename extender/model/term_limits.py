"""Limits on a pod's scheduling terms. Kubernetes has none, and each term is work on every node."""

from msgspec.structs import replace

from extender.model.pod_spec import Affinity, PodAffinity, PodSpec
from extender.model.selectors import MAX_SELECTOR_TERMS, NodeSelectorTerm

MAX_POD_TERMS = 100
# Room to name each node of a large cluster in a term of its own.
MAX_NODE_REQUIREMENTS = 5000

_NO_AFFINITY = Affinity()


def limit_passed(spec: PodSpec) -> str:
    """Why the pod is too large to evaluate. Empty if it is not."""
    affinity, spreads = spec.affinity or _NO_AFFINITY, spec.topology_spread_constraints
    near, away, nodes = affinity.pod_affinity, affinity.pod_anti_affinity, affinity.node_affinity
    terms = [
        *near.required,
        *away.required,
        *[each.pod_affinity_term for each in near.preferred + away.preferred],
    ]
    if (count := len(terms) + len(spreads)) > MAX_POD_TERMS:
        return _message(f"{count:,} pod affinity terms and spread constraints", MAX_POD_TERMS)

    selectors = [each.label_selector for each in spreads]
    selectors += [each for term in terms for each in (term.label_selector, term.namespace_selector)]
    pairs = len(spec.node_selector or ())
    sizes = [len(each.match_labels or ()) + len(each.match_expressions or ()) for each in selectors if each]
    if (
        count := max([pairs, *sizes, *[len(each.match_label_keys) for each in spreads]])
    ) > MAX_SELECTOR_TERMS:
        return _message(f"a selector of {count:,} terms", MAX_SELECTOR_TERMS)

    # The node selector is merged into each required term.
    required = nodes.required.node_selector_terms or () if nodes.required else ()
    count = sum(
        [pairs + _size(term) for term in required] + [_size(each.preference) for each in nodes.preferred]
    )
    if count > MAX_NODE_REQUIREMENTS:
        return _message(f"{count:,} node affinity requirements", MAX_NODE_REQUIREMENTS)
    return ""


def without_terms(spec: PodSpec) -> PodSpec:
    """Its required anti-affinity stays, since it decides where others may go once the pod holds room."""
    repelling = PodAffinity(spec.affinity.pod_anti_affinity.required if spec.affinity else ())
    return replace(
        spec,
        affinity=Affinity(pod_anti_affinity=repelling),
        topology_spread_constraints=(),
        node_selector=None,
    )


def _size(term: NodeSelectorTerm) -> int:
    return len(term.match_expressions or ()) + len(term.match_fields or ()) or 1


def _message(found: str, limit: int) -> str:
    return f"the pod has {found}, and eqclass's limit is {limit:,}"
