"""PodTopologySpread and InterPodAffinity. `placed` is a list of (pod, its node)."""

from tests.reference.matching import (
    REQUIRED,
    dig,
    labels_of,
    name_of,
    namespace_of,
    pod_selects_node,
    pod_tolerates_node,
    selector_matches,
)

SPREAD = "node(s) didn't match pod topology spread constraints"


def pod_topology_spread(pod, node, nodes, placed):
    constraints = dig(pod, "spec", "topologySpreadConstraints", default=[])
    hard = [each for each in constraints if each["whenUnsatisfiable"] == "DoNotSchedule"]
    for constraint in hard:
        key = constraint["topologyKey"]
        if key not in labels_of(node):
            return (f"{SPREAD} (missing required label)",)
        selector = _spread_selector(pod, constraint)
        eligible = {name_of(each): each for each in nodes if _is_eligible(pod, each, constraint, hard)}
        counts = {labels_of(each)[key]: 0 for each in eligible.values()}
        for other, its_node in placed:
            if name_of(its_node) in eligible and _counts_for_spread(pod, other, selector):
                counts[labels_of(its_node)[key]] += 1
        smallest = min(counts.values()) if len(counts) >= (constraint.get("minDomains") or 1) else 0
        itself = 1 if selector_matches(selector, labels_of(pod)) else 0
        if counts.get(labels_of(node)[key], 0) + itself - smallest > constraint["maxSkew"]:
            return (SPREAD,)
    return ()


def _spread_selector(pod, constraint):
    selector = constraint.get("labelSelector")
    if selector is None:
        return None
    own = labels_of(pod)
    keys = [key for key in constraint.get("matchLabelKeys") or [] if key in own]
    added = [{"key": key, "operator": "In", "values": [own[key]]} for key in keys]
    return selector | {"matchExpressions": [*dig(selector, "matchExpressions", default=[]), *added]}


def _is_eligible(pod, node, constraint, all_constraints):
    if any(each["topologyKey"] not in labels_of(node) for each in all_constraints):
        return False
    if constraint.get("nodeAffinityPolicy") != "Ignore" and not pod_selects_node(pod, node):
        return False
    return constraint.get("nodeTaintsPolicy") != "Honor" or pod_tolerates_node(pod, node)


def _counts_for_spread(pod, other, selector):
    selects_something = selector is not None and any(selector.values())
    return (
        selects_something
        and namespace_of(other) == namespace_of(pod)
        and not other["metadata"].get("deletionTimestamp")
        and selector_matches(selector, labels_of(other))
    )


def inter_pod_affinity(pod, node, placed, namespace_labels, empty_labels_quirk):
    def own_term_matches(term, other):
        # v1.34 also tries the incoming pod's namespace selector on an empty label set.
        known = namespace_labels.get(namespace_of(other))
        label_sets = ([] if known is None else [known]) + ([{}] if empty_labels_quirk else [])
        return _term_matches(term, pod, other, label_sets)

    if not _affinity_holds(pod, node, placed, own_term_matches):
        return ("node(s) didn't match pod affinity rules",)
    for term in _required_terms(pod, "podAntiAffinity"):
        for other, its_node in placed:
            if _same_domain(term, node, its_node) and own_term_matches(term, other):
                return ("node(s) didn't match pod anti-affinity rules",)
    our_namespace = namespace_labels.get(namespace_of(pod), {})
    for other, its_node in placed:
        for term in _required_terms(other, "podAntiAffinity"):
            if _same_domain(term, node, its_node) and _term_matches(term, other, pod, [our_namespace]):
                return ("node(s) didn't satisfy existing pods anti-affinity rules",)
    return ()


def _affinity_holds(pod, node, placed, matches):
    terms = _required_terms(pod, "podAffinity")
    if any(term["topologyKey"] not in labels_of(node) for term in terms):
        return False
    hosts = [its_node for other, its_node in placed if all(matches(term, other) for term in terms)]
    if all(any(_same_domain(term, node, host) for host in hosts) for term in terms):
        return True
    is_first = not any(term["topologyKey"] in labels_of(host) for term in terms for host in hosts)
    return is_first and all(matches(term, pod) for term in terms)


def _term_matches(term, owner, other, namespace_label_sets):
    listed, namespace_selector = term.get("namespaces") or [], term.get("namespaceSelector")
    if not listed and namespace_selector is None:
        listed = [namespace_of(owner)]
    in_scope = (
        namespace_of(other) in listed
        or (namespace_selector is not None and not any(namespace_selector.values()))
        or any(selector_matches(namespace_selector, labels) for labels in namespace_label_sets)
    )
    return in_scope and selector_matches(term.get("labelSelector"), labels_of(other))


def _same_domain(term, node, other_node):
    value = labels_of(node).get(term["topologyKey"])
    return value is not None and value == labels_of(other_node).get(term["topologyKey"])


def _required_terms(pod, kind):
    return dig(pod, "spec", "affinity", kind, REQUIRED, default=[])
