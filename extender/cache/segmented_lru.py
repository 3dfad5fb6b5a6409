"""A bounded map in which a flood of one-off keys cannot push out the busy ones."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_PROTECTED_SHARE = 0.8


class SegmentedLru(Generic[K, V]):
    """New entries are on probation, and only those are evicted. `promote` protects one.

    An entry takes one of `capacity` slots, or more if it is large. The newest stays whatever its size.
    """

    def __init__(self, capacity: int) -> None:
        self.evictions = 0
        self._capacity = capacity
        self._probation = OrderedDict[K, V]()
        self._protected = OrderedDict[K, V]()
        self._slots: dict[K, int] = {}
        self._taken = self._taken_by_protected = 0

    def __len__(self) -> int:
        return len(self._slots)

    def items(self) -> Iterator[tuple[K, V]]:
        yield from self._protected.items()
        yield from self._probation.items()

    def get(self, key: K) -> V | None:
        value = self._protected.get(key)
        return self._probation.get(key) if value is None else value

    def add(self, key: K, value: V, slots: int = 1) -> None:
        self.remove(key)
        self._probation[key] = value
        self._slots[key] = slots
        self._taken += self._slots[key]
        self._trim()

    def reweigh(self, key: K, slots: int) -> None:
        growth = slots - self._slots[key]
        self._slots[key] += growth
        self._taken += growth
        self._taken_by_protected += growth * (key in self._protected)
        self._trim()

    def resize(self, capacity: int) -> None:
        self._capacity = capacity
        self._trim()

    def promote(self, key: K) -> None:
        try:
            self._protected.move_to_end(key)
        except KeyError:
            self._protected[key] = self._probation.pop(key)
            self._taken_by_protected += self._slots[key]
            self._trim()

    def remove(self, key: K) -> None:
        if slots := self._slots.pop(key, 0):
            self._taken -= slots
            if self._probation.pop(key, None) is None:
                del self._protected[key]
                self._taken_by_protected -= slots

    def clear(self) -> None:
        self._probation.clear()
        self._protected.clear()
        self._slots.clear()
        self._taken = self._taken_by_protected = 0

    def _trim(self) -> None:
        # Probation keeps its share, or a new entry would be evicted before it could be promoted.
        while self._taken_by_protected > self._capacity * _PROTECTED_SHARE:
            oldest, value = self._protected.popitem(last=False)
            self._probation[oldest] = value
            self._taken_by_protected -= self._slots[oldest]
        while self._taken > self._capacity and len(self._probation) > 1:
            self.remove(next(iter(self._probation)))
            self.evictions += 1
