"""Tallies summed by topology domain."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from extender.cluster.arrays import Integers, Mask, Rows
from extender.cluster.columns import ABSENT
from extender.cluster.journal import Cursor
from extender.cluster.lookalikes import Lookalikes
from extender.cluster.nodes import NodeTable
from extender.cluster.row_index import NO_ROW
from extender.cluster.tallies import Parts, Tally

# Past this many rows, one pass over the whole column is faster than picking them out.
_FEW_ROWS = 64
_BYTES_PER_PART = 160


class DomainCounts:
    """`placed` and `held` are indexed by `domain_of[row]`. Nodes without the key count nowhere.

    The two are one array until a pod is reserved.
    """

    placed: Integers
    held: Integers

    def __init__(
        self, nodes: NodeTable, counted: Tally | Parts, key: str, eligible: Callable[[], Mask] | None = None
    ) -> None:
        parts = [(counted, 1)] if isinstance(counted, Tally) else counted
        self._parts = [(tally, weight, Cursor(tally.changes)) for tally, weight in parts]
        self._bytes_of_parts = sum(_BYTES_PER_PART + tally.add_reader() for tally, _ in parts)
        self._nodes = nodes
        self._key = key
        self._eligible = eligible
        self._node_changes = Cursor(nodes.shape_changes)
        self._rebuild()

    @property
    def nbytes(self) -> int:
        return 2 * self.held.nbytes + self._counted.nbytes + self._bytes_of_parts

    @property
    def tally(self) -> Tally:
        """The pods that it counts. For several parts it is made anew, and not kept current."""
        if len(self._parts) == 1:
            return self._parts[0][0]
        weights = Counter[Lookalikes]()
        for tally, weight, _ in self._parts:
            weights.update(dict.fromkeys(tally.lookalikes(), weight))
        return Tally((+weights).__iter__, None)

    def refresh(self) -> list[int] | None:
        """Catch up. Returns the rows of the domains whose counts moved, or None for all rows."""
        if self._node_changes.drain() != []:
            self._rebuild()
            return None
        moved, many = {}, False
        for _, weight, cursor in self._parts:
            if (pod_changes := cursor.drain()) is None:
                self._rebuild()
                return None
            if len(pod_changes) > _FEW_ROWS:
                self._add_many(pod_changes, weight)
                many = True
                continue
            for row, reserved, number in pod_changes:
                if self._counted[row]:
                    domain = self.domain_of.item(row)
                    moved[domain] = row
                    if reserved and self.held is self.placed:
                        self.held = self.placed.copy()
                    self.held[domain] += weight * number
                    if not reserved and self.held is not self.placed:
                        self.placed[domain] += weight * number
        if not (moved or many):
            return []
        if many or (nodes := sum(map(self._column.sizes.__getitem__, moved))) > _FEW_ROWS:
            return None
        rows: list[int] = list(moved.values())
        return rows if nodes == len(rows) else np.flatnonzero(np.isin(self.domain_of, list(moved))).tolist()

    def existing_domains(self) -> Rows:
        return np.flatnonzero(np.bincount(self.domain_of[self._counted]))

    def _add_many(self, changes: list[tuple[int, bool, int]], weight: int) -> None:
        rows, reserved, numbers = np.fromiter(chain.from_iterable(changes), np.int64).reshape(-1, 3).T
        domains, numbers = self.domain_of[rows], weight * numbers * self._counted[rows]
        if self.held is self.placed and reserved.any():
            self.held = self.placed.copy()
        np.add.at(self.held, domains, numbers)
        if self.held is not self.placed:
            np.add.at(self.placed, domains, numbers * (1 - reserved))

    def _rebuild(self) -> None:
        self._column = self._nodes.labels.column(self._key)
        self.domain_of = self._column.ids
        self.has_domains = len(self._column.values) > 1
        self._counted: Mask = self.domain_of != ABSENT
        if self._eligible is not None:
            self._counted &= self._eligible()
        for _, _, cursor in self._parts:
            cursor.drain()
        self.placed = self.held = self._sum([tally.placed for tally, _, _ in self._parts])
        if any(tally.reserved for tally, _, _ in self._parts):
            self.held = self._sum([tally.held for tally, _, _ in self._parts])

    def _sum(self, per_row: list[dict[int, int]]) -> Integers:
        sizes = list(map(len, per_row))
        if not (size := sum(sizes)) or not self.has_domains:
            return np.zeros(len(self._column.values), np.int64)
        rows = np.fromiter(chain.from_iterable(per_row), np.intp, size)
        counts = np.fromiter(chain.from_iterable(map(dict.values, per_row)), np.int64, size)
        # An isolated trial can lack rows that the live cluster has gained.
        rows[rows >= len(self._counted)] = NO_ROW
        counts *= self._counted[rows] * np.repeat([weight for _, weight, _ in self._parts], sizes)
        return np.bincount(self.domain_of[rows], counts, len(self._column.values)).astype(np.int64)


def counts_by_key(nodes: NodeTable, terms: Iterable[tuple[str, Parts]]) -> list[DomainCounts]:
    """One sum for each topology key, however many terms have it."""
    by_key: dict[str, Parts] = {}
    for key, parts in terms:
        by_key.setdefault(key, []).extend(parts)
    return [DomainCounts(nodes, parts, key) for key, parts in by_key.items()]
