"""Tasks that run in the background, their pauses, and warnings that must not flood the log."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Hashable
from typing import Any

log = logging.getLogger("extender.scheduling")

_MAX_REMEMBERED = 4096


class Tasks:
    """Work that outlives the call that started it."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None] | None:
        """None if there is no event loop, as while a snapshot is loaded."""
        try:
            task = asyncio.get_running_loop().create_task(work)
        except RuntimeError:
            work.close()
            return None
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("a background task failed", exc_info=error)


class WarnOnce:
    def __init__(self) -> None:
        self._seen: dict[Hashable, None] = {}

    def __call__(self, key: Hashable, message: str, *arguments: object) -> bool:
        """Returns whether it logged."""
        if key in self._seen:
            return False
        if len(self._seen) >= _MAX_REMEMBERED:
            del self._seen[next(iter(self._seen))]
        self._seen[key] = None
        log.warning(message, *arguments)
        return True


class RateLimit:
    """So many requests a second, and `burst` at once. Below zero, there is no limit."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second, self._burst = (per_second, max(1, burst)) if per_second > 0 else (1e9, 10**9)
        self._tokens, self._counted_at = float(self._burst), time.monotonic()

    def available(self) -> int:
        before, self._counted_at = self._counted_at, time.monotonic()
        self._tokens = min(self._burst, self._tokens + (self._counted_at - before) * self._per_second)
        return int(self._tokens)

    def seconds_to_wait(self) -> float:
        return 0.0 if self.available() else (1 - self._tokens) / self._per_second + 0.001

    def take(self) -> None:
        self._tokens -= 1


def doubled(seconds: float, longest: float) -> float:
    """The next pause of a back-off, of which the first is one second."""
    return min(longest, 2 * seconds or 1.0)
