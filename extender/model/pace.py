"""Cuts long work into slices, so that scheduling requests are served in between."""

import asyncio
import time
from weakref import WeakValueDictionary

SLICE_SECONDS = 0.003

# By event loop. Long jobs resume one per turn of the loop, or their slices would add up.
_turns = WeakValueDictionary[int, asyncio.Lock]()


class Pace:
    """Await a call wherever the cluster may change. It yields only when the slice is used up."""

    def __init__(self, *, started: bool = False) -> None:
        """Unless `started`, the first call yields."""
        self._turn = _turns.setdefault(id(asyncio.get_running_loop()), asyncio.Lock())
        self._until = time.perf_counter() + SLICE_SECONDS if started else 0.0

    @property
    def is_due(self) -> bool:
        return time.perf_counter() >= self._until

    async def __call__(self) -> None:
        if self.is_due:
            async with self._turn:
                await asyncio.sleep(0)
            self._until = time.perf_counter() + SLICE_SECONDS
