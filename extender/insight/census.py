"""The classes that are cached or have pending pods, and the pods that go by a name."""

from dataclasses import dataclass, field

from extender.cache.cache import Cache
from extender.cache.classes import Entry
from extender.cache.identity import ClassKey
from extender.cluster.ledger import Hold, Occupant
from extender.model.errors import BadInput
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.scheduling.engine import Engine
from extender.solver.view import View


@dataclass
class Members:
    class_id: str
    key: ClassKey
    entry: Entry | None = None
    pods: list[Pod] = field(default_factory=list)
    """The pending ones, by name."""
    owners: set[str] = field(default_factory=set)

    @property
    def hits(self) -> int:
        return self.entry.hits if self.entry else 0

    @property
    def batched(self) -> int:
        return self.entry.batched if self.entry else 0


async def census(engine: Engine, *, every_scheduler: bool = False) -> list[Members]:
    """The busiest first."""
    engine.cluster.require_sync()
    pods, pace, ids = engine.pods, Pace(), dict[ClassKey, str]()
    found = {
        each.class_id: Members(each.class_id, each.key, each, [], set(each.owners))
        for each in engine.cache.classes
    }
    for state in list(pods.pending.values()):
        await pace()
        if pods.is_current(state) and (
            every_scheduler or state.pod.spec.scheduler_name in pods.scheduler_names
        ):
            key = pods.class_of(state)
            class_id = ids.get(key) or ids.setdefault(key, key.id)
            members = found.get(class_id) or found.setdefault(class_id, Members(class_id, key))
            members.pods.append(state.pod)
            if owner := state.pod.metadata.controller_name:
                members.owners.add(owner)
    for members in found.values():
        await pace()
        members.pods.sort(key=lambda pod: pod.full_name)
    return sorted(found.values(), key=lambda each: (-each.hits, -len(each.pods), each.class_id))


def feasible_nodes(cache: Cache, members: Members) -> int:
    """No rule is asked anything new."""
    view = View.for_pod(cache, members.pods[0]) if members.pods else View(cache, 0)
    return int(view.verdicts(members.key).with_rules(cache.rules.so_far(members.key)).fits().sum())


async def find_pod(engine: Engine, full_name: str) -> Pod | Occupant:
    """Of a bound pod, only the room that it holds is kept."""
    engine.cluster.require_sync()
    namespace, slash, name = full_name.partition("/")
    if not (namespace and slash and name):
        raise BadInput(f"{full_name[:320]!r} is not NAMESPACE/NAME")
    for state in engine.pods.pending.values():
        if state.pod.metadata.name == name and state.pod.metadata.namespace == namespace:
            return state.pod
    pace = Pace()
    for node in engine.cluster.nodes.names.copy():
        await pace()
        for occupant in engine.cluster.ledger.on_node(node):
            if occupant.name == name and occupant.namespace == namespace and occupant.hold is Hold.BOUND:
                return occupant
    raise BadInput(f"no pod {full_name[:320]!r} is pending or running")
