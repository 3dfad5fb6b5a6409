"""Label selectors, node selectors and tolerations."""

import re

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")


def dig(obj, *path, default=None):
    for key in path:
        obj = (obj or {}).get(key)
    return default if obj is None else obj


def name_of(obj):
    return obj["metadata"]["name"]


def namespace_of(pod):
    return pod["metadata"].get("namespace", "default")


def labels_of(obj):
    return dig(obj, "metadata", "labels", default={})


def selector_matches(selector, labels):
    if selector is None:
        return False
    pairs_match = dig(selector, "matchLabels", default={}).items() <= labels.items()
    expressions = dig(selector, "matchExpressions", default=[])
    return pairs_match and all(expression_matches(expression, labels) for expression in expressions)


def expression_matches(expression, labels):
    value, values = labels.get(expression["key"]), expression.get("values") or []
    match expression["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    number, bound = _int64(value), _int64(values[0])
    if number is None or bound is None:
        return False
    return number > bound if expression["operator"] == "Gt" else number < bound


def required_node_terms(pod):
    return dig(pod, "spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")


def pod_selects_node(pod, node):
    if not dig(pod, "spec", "nodeSelector", default={}).items() <= labels_of(node).items():
        return False
    terms = required_node_terms(pod)
    return terms is None or any(_node_term_matches(term, node) for term in terms)


def tolerates(pod, taint):
    for toleration in dig(pod, "spec", "tolerations", default=[]):
        if toleration.get("effect") and toleration["effect"] != taint["effect"]:
            continue
        if toleration.get("key") and toleration["key"] != taint["key"]:
            continue
        operator = toleration.get("operator") or "Equal"
        same_value = toleration.get("value", "") == taint.get("value", "")
        if operator == "Exists" or (operator == "Equal" and same_value):
            return True
    return False


def pod_tolerates_node(pod, node):
    taints = dig(node, "spec", "taints", default=[])
    return all(tolerates(pod, taint) for taint in taints if taint["effect"] != "PreferNoSchedule")


def _node_term_matches(term, node):
    expressions, fields = term.get("matchExpressions") or [], term.get("matchFields") or []
    if not expressions and not fields:
        return False
    if not all(LABEL_VALUE.fullmatch(value) for each in expressions for value in each.get("values") or []):
        return False
    labels_match = all(expression_matches(each, labels_of(node)) for each in expressions)
    return labels_match and all(expression_matches(each, {"metadata.name": name_of(node)}) for each in fields)


def _int64(text):
    if text is None or not re.fullmatch(r"[-+]?[0-9]+", text):
        return None
    return int(text) if -(2**63) <= int(text) < 2**63 else None
