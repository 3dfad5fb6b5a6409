"""The pods that a capacity question places: new replicas, pending pods, and those of removed nodes."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from extender.cache.cache import Cache
from extender.cluster.ledger import Hold
from extender.cluster.lookalikes import selectable_labels
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.scheduling.engine import Engine


@dataclass(frozen=True, eq=False)
class Shape:
    name: str
    pod: Pod
    replicas: int | None = None
    """None for as many as fit."""
    per_node: bool = False
    """Wants one replica on each node that it may use, as a DaemonSet does."""
    members: Sequence[Pod] = ()
    """The pods themselves, if they exist."""


def stays_with_its_node(pod: Pod) -> bool:
    """Whether it is a DaemonSet's pod or a static one."""
    owner = pod.metadata.controller
    return owner is not None and (owner.kind.endswith("DaemonSet") or owner.kind == "Node")


def pending_pods(engine: Engine) -> list[Pod]:
    """Those that need a node now. The others are gated, leaving, or on their way to one."""
    return [
        pod
        for pod in (state.pod for state in engine.pods.pending.values())
        if not (pod.spec.scheduling_gates or pod.metadata.deletion_timestamp)
        and engine.cluster.ledger.hold_of(pod.uid) is not Hold.ASSUMED
    ]


async def shapes_of(cache: Cache, pods: Sequence[Pod], pace: Pace) -> list[Shape]:
    """One for each class, as the pods would be if they had no node."""
    by_class = defaultdict[Hashable, list[Pod]](list)
    for pod in pods:
        await pace()
        pod = replace(pod, spec=replace(pod.spec, node_name=""))
        own = (pod.metadata.namespace, pod.spec.priority, pod.terms, pod.demand, *pod.claim_names())
        by_class[cache.key_of(pod), pod.spec.scheduler_name, bool(pod.spec.resource_claims), own].append(pod)
    selected, shapes = set[str](), list[Shape]()
    for first, *_ in by_class.values():
        selected |= cache.key_of(first).spread_labels
        selected.update(
            each.key for term in (*first.terms.affinity, *first.terms.anti_affinity) for each in term.selector
        )
    for members in by_class.values():
        by_labels = defaultdict[Hashable, list[Pod]](list)
        for pod in members:
            await pace()
            by_labels[tuple(map(selectable_labels(pod).get, selected))].append(pod)
        shapes += map(_shape, by_labels.values())
    return sorted(shapes, key=lambda each: each.name)


def _shape(members: list[Pod]) -> Shape:
    members.sort(key=lambda pod: pod.metadata.name)
    owners = {pod.metadata.controller_name or f"Pod/{pod.full_name}" for pod in members}
    name, pod = min(owners) + (f" and {len(owners) - 1:,} more" if len(owners) > 1 else ""), members[0]
    if pod.raw == b"{}":
        # Of a bound pod only the fields that are read were kept, and a delegate needs some JSON.
        pod = replace(pod, raw=msgspec.json.encode({"metadata": pod.metadata, "spec": pod.spec}))
    return Shape(name, pod, len(members), members=members)
