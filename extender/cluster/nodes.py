"""The nodes, as rows of numpy columns."""

from collections.abc import Iterable, Sequence

import numpy as np

from extender.cluster.arrays import Mask, Rows, widened
from extender.cluster.columns import AmountColumns, InternedColumn
from extender.cluster.images import NodeImages
from extender.cluster.journal import Journal
from extender.cluster.labels import NodeLabels
from extender.cluster.row_index import NO_ROW, RowIndex
from extender.cluster.stamps import ChangeStamps
from extender.model.node import Node, NodeView
from extender.model.selectors import NODE_NAME
from extender.model.taints import EFFECTS, Taint

_FIRST_CAPACITY = 16


class NodeTable:
    """A name keeps its row while the node exists or pods are on it. Only the former is `alive`."""

    def __init__(self) -> None:
        self.capacity = capacity = _FIRST_CAPACITY
        self.names: list[str] = [""]
        self.uids: dict[str, str] = {}
        self.alive: Mask = np.zeros(capacity, np.bool_)
        self.unschedulable: Mask = np.zeros(capacity, np.bool_)
        self.taints = InternedColumn[tuple[Taint, ...]](capacity)
        self.with_unknown_taints: set[int] = set()
        """Rows that have a taint whose effect eqclass does not know."""
        self.labels = NodeLabels(capacity)
        self.images = NodeImages()
        self.allocatable = AmountColumns(capacity)
        self.used = AmountColumns(capacity)
        self.shape_changes = Journal[int]()
        """Rows whose node came or went, or whose labels, taints or cordon changed."""
        self.room_changes = Journal[int]()
        """Rows whose allocatable or used amounts changed."""
        self.view_stamps = ChangeStamps(capacity)
        self.pod_stamps = ChangeStamps(capacity)
        """Marked when a pod is assumed or bound on a node, or leaves it."""
        self._rows: dict[str, int] = {}
        self._index = RowIndex()
        self._unused: list[int] = []
        self._views: dict[int, NodeView] = {}
        self._objects: dict[int, bytes] = {}

    def __len__(self) -> int:
        return len(self.uids)

    def __contains__(self, name: str) -> bool:
        return name in self.uids

    def has_everywhere(self, label: str) -> bool:
        return self.labels.count(label) == len(self.uids)

    def row(self, name: str) -> int:
        return self._rows.get(name, NO_ROW)

    def rows(self, names: Sequence[str] | set[str]) -> Rows:
        return self._index.rows(names)

    def names_of(self, rows: Rows) -> list[str]:
        return list(map(self.names.__getitem__, rows.tolist()))

    def views(self, rows: Rows) -> list[NodeView]:
        return list(map(self._views.__getitem__, rows.tolist()))

    def objects(self, rows: Rows) -> list[bytes]:
        """Each Node as it last came, in JSON."""
        return list(map(self._objects.__getitem__, rows.tolist()))

    def put(self, node: Node) -> None:
        name = node.metadata.name
        view = NodeView.of(node)
        row = self.claim_row(name)
        self._objects[row] = node.raw
        self.uids[name] = node.metadata.uid
        taints = node.spec.taints or None
        reshaped = (
            self.labels.put(row, node.metadata.labels | {NODE_NAME: name})
            or self.unschedulable[row] != node.spec.unschedulable
            or self.taints.values[self.taints.ids[row]] != taints
        )
        if reshaped:
            self.alive[row] = True
            self.unschedulable[row] = node.spec.unschedulable
            self._set_taints(row, taints)
            self.shape_changes.append(row)
        self._set_view(row, view)
        self.images.put(row, node.status.images or ())

    def remove(self, name: str) -> None:
        del self.uids[name]
        row = self._rows[name]
        self.alive[row] = self.unschedulable[row] = False
        self.labels.put(row, {})
        self._set_taints(row, None)
        self.images.put(row, ())
        self.shape_changes.append(row)
        self._set_view(row, None)
        del self._objects[row]
        self._free_if_unused(row)

    def claim_row(self, name: str) -> int:
        row = self._rows.get(name)
        if row is None:
            if not self._unused:
                self._add_row()
            row = self._rows[name] = self._unused.pop()
            self.names[row] = name
            self._index.add(name, row)
        return row

    def charge(self, row: int, amounts: Iterable[tuple[str, int]], number: int) -> None:
        self.used.add(row, amounts, number)
        self.room_changes.append(row)
        self._free_if_unused(row)

    def _set_taints(self, row: int, taints: tuple[Taint, ...] | None) -> None:
        self.taints.put(row, taints)
        self.with_unknown_taints.discard(row)
        if any(taint.effect not in EFFECTS for taint in taints or ()):
            self.with_unknown_taints.add(row)

    def _set_view(self, row: int, view: NodeView | None) -> None:
        before = self._views.pop(row, None)
        if view is not None:
            self._views[row] = view
        if before != view:
            self.view_stamps.mark(row)
        old, amounts = before.allocatable if before else {}, view.allocatable if view else {}
        if old != amounts:
            self.allocatable.add(row, old.items(), -1)
            self.allocatable.add(row, amounts.items(), 1)
            self.room_changes.append(row)

    def _free_if_unused(self, row: int) -> None:
        if self.names[row] not in self.uids and not self.used["pods"][row]:
            del self._rows[self.names[row]]
            self._index.remove(self.names[row])
            self._unused.append(row)

    def _add_row(self) -> None:
        self._unused.append(len(self.names))
        self.names.append("")
        if len(self.names) <= self.capacity:
            return
        # Modest growth, because every full evaluation also pays for the spare rows.
        self.capacity = capacity = self.capacity + self.capacity // 4
        self.alive = widened(self.alive, capacity)
        self.unschedulable = widened(self.unschedulable, capacity)
        for columns in (
            self.taints,
            self.labels,
            self.allocatable,
            self.used,
            self.view_stamps,
            self.pod_stamps,
        ):
            columns.grow(capacity)
        self.shape_changes.truncate()
        self.room_changes.truncate()
