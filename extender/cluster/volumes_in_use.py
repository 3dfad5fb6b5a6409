"""Which pods use each claim and inline disk, and how many more volumes each node can attach."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Self

import numpy as np
from msgspec import Struct

from extender.cluster.arrays import Integers
from extender.cluster.journal import Cursor, Journal
from extender.cluster.nodes import NodeTable
from extender.cluster.readings import Readings
from extender.cluster.storage import Storage
from extender.model.pod_volumes import PodVolumes
from extender.model.storage import ClaimKey, VolumeId

NO_LIMIT = 2**40


class Use(Struct, frozen=True, gc=False):
    """One pod's volumes on one node."""

    volumes: PodVolumes
    row: int
    reserved: bool


class _Uses:
    """By key. With a `base`, each key starts as a copy of that one's."""

    def __init__(self, base: Self | None) -> None:
        self._base = base
        # Most claims have one use, for which a set would be five times the memory.
        self._by_key: dict[Hashable, Use | set[Use]] = {}

    def __getitem__(self, key: Hashable) -> Iterable[Use]:
        uses = self._by_key.get(key)
        if uses is None:
            return self._base[key] if self._base else ()
        return (uses,) if isinstance(uses, Use) else uses

    def put(self, key: Hashable, use: Use, present: bool) -> None:
        uses = self._by_key.get(key)
        if not isinstance(uses, set):
            uses = set(self[key])
        (uses.add if present else uses.discard)(use)
        if uses or self._base:
            self._by_key[key] = next(iter(uses)) if len(uses) == 1 else uses
        else:
            self._by_key.pop(key, None)


class VolumesInUse:
    """With a `base`, it reads as that with its own changes on top."""

    def __init__(self, nodes: NodeTable, base: Self | None = None) -> None:
        self.changes = Journal[int]()
        """Rows on which a pod with volumes came or went."""
        self.readings = Readings()
        self.limits_like: dict[str, str] = {}
        """For each imagined node, the real one whose attach limits it has."""
        self._base = base
        self._on_row: _Uses = _Uses(base._on_row if base else None)
        self._of_claim: _Uses = _Uses(base._of_claim if base else None)
        self._of_disk: _Uses = _Uses(base._of_disk if base else None)
        self._new: dict[int, Counter[str]] = {}
        self._nodes = nodes
        self._room: AttachRoom | None = None

    def add(self, volumes: PodVolumes, row: int, number: int, *, reserved: bool) -> None:
        """A negative number takes the pod off the node."""
        use, present = Use(volumes, row, reserved), number > 0
        self._on_row.put(row, use, present)
        for claim in (*volumes.claims, *volumes.ephemeral):
            self._of_claim.put(claim, use, present)
            self.readings.changed(claim, by=volumes.uid)
        for disk in volumes.disks:
            self._of_disk.put(disk.id, use, present)
            self.readings.changed(disk.id, by=volumes.uid)
        self.changes.append(row)

    def add_new(self, drivers: Iterable[str], row: int, number: int) -> None:
        """For so many imagined pods, each with one volume of each of these drivers that nobody shares."""
        for driver in drivers:
            self._new.setdefault(row, Counter())[driver] += number
        self.changes.append(row)

    def of_claim(self, claim: ClaimKey) -> Iterable[Use]:
        return self._of_claim[claim]

    def of_disk(self, disk: VolumeId) -> Iterable[Use]:
        return self._of_disk[disk]

    def others_use_claim(self, claim: ClaimKey, uid: str) -> bool:
        """Whether a pod with another UID does. `readings.version` moves when that may have changed."""
        return self._others_use(self._of_claim, claim, uid)

    def others_use_volume(self, volume: VolumeId, uid: str, storage: Storage) -> bool:
        return self._others_use(self._of_disk, volume, uid) or any(
            self.others_use_claim(claim, uid) for claim in storage.claims_attached_as(volume)
        )

    def on_node(self, row: int, storage: Storage) -> set[VolumeId]:
        """The volumes of its pods."""
        attached_as, found = storage.attached_as, set[VolumeId | None]()
        for use in self._on_row[row]:
            volumes = use.volumes
            found.update(map(attached_as.get, volumes.claims + volumes.ephemeral))
            if volumes.disks:
                found.update(disk.id for disk in volumes.disks)
        return set(filter(None, found))

    def new_on_node(self, row: int) -> Counter[str] | None:
        return self._new.get(row)

    def attach_room(self, storage: Storage) -> "AttachRoom":
        """Up to date."""
        if self._room is None or self._room.storage is not storage:
            live = self._base._room if self._base else None
            self._room = AttachRoom(self._nodes, self, storage)
            if live is not None and live.storage is storage:
                self._room.start_from(live)
        self._room.catch_up()
        return self._room

    def _others_use(self, uses: _Uses, key: Hashable, uid: str) -> bool:
        self.readings.note(key, uid)
        if self._base:
            self._base.readings.note(key, uid)
        return any(use.volumes.uid != uid for use in uses[key])


class AttachRoom:
    """How many more volumes of each driver each node can attach. Worked out only once a pod asks."""

    def __init__(self, nodes: NodeTable, in_use: VolumesInUse, storage: Storage) -> None:
        self.storage = storage
        self.changes = Journal[int]()
        self._nodes, self._in_use = nodes, in_use
        self._by_driver: dict[str, Integers] = {}
        self._names: list[str] = []
        """Of the nodes, by row, as last counted."""
        self._pods, self._stale = Cursor(in_use.changes), set[int]()
        self._claims, self._attachments = Cursor(storage.claim_changes), Cursor(storage.node_changes)

    def of(self, driver: str) -> Integers:
        """By row. Negative on a node that is over its limit."""
        column = self._by_driver.get(driver)
        if column is None or len(column) != self._nodes.capacity:
            old, column = column, np.full(self._nodes.capacity, NO_LIMIT)
            if old is not None:
                column[: len(old)] = old[: len(column)]
            self._by_driver[driver] = column
        return column

    def start_from(self, live: "AttachRoom") -> None:
        """Spares a trial the counting of the nodes that it has not changed."""
        if (changed := self._in_use.changes.since(0)) is not None:
            live.catch_up()
            self._by_driver = {driver: column.copy() for driver, column in live._by_driver.items()}
            self._names, self._stale = live._names, set(changed)

    def catch_up(self) -> None:
        rows = self._stale.union(self._changed_rows())
        self._stale = set()
        for row in rows:
            self._count(row)
        if rows:
            self.changes.extend(list(rows))

    def _changed_rows(self) -> Iterator[int]:
        names = self._nodes.names
        rows, claims, nodes = self._pods.drain(), self._claims.drain(), self._attachments.drain()
        if rows is None or claims is None or nodes is None:
            self._names = []
        else:
            yield from rows
            yield from (use.row for claim in claims for use in self._in_use.of_claim(claim))
            yield from map(self._nodes.row, nodes)
        if names != self._names:
            counted, self._names = self._names, names.copy()
            yield from (row for row, name in enumerate(names) if counted[row : row + 1] != [name])

    def _count(self, row: int) -> None:
        if row >= len(self._nodes.names):  # A node that came after an isolated trial began.
            return
        name = self._nodes.names[row]
        room = self.storage.attach_limits(self._in_use.limits_like.get(name, name))
        if room:
            used = [
                driver
                for driver, _ in self._in_use.on_node(row, self.storage) | self.storage.attached_to(name)
            ]
            new = self._in_use.new_on_node(row) or Counter[str]()
            room = {driver: most - used.count(driver) - new[driver] for driver, most in room.items()}
        for driver in {*self._by_driver, *room}:
            self.of(driver)[row] = room.get(driver, NO_LIMIT)
