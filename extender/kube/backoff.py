"""The pause between failed attempts, by default with client-go's figures."""

import random
import time


class Backoff:
    def __init__(self, first: float = 0.8, most: float = 30.0, reset_after: float = 120.0) -> None:
        self._first = self._next = first
        self._most = most
        self._reset_after = reset_after
        self._failed_at = time.monotonic()

    def reset(self) -> None:
        self._next = self._first

    def next_pause(self) -> float:
        now = time.monotonic()
        if now - self._failed_at > self._reset_after:
            self.reset()
        self._failed_at = now
        pause, self._next = self._next, min(self._next * 2, self._most)
        return pause * random.uniform(1, 2)
