"""Cuts long work into slices, so that scheduling requests are served in between."""

import asyncio
import time
from weakref import WeakValueDictionary

SLICE_SECONDS = 0.003

# By event loop. Questions resume one per turn of the loop, or their slices would add up.
_turns = WeakValueDictionary[int, asyncio.Lock]()


class Pace:
    """Await a call wherever the cluster may change. It yields only when the slice is used up."""

    def __init__(self) -> None:
        self._turn = _turns.setdefault(id(asyncio.get_running_loop()), asyncio.Lock())
        self._until = 0.0

    async def __call__(self) -> None:
        if time.perf_counter() >= self._until:
            async with self._turn:
                await asyncio.sleep(0)
            self._until = time.perf_counter() + SLICE_SECONDS
