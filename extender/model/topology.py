"""What a gang asks about where its members run, such as all in one rack."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from extender.model.gangs import GangKey, role_of
from extender.model.pod import Pod
from extender.model.pod_group import PodGroup

_KUEUE = "kueue.x-k8s.io/podset-required-topology", "kueue.x-k8s.io/podset-preferred-topology"
_KAI = "kai.scheduler/topology-required-placement", "kai.scheduler/topology-preferred-placement"
_KUEUE_SLICES = (
    "kueue.x-k8s.io/podset-slice-required-topology",
    "kueue.x-k8s.io/podset-slice-required-topology-constraints",
)
_KAI_SEGMENTS = "kai.scheduler/segment-topology-required-placement"
_KOORDINATOR_TOPOLOGY = "gang.scheduling.koordinator.sh/network-topology-spec"
_KOORDINATOR_GROUPS = "gang.scheduling.koordinator.sh/groups"
_LABEL_KEY = re.compile(r"([a-z0-9][-a-z0-9.]{0,252}/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)


class Topology(NamedTuple):
    """The keys of node labels of which the members must, or would like to, share one value."""

    required: frozenset[str] = frozenset()
    preferred: frozenset[str] = frozenset()
    pod_set: str = ""
    """Kueue's requests are for each pod set on its own. Empty for the whole gang."""


def pod_set_of(pod: Pod) -> str:
    """Empty unless it has a topology request of Kueue's."""
    labels, annotations = pod.metadata.labels, pod.metadata.annotations
    if annotations.keys().isdisjoint(_KUEUE):
        return ""
    return (
        annotations.get("kueue.x-k8s.io/podset-group-name")
        or labels.get("kueue.x-k8s.io/podset")
        or annotations.get("kueue.x-k8s.io/role-hash")
        or role_of(pod)
        or "main"
    )


def topology_of(
    pod: Pod, key: GangKey, group: PodGroup | None, tiers: Mapping[str, str]
) -> Topology | str | None:
    """A member's request, or why it cannot be honoured. `tiers` has the label of each of Volcano's tiers."""
    annotations = pod.metadata.annotations
    if unsupported := (group.unsupported if group else "") or _unsupported(pod, key, group):
        return f"eqclass cannot honour {unsupported}"
    required, preferred = list(group.topology_keys if group else ()), list[str]()
    if group is not None and group.network_tier is not None:
        tier, hard = group.network_tier
        if tier in tiers:
            (required if hard else preferred).append(tiers[tier])
        elif hard:
            return f"its hard networkTopology asks for tier {tier[:63]!r}, which gangs.networkTiers lacks"
    whole_gang = bool(required or preferred) or not annotations.keys().isdisjoint(_KAI)
    for names in (_KUEUE, _KAI):
        for name, keys in zip(names, (required, preferred), strict=True):
            if (value := annotations.get(name)) is not None:
                if not _LABEL_KEY.fullmatch(value):
                    return f"{name} is {value[:32]!r}, not the key of a node label"
                keys.append(value)
    if not (required or preferred):
        return None
    return Topology(frozenset(required), frozenset(preferred), "" if whole_gang else pod_set_of(pod))


def _unsupported(pod: Pod, key: GangKey, group: PodGroup | None) -> str:
    """The annotation with a hard request that eqclass does not work out, if there is one."""
    annotations = (group.metadata.annotations if group else {}) | pod.metadata.annotations
    # Kueue places slices itself when it admits a pod, by giving it a node selector.
    placed_by_kueue = "kueue.x-k8s.io/workload" in annotations and pod.spec.node_selector
    for name in (_KAI_SEGMENTS, *(() if placed_by_kueue else _KUEUE_SLICES)):
        if name in annotations:
            return name
    if "MustGather" in annotations.get(_KOORDINATOR_TOPOLOGY, ""):
        return _KOORDINATOR_TOPOLOGY
    try:
        together = msgspec.json.decode(annotations.get(_KOORDINATOR_GROUPS) or "[]", type=set[str])
    except msgspec.DecodeError:
        return _KOORDINATOR_GROUPS
    return _KOORDINATOR_GROUPS if together - {f"{key.namespace}/{key.name}"} else ""
