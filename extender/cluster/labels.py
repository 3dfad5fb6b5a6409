"""Node labels as columns, and selectors evaluated over them."""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from typing import Self

import numpy as np

from extender.cluster.arrays import Copyable, Mask, Where
from extender.cluster.columns import ABSENT, InternedColumn
from extender.model.meta import Labels
from extender.model.selectors import Requirement, Selector


class NodeLabels(Copyable):
    """A key gets its column when something first reads it: most node labels are never read."""

    def __init__(self, capacity: int) -> None:
        self._by_row: dict[int, Labels] = {}
        self._nodes_with = Counter[str]()
        self._columns: dict[str, InternedColumn[str]] = {}
        self._nowhere = InternedColumn[str](capacity)

    def __copy__(self) -> Self:
        twin = super().__copy__()
        twin._columns = {key: copy(column) for key, column in self._columns.items()}
        return twin

    def put(self, row: int, labels: Labels) -> bool:
        """Returns whether anything changed."""
        old = self._by_row.get(row, {})
        if old == labels:
            return False
        self._by_row[row] = labels
        self._nodes_with.update(labels.keys())
        for key in old:
            self._nodes_with[key] -= 1
            if not self._nodes_with[key]:
                del self._nodes_with[key]
                self._columns.pop(key, None)
        for key in self._columns.keys() & (old.keys() | labels.keys()):
            self._columns[key].put(row, labels.get(key))
        return True

    def count(self, key: str) -> int:
        return self._nodes_with.get(key, 0)

    def column(self, key: str) -> InternedColumn[str]:
        column = self._columns.get(key)
        if column is None:
            if key not in self._nodes_with:
                return self._nowhere
            by_row = {row: labels[key] for row, labels in self._by_row.items() if key in labels}
            column = self._columns[key] = InternedColumn(len(self._nowhere.ids), by_row)
        return column

    def match(self, selector: Selector, rows: Where) -> Mask:
        matching: Mask = self._nowhere.ids[rows] == ABSENT
        for requirement in selector:
            matching &= self._meet(requirement, rows)
        return matching

    def match_any(self, selectors: Iterable[Selector], rows: Where) -> Mask:
        matching: Mask = self._nowhere.ids[rows] != ABSENT
        for selector in selectors:
            matching |= self.match(selector, rows)
        return matching

    def grow(self, capacity: int) -> None:
        for column in (self._nowhere, *self._columns.values()):
            column.grow(capacity)

    def _meet(self, requirement: Requirement, rows: Where) -> Mask:
        column = self.column(requirement.key)
        if requirement.operator in ("Gt", "Lt"):
            accepted = column.tabulate(requirement.accepts).astype(np.bool_)
        else:
            accepted = np.full(len(column.values), requirement.operator in ("NotIn", "Exists"))
            accepted[ABSENT] = requirement.accepts(None)
            if requirement.operator in ("In", "NotIn"):
                accepted[column.ids_of(requirement.values)] = requirement.operator == "In"
        return accepted[column.ids[rows]]
