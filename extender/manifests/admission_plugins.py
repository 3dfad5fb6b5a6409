"""What a cluster's own LimitRanges, PriorityClasses and RuntimeClasses add to a new pod."""

import math
from dataclasses import dataclass, field

import msgspec

from extender.manifests.defaults import Json, containers_of
from extender.model.errors import BadInput
from extender.model.meta import Labels, ObjectMeta, Part
from extender.model.pod_spec import Int32
from extender.model.quantity import Quantity
from extender.model.taints import Toleration


class _Limit(Part, frozen=True):
    type: str = ""
    min: dict[str, Quantity] = msgspec.field(default_factory=dict)
    max: dict[str, Quantity] = msgspec.field(default_factory=dict)
    default: dict[str, Quantity] = msgspec.field(default_factory=dict)
    default_request: dict[str, Quantity] = msgspec.field(default_factory=dict)

    @property
    def requests(self) -> dict[str, Quantity]:
        """As the API server completes a LimitRange that it stores."""
        return self.min | self.max | self.default | self.default_request


class _Limits(Part, frozen=True):
    limits: tuple[_Limit, ...] | None = None


class LimitRange(Part, frozen=True):
    metadata: ObjectMeta
    spec: _Limits = _Limits()


class PriorityClass(Part, frozen=True):
    metadata: ObjectMeta
    value: Int32 = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class _Overhead(Part, frozen=True):
    pod_fixed: dict[str, Quantity] = msgspec.field(default_factory=dict)


class _Scheduling(Part, frozen=True):
    node_selector: Labels = msgspec.field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Part, frozen=True):
    metadata: ObjectMeta
    overhead: _Overhead = _Overhead()
    scheduling: _Scheduling | None = None


Policy = LimitRange | PriorityClass | RuntimeClass

_NO_PRIORITY = PriorityClass(ObjectMeta())
_SYSTEM_PRIORITIES = {
    name: PriorityClass(ObjectMeta(name), value)
    for name, value in (("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000))
}


@dataclass
class Admission:
    limit_ranges: dict[tuple[str, str], LimitRange] = field(default_factory=dict)
    priority_classes: dict[str, PriorityClass] = field(default_factory=dict)
    runtime_classes: dict[str, RuntimeClass] = field(default_factory=dict)

    def add(self, policy: Policy, namespace: str) -> None:
        """`namespace` is for a LimitRange that names none."""
        name = policy.metadata.name
        if isinstance(policy, LimitRange):
            self.limit_ranges[policy.metadata.namespace or namespace, name] = policy
        elif isinstance(policy, PriorityClass):
            self.priority_classes[name] = policy
        else:
            self.runtime_classes[name] = policy

    def admit(self, pod: Json, notes: list[str]) -> None:
        self._limit(pod["spec"], pod["metadata"]["namespace"])
        self._prioritize(pod["spec"], notes)
        self._add_runtime(pod["spec"], notes)

    def _limit(self, spec: Json, namespace: str) -> None:
        for (scope, _), limit_range in sorted(self.limit_ranges.items()):
            for limit in limit_range.spec.limits or ():
                for container in (
                    containers_of(spec) if (scope, limit.type) == (namespace, "Container") else ()
                ):
                    for key, defaults in (
                        ("requests", limit.requests),
                        ("limits", limit.max | limit.default),
                    ):
                        if defaults:
                            container["resources"][key] = defaults | container["resources"].get(key, {})

    def _prioritize(self, spec: Json, notes: list[str]) -> None:
        if name := spec.get("priorityClassName"):
            found = self.priority_classes.get(name) or _SYSTEM_PRIORITIES.get(name)
        else:
            defaults = [each for each in self.priority_classes.values() if each.global_default]
            found = min(defaults, key=lambda each: each.value, default=_NO_PRIORITY)
        if found is None:
            notes.append(f"the PriorityClass {name!r} is not known, so its priority is not applied")
            return
        if found.metadata.name:
            spec["priorityClassName"] = found.metadata.name
        spec.setdefault("priority", found.value)
        spec.setdefault("preemptionPolicy", found.preemption_policy)

    def _add_runtime(self, spec: Json, notes: list[str]) -> None:
        if not (name := spec.get("runtimeClassName")):
            return
        if (found := self.runtime_classes.get(name)) is None:
            lost = "overhead, node selector and tolerations"
            notes.append(f"the RuntimeClass {name!r} is not known, so its {lost} are not applied")
            return
        if found.overhead.pod_fixed:
            spec["overhead"] = dict(found.overhead.pod_fixed)
        if found.scheduling is None:
            return
        for key, value in found.scheduling.node_selector.items():
            if spec.setdefault("nodeSelector", {}).setdefault(key, value) != value:
                raise BadInput(f"the node selector {key!r} conflicts with the RuntimeClass {name!r}")
        # Dropping those that another covers changes no answer, but it does change the class id.
        merged: list[Json] = []
        for new in (*spec.get("tolerations", ()), *msgspec.to_builtins(found.scheduling.tolerations)):
            if not any(_covers(each, new) for each in merged):
                merged = [*(each for each in merged if not _covers(new, each)), new]
        spec["tolerations"] = merged


def _covers(wide: Json, narrow: Json) -> bool:
    lasts, needed = (each.get("tolerationSeconds", math.inf) for each in (wide, narrow))
    same_value = narrow.get("operator") == "Equal" and wide.get("value") == narrow.get("value")
    return wide == narrow or (
        all(wide.get(key, "") in ("", narrow.get(key)) for key in ("key", "effect"))
        and lasts >= needed
        and (wide.get("operator") == "Exists" or same_value)
    )
