"""Tasks that run in the background, and warnings that must not flood the log."""

import asyncio
import logging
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
