"""A bounded map in which a flood of one-off keys cannot push out the busy ones."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_PROTECTED_SHARE = 0.8


class SegmentedLru(Generic[K, V]):
    """New entries are on probation, and only those are evicted. `promote` protects one."""

    def __init__(self, capacity: int) -> None:
        self.evictions = 0
        self._capacity = capacity
        self._probation = OrderedDict[K, V]()
        self._protected = OrderedDict[K, V]()

    def __len__(self) -> int:
        return len(self._probation) + len(self._protected)

    def items(self) -> Iterator[tuple[K, V]]:
        yield from self._protected.items()
        yield from self._probation.items()

    def get(self, key: K) -> V | None:
        value = self._protected.get(key)
        return self._probation.get(key) if value is None else value

    def add(self, key: K, value: V) -> None:
        self._probation[key] = value
        self._trim()

    def resize(self, capacity: int) -> None:
        self._capacity = capacity
        self._trim()

    def promote(self, key: K) -> None:
        try:
            self._protected.move_to_end(key)
        except KeyError:
            self._protected[key] = self._probation.pop(key)
            self._trim()

    def remove(self, key: K) -> None:
        self._probation.pop(key, None)
        self._protected.pop(key, None)

    def clear(self) -> None:
        self._probation.clear()
        self._protected.clear()

    def _trim(self) -> None:
        # Probation keeps its share, or a new entry would be evicted before it could be promoted.
        while len(self._protected) > self._capacity * _PROTECTED_SHARE:
            oldest, value = self._protected.popitem(last=False)
            self._probation[oldest] = value
        while len(self) > self._capacity:
            self._probation.popitem(last=False)
            self.evictions += 1
