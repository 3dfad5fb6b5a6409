"""Columns over the node rows: interned values, and amounts of resources."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import count
from typing import Generic, TypeVar

import numpy as np

from extender.cluster.arrays import Copyable, Integers, Rows, widened
from extender.model.quantity import MAX_REQUEST

V = TypeVar("V", bound=Hashable)

ABSENT = 0


class InternedColumn(Copyable, Generic[V]):
    """`ids[row]` indexes `values`. The id of a value that no row has any longer is reused."""

    def __init__(self, capacity: int, by_row: Mapping[int, V] = {}) -> None:
        sizes = Counter(by_row.values())
        self.values: list[V | None] = [None, *sizes]
        self.sizes = [0, *sizes.values()]
        """How many rows have each value."""
        self._index: dict[V, int] = dict(zip(sizes, count(1)))
        self.ids: Rows = np.zeros(capacity, np.intp)
        self.ids[list(by_row)] = [self._index[value] for value in by_row.values()]
        self._unused: list[int] = []

    def put(self, row: int, value: V | None) -> None:
        old = self.ids.item(row)
        previous = self.values[old]
        if previous == value:
            return
        if previous is not None:
            self.sizes[old] -= 1
            if not self.sizes[old]:
                del self._index[previous]
                self.values[old] = None
                self._unused.append(old)
        self.ids[row] = new = ABSENT if value is None else self._intern(value)
        if value is not None:
            self.sizes[new] += 1

    def ids_of(self, values: Iterable[V]) -> list[int]:
        return [self._index[value] for value in values if value in self._index]

    def tabulate(self, function: Callable[[V | None], int]) -> Integers:
        """`function` of each distinct value, to be indexed with `ids`."""
        return np.array([function(value) for value in self.values], np.int64)

    def grow(self, capacity: int) -> None:
        self.ids = widened(self.ids, capacity)

    def _intern(self, value: V) -> int:
        if value not in self._index:
            if not self._unused:
                self._unused.append(len(self.values))
                self.values.append(None)
                self.sizes.append(0)
            self._index[value] = self._unused.pop()
            self.values[self._index[value]] = value
        return self._index[value]


class AmountColumns:
    """One column per resource. The exact sums are kept apart, so that no column overflows."""

    def __init__(self, capacity: int) -> None:
        self._zeros: Integers = np.zeros(capacity, np.int64)
        self._columns: dict[str, tuple[Integers, dict[int, int]]] = {}

    def __getitem__(self, name: str) -> Integers:
        entry = self._columns.get(name)
        return self._zeros if entry is None else entry[0]

    def count(self, name: str) -> int:
        """How many rows have some of it."""
        entry = self._columns.get(name)
        return 0 if entry is None else len(entry[1])

    def __copy__(self) -> "AmountColumns":
        twin = AmountColumns(len(self._zeros))
        twin._columns = {name: (each.copy(), exact.copy()) for name, (each, exact) in self._columns.items()}
        return twin

    def add(self, row: int, amounts: Iterable[tuple[str, int]], number: int) -> None:
        for name, amount in amounts:
            if not amount:
                continue
            if name not in self._columns:
                self._columns[name] = (self._zeros.copy(), {})
            column, exact = self._columns[name]
            total = exact.pop(row, 0) + number * amount
            column[row] = min(total, MAX_REQUEST)
            if total:
                exact[row] = total
            elif not exact:
                del self._columns[name]

    def grow(self, capacity: int) -> None:
        self._zeros = widened(self._zeros, capacity)
        for name, (column, exact) in self._columns.items():
            self._columns[name] = (widened(column, capacity), exact)
