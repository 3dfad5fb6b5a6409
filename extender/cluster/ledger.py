"""Who holds room where. A pod holds it in one way at a time, by UID."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

import msgspec

from extender.cluster.counts import PodCounts
from extender.cluster.lookalikes import Traits, traits_of
from extender.cluster.nodes import NodeTable
from extender.model.gangs import is_gang_member
from extender.model.memo import shared
from extender.model.pod import Pod
from extender.model.releases import RESIZES_COUNT_BY_POD, Version, since
from extender.model.requests import Demand


class Hold(StrEnum):
    RESERVED = "reserved"
    PLANNED = "planned"
    """For a gang that has not begun, and may never."""
    YIELDING = "yielding"
    """Likewise, but pods of the gang's own priority may take it too."""
    COMMITTED = "committed"
    """For a gang of which a member has been placed. It counts as placed, and no priority ignores it."""
    ASSUMED = "assumed"
    BOUND = "bound"


_RESERVATIONS = (Hold.RESERVED, Hold.PLANNED, Hold.YIELDING)


class Occupant(msgspec.Struct, eq=False, gc=False):
    """All that is kept of a pod that holds room. Like lookalikes, it is hidden from the garbage collector,
    whose walks over 150,000 pods would stall the event loop."""

    uid: str
    namespace: str
    name: str
    node: str
    hold: Hold
    demand: Demand
    traits: Traits
    start_time: str
    terminating: bool
    preempted: bool
    in_gang: bool
    stays: bool
    """Whether it belongs to its node, as a DaemonSet's pod does, and so never makes room."""
    chosen_by_us: bool | None = None
    """Whether this process chose its node, or else the scheduler. None if it did not see who did."""

    @property
    def is_reserved(self) -> bool:
        """The pod may never come, and one of higher priority may take its room."""
        return self.hold in _RESERVATIONS

    @property
    def rank(self) -> int:
        """Of a reservation: the highest priority that may not take it."""
        return self.traits.priority - (self.hold is Hold.YIELDING)

    @property
    def priority(self) -> int:
        return self.traits.priority


class Ledger:
    def __init__(self, nodes: NodeTable, counts: PodCounts) -> None:
        self._pod_counts = counts
        self.counts = Counter[Hold]()
        self.version = 0
        """Moves when a hold changes the room."""
        self._counts_by_pod = False
        self._nodes = nodes
        self._by_uid: dict[str, Occupant] = {}
        self._by_node: dict[str, dict[str, Occupant]] = {}
        self._priorities = Counter[int]()
        self._reservations: dict[int, dict[str, Occupant]] = {}

    @property
    def reserved(self) -> int:
        """Pods for which room is kept that they have not been given yet."""
        return self.counts[Hold.RESERVED] + self.planned

    @property
    def planned(self) -> int:
        return self.counts[Hold.YIELDING] + self.counts[Hold.PLANNED] + self.counts[Hold.COMMITTED]

    def get(self, uid: str) -> Occupant | None:
        return self._by_uid.get(uid)

    def hold_of(self, uid: str) -> Hold | None:
        occupant = self._by_uid.get(uid)
        return occupant.hold if occupant else None

    def uids(self) -> dict[str, Any]:
        """As keys: copying a dict takes a tenth of the time of building a set."""
        return self._by_uid.copy()

    def on_node(self, node: str) -> Iterable[Occupant]:
        return self._by_node.get(node, {}).values()

    def has_priority_below(self, priority: int) -> bool:
        return any(each < priority for each in self._priorities)

    def reservations_below(self, priority: int) -> list[Occupant]:
        """Those whose room a pod of this priority may take."""
        return [
            each for level, held in self._reservations.items() if level < priority for each in held.values()
        ]

    def hold(self, pod: Pod, node: str, hold: Hold) -> None:
        # The pods of a node share one copy of its name.
        metadata, neighbour = pod.metadata, next(iter(self.on_node(node)), None)
        new = Occupant(
            metadata.uid,
            shared(metadata.namespace),
            metadata.name,
            neighbour.node if neighbour else node,
            hold,
            (self._counts_by_pod and pod.demand.by_pod) or pod.demand,
            traits_of(pod),
            pod.status.start_time or "",
            bool(metadata.deletion_timestamp),
            pod.is_preempted,
            is_gang_member(pod),
            (owner := metadata.controller) is not None and owner.kind in ("DaemonSet", "Node"),
        )
        old = self._by_uid.get(new.uid)
        if old is not None and self._take_same_room(old, new):
            # The usual case: a status update, or the watch confirming an assumption.
            new.traits, new.chosen_by_us = old.traits, old.chosen_by_us
            if old.hold is hold and not new.is_reserved:
                self._by_uid[new.uid] = self._by_node[node][new.uid] = new
                return
            self._unfile(old)
            self._file(new)
            self.version += old.rank != new.rank
            if old.hold is not hold:
                self._stamp(new)
            return
        new.chosen_by_us = old.chosen_by_us if old else None
        self.release(new.uid)
        self._file(new)
        self.version += 1
        self._charge(new, 1)
        self._stamp(new)

    def release(self, uid: str) -> None:
        occupant = self._by_uid.get(uid)
        if occupant is not None:
            self._stamp(occupant)
            self._unfile(occupant)
            self.version += 1
            self._charge(occupant, -1)

    def follow(self, version: Version | None) -> None:
        """Counts the pods that are being resized as that release does. They may have come before it."""
        before, self._counts_by_pod = self._counts_by_pod, since(RESIZES_COUNT_BY_POD, version)
        for occupant in self._by_uid.values() if self._counts_by_pod and not before else ():
            if occupant.demand.by_pod is not None:
                self._charge(occupant, -1)
                occupant.demand = occupant.demand.by_pod
                self._charge(occupant, 1)
                self.version += 1

    def _take_same_room(self, old: Occupant, new: Occupant) -> bool:
        return (old.node, old.is_reserved, old.demand, old.traits) == (
            new.node,
            new.is_reserved,
            new.demand,
            new.traits,
        )

    def _stamp(self, occupant: Occupant) -> None:
        if occupant.hold is Hold.BOUND or occupant.hold is Hold.ASSUMED:
            self._nodes.pod_stamps.mark(self._nodes.row(occupant.node))

    def _file(self, occupant: Occupant) -> None:
        self._by_uid[occupant.uid] = occupant
        self._by_node.setdefault(occupant.node, {})[occupant.uid] = occupant
        self.counts[occupant.hold] += 1
        self._priorities[occupant.priority] += 1
        if occupant.is_reserved:
            self._reservations.setdefault(occupant.rank, {})[occupant.uid] = occupant

    def _unfile(self, occupant: Occupant) -> None:
        uid, node, priority = occupant.uid, occupant.node, occupant.priority
        del self._by_uid[uid], self._by_node[node][uid]
        if not self._by_node[node]:
            del self._by_node[node]
        self.counts[occupant.hold] -= 1
        self._priorities[priority] -= 1
        if not self._priorities[priority]:
            del self._priorities[priority]
        if occupant.is_reserved:
            del self._reservations[occupant.rank][uid]
            if not self._reservations[occupant.rank]:
                del self._reservations[occupant.rank]

    def _charge(self, occupant: Occupant, sign: int) -> None:
        row, reserved = self._nodes.claim_row(occupant.node), occupant.is_reserved
        occupant.traits = self._pod_counts.add(occupant.traits, occupant.demand, row, sign, reserved=reserved)
