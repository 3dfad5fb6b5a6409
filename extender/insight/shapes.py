"""The pods that a capacity question places: new replicas, pending pods, and those of removed nodes."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from extender.cluster.ledger import Hold
from extender.cluster.lookalikes import selectable_labels
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.predicates.volume_coverage import storage_doubts, storage_holds
from extender.scheduling.engine import Engine
from extender.solver.demands import shareable_volumes
from extender.solver.view import View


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


async def shapes_of(view: View, pods: Sequence[Pod], pace: Pace) -> list[Shape]:
    """One for each class, as the pods would be if they had no node."""
    by_class, cluster, users = defaultdict[Hashable, list[Pod]](list), view.cluster, Counter[Hashable]()
    for pod in pods:
        await pace()
        users.update(shareable_volumes(pod, cluster.storage))
    selected, shapes = set[str](), list[Shape]()
    for member in pods:
        await pace()
        pod = _unbound(member)
        spec, key = pod.spec, view.key_of(pod)
        volumes = pod.demand.volumes and (
            frozenset(each for each in shareable_volumes(pod, cluster.storage) if users[each] > 1),
            any(storage_holds(pod, cluster)),
            any(storage_doubts(pod, cluster, all_read=True)),
        )
        own = (pod.metadata.namespace, spec.priority, spec.scheduler_name, bool(spec.resource_claims))
        alike = by_class[key, own, pod.terms, pod.demand.with_volumes(None), pod.unknown_parts, volumes]
        if not alike:
            terms = (*pod.terms.affinity, *pod.terms.anti_affinity)
            selected.update(key.spread_labels, (each.key for term in terms for each in term.selector))
        # The solver reads a member only for its volumes, and freeing 50,000 copies would hold the loop.
        alike.append(pod if volumes else member)
    for members in by_class.values():
        by_labels = defaultdict[Hashable, list[Pod]](list)
        for pod in members:
            await pace()
            by_labels[tuple(map(selectable_labels(pod).get, selected))].append(pod)
        shapes += map(_shape, by_labels.values())
    return sorted(shapes, key=lambda each: each.name)


def _unbound(pod: Pod) -> Pod:
    return replace(pod, spec=replace(pod.spec, node_name="")) if pod.spec.node_name else pod


def _shape(members: list[Pod]) -> Shape:
    members.sort(key=lambda pod: pod.metadata.name)
    owners = {pod.metadata.controller_name or f"Pod/{pod.full_name}" for pod in members}
    name, pod = (
        min(owners) + (f" and {len(owners) - 1:,} more" if len(owners) > 1 else ""),
        _unbound(members[0]),
    )
    if pod.raw == b"{}":
        # Of a bound pod only the fields that are read were kept, and a delegate needs some JSON.
        pod = replace(pod, raw=msgspec.json.encode({"metadata": pod.metadata, "spec": pod.spec}))
    return Shape(name, pod, len(members), members=members)
