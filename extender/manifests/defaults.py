"""What every API server fills into a new pod, as far as scheduling or a rule can read it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from extender.model.pod_spec import PodSpec, PodStatus
from extender.model.quantity import NANO, parse_nanos
from extender.model.requests import demand_of

Json = dict[str, Any]

_MILLI = NANO // 1000
_BRIEFLY_TOLERATED = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def apply_defaults(pod: Json, notes: list[str]) -> None:
    spec = pod["spec"]
    spec["schedulerName"] = spec.get("schedulerName") or "default-scheduler"
    spec["serviceAccountName"] = spec.get("serviceAccountName") or spec.get("serviceAccount") or "default"
    for container in containers_of(spec):
        _default_requests(container.setdefault("resources", {}), {})
        for port in container.get("ports", ()):
            if spec.get("hostNetwork") and not port.get("hostPort"):
                port["hostPort"] = port.get("containerPort", 0)
    if spec.get("resources"):
        _default_requests(spec["resources"], _summed(spec) if spec["resources"].get("limits") else {})
    for key in _BRIEFLY_TOLERATED:
        tolerations = spec.get("tolerations", ())
        if not any(
            each.get("key", "") in ("", key) and each.get("effect", "") in ("", "NoExecute")
            for each in tolerations
        ):
            add_toleration(
                spec, {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            )
    for term in _terms(spec):
        _merge_label_keys(term, pod["metadata"].get("labels", {}), notes)


def containers_of(spec: Json) -> list[Json]:
    return [*spec.get("initContainers", ()), *spec.get("containers", ())]


def add_toleration(spec: Json, toleration: Json) -> None:
    if toleration not in spec.setdefault("tolerations", []):
        spec["tolerations"].append(toleration)


def _default_requests(resources: Json, summed: dict[str, str]) -> None:
    if requests := resources.get("limits", {}) | summed | resources.get("requests", {}):
        resources["requests"] = {name: _rounded_up(quantity) for name, quantity in requests.items()}


def _rounded_up(quantity: str) -> str:
    nanos = parse_nanos(quantity)
    return f"{nanos // _MILLI + 1}m" if nanos % _MILLI else quantity


def _summed(spec: Json) -> dict[str, str]:
    """What the containers ask for together, which stands in for a pod-level request before the limit does."""
    only_containers = {key: spec.get(key, ()) for key in ("containers", "initContainers")}
    demand = demand_of(msgspec.convert(only_containers, PodSpec), PodStatus())
    asked = {name for each in containers_of(spec) for name in each["resources"].get("requests", ())}
    units = {"cpu": "m", "memory": ""}
    return {name: f"{demand.amount(name)}{unit}" for name, unit in units.items() if name in asked}


def _terms(spec: Json) -> Iterator[Json]:
    yield from spec.get("topologySpreadConstraints", ())
    for kind in ("podAffinity", "podAntiAffinity"):
        rules = spec.get("affinity", {}).get(kind, {})
        yield from rules.get("requiredDuringSchedulingIgnoredDuringExecution", ())
        for weighted in rules.get("preferredDuringSchedulingIgnoredDuringExecution", ()):
            yield weighted.get("podAffinityTerm", {})


def _merge_label_keys(term: Json, labels: dict[str, str], notes: list[str]) -> None:
    if "labelSelector" not in term:
        return
    for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        for key in term.get(field, ()):
            if key not in labels:
                notes.append(f"{field} names {key!r}, which is ignored unless a controller adds that label")
                continue
            expression = {"key": key, "operator": operator, "values": [labels[key]]}
            if expression not in term["labelSelector"].setdefault("matchExpressions", []):
                term["labelSelector"]["matchExpressions"].append(expression)
