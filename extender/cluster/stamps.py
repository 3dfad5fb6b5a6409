"""When each row last changed. Unlike a journal it never forgets, for results that are costly to redo."""

import numpy as np

from extender.cluster.arrays import Copyable, Integers, Mask, widened


class ChangeStamps(Copyable):
    def __init__(self, capacity: int) -> None:
        self.version = 0
        self._stamps: Integers = np.zeros(capacity, np.int64)

    def mark(self, row: int) -> None:
        self.version += 1
        self._stamps[row] = self.version

    def since(self, version: int) -> Mask:
        return self._stamps > version

    def grow(self, capacity: int) -> None:
        self._stamps = widened(self._stamps, capacity)
