"""From node names to rows, a hundred at a time."""

from collections.abc import Collection
from itertools import repeat

import numpy as np

from extender.cluster.arrays import Copyable, Rows

# Row 0 never holds a node, so that a name we do not know can be looked up like any other.
NO_ROW = 0
_NO_ROW = np.intp(NO_ROW).tobytes()


class RowIndex(Copyable):
    """Names arrive scattered over the heap, where each look-up misses the CPU's caches.

    Copies made in one go lie together, and are found four times as fast.
    """

    def __init__(self) -> None:
        self._rows: dict[str, bytes] = {}
        self._scattered = 0

    def add(self, name: str, row: int) -> None:
        self._rows[name] = np.intp(row).tobytes()
        self._scattered += 1

    def remove(self, name: str) -> None:
        del self._rows[name]

    def rows(self, names: Collection[str]) -> Rows:
        if 4 * self._scattered > len(self._rows):
            self._rows = {name.encode().decode(): bytes(bytearray(row)) for name, row in self._rows.items()}
            self._scattered = 0
        return np.frombuffer(b"".join(map(self._rows.get, names, repeat(_NO_ROW))), np.intp)
