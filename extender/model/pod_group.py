"""The objects that give a gang its size: the PodGroups of several projects, and the upstream Workload."""

from typing import Any, Literal

import msgspec

from extender.model.meta import ObjectMeta, Part
from extender.model.pod import JsonBytes

COSCHEDULING = "PodGroup.scheduling.x-k8s.io"
LEGACY_COSCHEDULING = "PodGroup.scheduling.sigs.k8s.io"
VOLCANO = "PodGroup.scheduling.volcano.sh"
KUBE_BATCH = "PodGroup.scheduling.incubator.k8s.io"
UPSTREAM_GROUP = "PodGroup.scheduling.k8s.io"
UPSTREAM_WORKLOAD = "Workload.scheduling.k8s.io"
SOURCES = (COSCHEDULING, LEGACY_COSCHEDULING, VOLCANO, KUBE_BATCH, UPSTREAM_GROUP, UPSTREAM_WORKLOAD)


class PodGroup(Part, frozen=True):
    source: str
    """Its kind and API group."""
    metadata: ObjectMeta
    minimums: dict[str, int]
    """By the name of each group in a Workload. A PodGroup has one, with the empty name."""
    role_minimums: dict[str, int]
    queue: str = ""
    timeout_seconds: int = 0
    problem: str = ""
    """Why its spec cannot be read. A CRD's schema may allow anything."""
    topology_keys: tuple[str, ...] = ()
    """Node labels of which all members must share one value."""
    network_tier: tuple[str, bool] | None = None
    """The highest of Volcano's tiers that they may span, by number or name, and whether that is a must."""
    unsupported: str = ""
    """A field with a hard request that eqclass does not work out."""


class _Gang(Part, frozen=True):
    min_count: int = 0


class _Policy(Part, frozen=True):
    gang: _Gang = _Gang()


class _NamedGroup(Part, frozen=True):
    name: str = ""
    policy: _Policy = _Policy()


class _Constraint(Part, frozen=True):
    key: str


class _Constraints(Part, frozen=True):
    topology: tuple[_Constraint, ...] | None = None


class _Network(Part, frozen=True):
    mode: Literal["", "hard", "soft"] = "hard"
    highest_tier_allowed: int | None = None
    highest_tier_name: str = ""


class _SubGroups(Part, frozen=True):
    sub_group_size: int | None = None
    min_sub_groups: int | None = None
    network_topology: _Network | None = None

    @property
    def is_hard(self) -> bool:
        hard_topology = self.network_topology is not None and self.network_topology.mode != "soft"
        return hard_topology or bool(self.min_sub_groups) or (self.sub_group_size or 0) > 1


class GroupSpec(Part, frozen=True):
    min_member: int | None = None
    min_task_member: dict[str, int] | None = None
    queue: str | None = None
    schedule_timeout_seconds: int | None = None
    scheduling_policy: _Policy = _Policy()
    pod_groups: tuple[_NamedGroup, ...] = ()
    scheduling_constraints: _Constraints | None = None
    network_topology: _Network | None = None
    sub_group_policy: tuple[_SubGroups, ...] | None = None


class _Wire(Part, frozen=True):
    metadata: ObjectMeta
    spec: Any = None


def parse_pod_group(source: str, data: JsonBytes) -> PodGroup:
    wire = msgspec.json.decode(data, type=_Wire)
    try:
        spec = msgspec.convert(wire.spec or {}, GroupSpec)
    except msgspec.ValidationError as error:
        return PodGroup(source, wire.metadata, {}, {}, problem=str(error).replace("`$", "`spec"))
    if source == UPSTREAM_WORKLOAD:
        minimums = {each.name: each.policy.gang.min_count for each in spec.pod_groups}
    else:
        minimums = {"": spec.min_member or spec.scheduling_policy.gang.min_count}
    roles = spec.min_task_member or {}
    sizes = [0, *minimums.values(), *roles.values(), sum(roles.values())]
    if min(sizes) < 0 or max(sizes) >= 2**31:
        return PodGroup(source, wire.metadata, {}, {}, problem="a minimum is negative or too large")
    if sum(roles.values()) > minimums.get("", 0):
        roles = {}  # As in Volcano, `minMember` alone counts then.
    timeout = max(0, spec.schedule_timeout_seconds or 0)
    keys = tuple(each.key for each in (spec.scheduling_constraints or _Constraints()).topology or ())
    tier = None
    if (network := spec.network_topology) is not None:
        tier = network.highest_tier_name or str(network.highest_tier_allowed or 1), network.mode != "soft"
    unsupported = "subGroupPolicy" if any(each.is_hard for each in spec.sub_group_policy or ()) else ""
    return PodGroup(
        source, wire.metadata, minimums, roles, spec.queue or "", timeout, "", keys, tier, unsupported
    )
