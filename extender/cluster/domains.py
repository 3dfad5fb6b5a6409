"""A tally summed by topology domain."""

from collections.abc import Callable

import numpy as np

from extender.cluster.arrays import Integers, Mask, Rows
from extender.cluster.columns import ABSENT
from extender.cluster.journal import Cursor
from extender.cluster.nodes import NodeTable
from extender.cluster.row_index import NO_ROW
from extender.cluster.tallies import Tally

# Past this many rows, one pass over the whole column is faster than picking them out.
_FEW_ROWS = 64


class DomainCounts:
    """`placed` and `held` are indexed by `domain_of[row]`. Nodes without the key count nowhere."""

    def __init__(
        self, nodes: NodeTable, tally: Tally, key: str, eligible: Callable[[], Mask] | None = None
    ) -> None:
        self.tally = tally
        self._nodes = nodes
        self._key = key
        self._eligible = eligible
        self._node_changes = Cursor(nodes.shape_changes)
        self._pod_changes = Cursor(tally.changes)
        self._rebuild()

    def refresh(self) -> list[int] | None:
        """Catch up. Returns the rows of the domains whose counts moved, or None for all rows."""
        node_changes, pod_changes = self._node_changes.drain(), self._pod_changes.drain()
        if node_changes != [] or pod_changes is None:
            self._rebuild()
            return None
        if not pod_changes:
            return []
        moved = {}
        for row, reserved, number in pod_changes:
            if self._counted[row]:
                domain = self.domain_of.item(row)
                moved[domain] = row
                self.held[domain] += number
                if not reserved:
                    self.placed[domain] += number
        nodes = sum(self._column.sizes[domain] for domain in moved)
        if nodes > _FEW_ROWS:
            return None
        rows: list[int] = list(moved.values())
        return rows if nodes == len(rows) else np.flatnonzero(np.isin(self.domain_of, list(moved))).tolist()

    def existing_domains(self) -> Rows:
        return np.flatnonzero(np.bincount(self.domain_of[self._counted]))

    def _rebuild(self) -> None:
        self._column = self._nodes.labels.column(self._key)
        self.domain_of = self._column.ids
        self._counted: Mask = self.domain_of != ABSENT
        if self._eligible is not None:
            self._counted &= self._eligible()
        self.placed = self._sum(self.tally.placed)
        self.held = self.placed.copy() if not self.tally.reserved else self._sum(self.tally.held)

    def _sum(self, per_row: dict[int, int]) -> Integers:
        if not per_row:
            return np.zeros(len(self._column.values), np.int64)
        rows = np.fromiter(per_row, np.intp, len(per_row))
        counts = np.fromiter(per_row.values(), np.int64, len(per_row))
        # An isolated trial can lack rows that the live cluster has gained.
        rows[rows >= len(self._counted)] = NO_ROW
        counts *= self._counted[rows]
        return np.bincount(self.domain_of[rows], counts, len(self._column.values)).astype(np.int64)
