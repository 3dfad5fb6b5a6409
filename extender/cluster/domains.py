"""A tally summed by topology domain."""

from collections.abc import Callable

import numpy as np

from extender.cluster.arrays import Integers, Mask, Rows
from extender.cluster.columns import ABSENT
from extender.cluster.journal import Cursor
from extender.cluster.nodes import NodeTable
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
        moved = set()
        for row, reserved, sign in pod_changes:
            if self._counted[row]:
                domain = self.domain_of.item(row)
                moved.add(domain)
                self.held[domain] += sign
                if not reserved:
                    self.placed[domain] += sign
        members = [self._column.members[domain] for domain in moved]
        return None if sum(map(len, members)) > _FEW_ROWS else [row for rows in members for row in rows]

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
        counts = np.fromiter(per_row.values(), np.int64, len(per_row)) * self._counted[rows]
        return np.bincount(self.domain_of[rows], counts, len(self._column.values)).astype(np.int64)
