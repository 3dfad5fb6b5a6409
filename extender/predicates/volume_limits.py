"""Attach limits: how many volumes of one CSI driver a node can take."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from extender.cluster.arrays import Integers, Mask, Rows, Where
from extender.cluster.cluster import Cluster
from extender.cluster.journal import Cursor
from extender.model.kinds import ATTACHMENT, CSI_NODE
from extender.model.pod import Pod
from extender.model.storage import VolumeId
from extender.predicates.base import UNLIMITED, Codes, DomainLimit, Predicate


class Attachments(NamedTuple):
    """The volumes of one driver that a pod needs."""

    driver: str
    own: int
    """How many no other pod uses. They are only counted, so that replicas stay in one class."""
    shared: tuple[str, ...]
    """The handles of the others, which take no more room on a node where a pod already has them."""


class NodeVolumeLimits(Predicate[tuple[Attachments, ...]]):
    name = "NodeVolumeLimits"
    messages = ("node(s) exceed max volume count",)
    depends_on_pods = True

    def __init__(self, fragment: tuple[Attachments, ...], cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._in_use, self._storage = cluster.counts.volumes, cluster.storage
        self._room = self._in_use.attach_room(self._storage)
        self._changes = Cursor(self._room.changes)

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> tuple[Attachments, ...] | None:
        volumes, storage = pod.demand.volumes, cluster.storage
        # What we have of a kind that is out of touch may be gone.
        if volumes is None or not (cluster.bindings or cluster.knows(CSI_NODE, ATTACHMENT)):
            return None
        claims = [key for key in (*volumes.claims, *volumes.ephemeral) if storage.claim(key)]
        inline = {disk.id for disk in volumes.disks}
        own, shared = Counter[str](), dict[str, list[str]]()
        for volume in sorted(inline.union(filter(None, map(storage.attached_as.get, claims)))):
            if not storage.has_attach_limit(volume.driver):
                continue
            if volume in inline or cluster.counts.volumes.others_use_volume(volume, pod.uid, storage):
                shared.setdefault(volume.driver, []).append(volume.handle)
            else:
                own[volume.driver] += 1
        if cluster.bindings:
            own.update(filter(storage.has_attach_limit, cluster.bindings.drivers_of_templates(pod)))
        drivers = sorted({*own, *shared})
        return tuple(Attachments(each, own[each], tuple(shared.get(each, ()))) for each in drivers) or None

    def catch_up(self) -> list[int] | None:
        self._room.catch_up()
        return self._changes.drain()

    def evaluate(self, rows: Where) -> Codes:
        self._room.catch_up()
        among = np.arange(self.nodes.capacity)[rows]
        codes = np.zeros(len(among), np.uint8)
        for driver, own, shared in self.fragment:
            room = self._room.of(driver)[among]
            short = room < own + len(shared)
            for index in np.flatnonzero(short).tolist() if shared else ():
                there = self._in_use.on_node(among.item(index), self._storage)
                needed = own + sum(VolumeId(driver, handle) not in there for handle in shared)
                short[index] = needed > max(0, room.item(index))
            codes |= short
        return codes

    def room(self, driver: str, row: int) -> int:
        return int(self._room.of(driver)[row])

    def domain_limits(self, pod: Pod) -> list[DomainLimit]:
        return []

    def copies(self, rows: Rows) -> Integers:
        copies: Integers = np.full(len(rows), UNLIMITED)
        for driver, own, shared in self.fragment:
            if own:
                copies = np.minimum(copies, (self._room.of(driver)[rows] - len(shared)) // own)
        return np.maximum(copies, 1)

    def curable(self, rows: Rows, codes: Codes) -> Mask:
        return codes > 0
