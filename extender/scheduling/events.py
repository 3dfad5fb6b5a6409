"""Writes the events that the scheduler would have written, behind the binds."""

import asyncio
import time
from collections import deque
from contextlib import suppress

from extender.model.api_server import ApiError, ClusterApi, Event
from extender.model.background import RateLimit, Tasks, WarnOnce
from extender.model.profile import SchedulerSetup

MAX_QUEUED = 50_000
_MAX_IN_FLIGHT = 24
# An event costs the API server about as much as a bind, and the next batch comes within this time.
_HOLD_SECONDS = 0.5
_LONGEST_HOLD_SECONDS = 15.0
_FINISH_SECONDS = 5.0
_TRIES = 5


class Events:
    def __init__(self, api: ClusterApi, tasks: Tasks, scheduler: SchedulerSetup | None) -> None:
        self._api, self._tasks = api, tasks
        self._limit = RateLimit(scheduler.qps, scheduler.burst) if scheduler else RateLimit(-1, 0)
        self._queue = deque[tuple[float, Event]]()
        self._workers = 0
        self._held_until = 0.0
        self._warn_once = WarnOnce()

    def add(self, event: Event) -> None:
        if len(self._queue) >= MAX_QUEUED:
            self._warn_once(
                "full", "%d events are waiting to be written, so new ones are dropped", MAX_QUEUED
            )
            return
        self._queue.append((time.monotonic(), event))
        if self._workers < _MAX_IN_FLIGHT and self._tasks.start(self._work()):
            self._workers += 1

    def hold(self) -> None:
        """Binds are being sent, and go first."""
        self._held_until = time.monotonic() + _HOLD_SECONDS

    async def finish(self) -> None:
        """At shutdown."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_FINISH_SECONDS):
                while self._workers:  # noqa: ASYNC110 (only at shutdown)
                    await asyncio.sleep(0.02)

    async def _work(self) -> None:
        try:
            while self._queue:
                now = time.monotonic()
                # Binds that never stop must not keep the events back for ever.
                overdue = now - self._queue[0][0] > _LONGEST_HOLD_SECONDS
                if (wait := max(0 if overdue else self._held_until - now, self._limit.seconds_to_wait())) > 0:
                    await asyncio.sleep(wait)
                else:
                    self._limit.take()
                    await self._write(self._queue.popleft()[1])
        finally:
            self._workers -= 1

    async def _write(self, event: Event) -> None:
        for attempt in range(_TRIES):
            try:
                return await self._api.create_event(event)
            except ApiError as error:
                # An earlier try was stored, or the namespace is gone.
                if error.status in (404, 409):
                    return None
                self._warn_once(error.status, "cannot write events: %r", str(error))
                if error.definite and error.status != 429:
                    return None
            await asyncio.sleep(2**attempt)
        return None
