"""A private version of the cluster for what-ifs, which shares all that it does not change."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from copy import copy

import numpy as np

from extender.cluster.arrays import Integers, Rows
from extender.cluster.bindings import Bindings
from extender.cluster.cluster import Cluster
from extender.cluster.columns import AmountColumns
from extender.cluster.counts import PodCounts, amounts_of
from extender.cluster.images import NodeImages
from extender.cluster.journal import Journal
from extender.cluster.ledger import Hold, Occupant
from extender.cluster.lookalikes import traits_of
from extender.cluster.nodes import NodeTable
from extender.model.node import Image
from extender.model.pod import Pod
from extender.model.pod_volumes import PodVolumes
from extender.model.quantity import MAX_REQUEST
from extender.model.storage import PersistentVolumeClaim, StorageObject

_WORTH_AN_ARRAY = 8

Members = Sequence[tuple[Pod, int]]
"""Pods, each with its row."""


class Trial(Cluster):
    """Its `ledger` is the live one, and only to be read."""

    def __init__(self, live: Cluster) -> None:
        vars(self).update(vars(live))
        self.nodes: _TrialNodes = _TrialNodes(live.nodes)
        self.counts = PodCounts(self.nodes, live.counts)
        self.isolated = False

    def add(self, pod: Pod, rows: Rows, numbers: Integers, members: Members = ()) -> None:
        """Counts so many copies of the pod on each node. No row may come twice.

        Copies share the claims that the pod names. If they stand for `members`, each has its own volumes.
        """
        demand = pod.demand.with_volumes(None)
        if len(rows) == 1:
            self.counts.add(traits_of(pod), demand, rows.item(), numbers.item(), reserved=False)
        else:
            by_row = list(zip(rows.tolist(), numbers.tolist(), strict=True))
            self.counts.add_traits(traits_of(pod), demand, by_row, reserved=False)
            self.nodes.charge_many(rows, amounts_of(demand), numbers)
        for member, row in members:
            self._add_volumes(member, row)
        if pod.demand.volumes is not None and not members:
            self._add_volumes_of_copies(pod, pod.demand.volumes, rows, numbers)

    def foresee_bindings(self, objects: Sequence[StorageObject]) -> None:
        """Adds those of the objects that the cluster lacks, and judges unbound claims in full from now on."""
        new = [each for each in objects if each not in self.storage]
        if new:
            self.storage = copy(self.storage)
        for each in new:
            self.storage.put(each)
        claims = [each.key for each in new if isinstance(each, PersistentVolumeClaim)]
        self.bindings = Bindings(self.nodes, self.storage, claims)

    def count(self, pods: Iterable[Occupant], number: int) -> None:
        """With -1, takes the pods off their nodes. With 1, puts them back."""
        # By identity, which replicas share and which is much quicker to compare.
        alike = defaultdict[tuple[int, int, Hold], list[Occupant]](list)
        for pod in pods:
            alike[id(pod.traits), id(pod.demand), pod.hold].append(pod)
        for group in alike.values():
            traits, demand, reserved = group[0].traits, group[0].demand, group[0].is_reserved
            counted = Counter([self.nodes.row(pod.node) for pod in group])
            by_row = {row: pods_there * number for row, pods_there in counted.items() if row}
            if len(by_row) < _WORTH_AN_ARRAY:
                for row, pods_there in by_row.items():
                    self.counts.add(traits, demand, row, pods_there, reserved=reserved)
            else:
                self.counts.add_traits(traits, demand, list(by_row.items()), reserved=reserved)
                self.nodes.charge_many(
                    np.array(list(by_row)), amounts_of(demand), np.array(list(by_row.values()))
                )

    def isolate(self) -> None:
        """Copies the nodes too. Needed before one is added or removed, and before an await.

        The counts behind a selector are still copied only when first read, so they can be a little newer.
        """
        self.nodes.isolate()
        self.isolated = True

    def _add_volumes(self, pod: Pod, row: int) -> None:
        if pod.demand.volumes is not None:
            self.counts.volumes.add(pod.demand.volumes, row, 1, reserved=False)
            if self.bindings:
                self.counts.volumes.add_new(self.bindings.drivers_of_templates(pod), row, 1)
                self.bindings.bind(pod, row, 1, copies=False)

    def _add_volumes_of_copies(self, pod: Pod, volumes: PodVolumes, rows: Rows, numbers: Integers) -> None:
        shared = PodVolumes("", volumes.claims, (), volumes.disks)
        drivers = [each.driver for each in map(self.storage.attached_as.get, volumes.ephemeral) if each]
        drivers += self.bindings.drivers_of_templates(pod) if self.bindings else ()
        for row, number in zip(rows.tolist(), numbers.tolist(), strict=True):
            if shared.claims or shared.disks:
                self.counts.volumes.add(shared, row, 1, reserved=False)
            self.counts.volumes.add_new(drivers, row, number)
            if self.bindings:
                self.bindings.bind(pod, row, number, copies=True)


class _TrialNodes(NodeTable):
    def __init__(self, live: NodeTable) -> None:
        vars(self).update(vars(live))
        self.used: _TrialAmounts = _TrialAmounts(live.used)
        self.room_changes = Journal()

    def isolate(self) -> None:
        # Each kind of column knows how to copy itself.
        vars(self).update({name: copy(part) for name, part in vars(self).items() if name != "used"})
        self.shape_changes, self.room_changes = Journal(), Journal()
        self.images = _LiveImages(self.images, self.capacity)
        self._unused = []

    def charge_many(self, rows: Rows, amounts: Iterable[tuple[str, int]], numbers: Integers) -> None:
        self.used.add_many(rows, amounts, numbers)
        self.room_changes.extend(rows.tolist())

    def _free_if_unused(self, row: int) -> None:
        """The live counts are by row, so a row keeps its meaning."""


class _TrialAmounts(AmountColumns):
    """Without the exact sums, which take long to copy and matter only past any node's capacity."""

    def __init__(self, live: AmountColumns) -> None:
        self._zeros = live._zeros
        self._columns = {name: (column.copy(), {}) for name, (column, _) in live._columns.items()}

    def add(self, row: int, amounts: Iterable[tuple[str, int]], number: int) -> None:
        for name, amount in amounts:
            column = self._column(name)
            column[row] = max(0, min(column.item(row) + number * amount, MAX_REQUEST))

    def add_many(self, rows: Rows, amounts: Iterable[tuple[str, int]], numbers: Integers) -> None:
        for name, amount in amounts:
            column = self._column(name)
            added = np.minimum(numbers, MAX_REQUEST // (amount or 1)) * amount
            column[rows] = np.minimum(column[rows] + added, MAX_REQUEST)

    def _column(self, name: str) -> Integers:
        if name not in self._columns:
            self._columns[name] = (self._zeros.copy(), {})
        return self._columns[name][0]


class _LiveImages(NodeImages):
    """Images only move scores, and are too many to copy."""

    def __init__(self, live: NodeImages, capacity: int) -> None:
        vars(self).update(vars(live))
        self._capacity = capacity

    def put(self, row: int, images: tuple[Image, ...]) -> None:
        pass

    def rows(self, name: str) -> set[int]:
        return {row for row in super().rows(name) if row < self._capacity}
