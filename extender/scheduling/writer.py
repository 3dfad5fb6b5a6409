"""Writes nominations and wake annotations: per pod one at a time, and only the latest wish."""

import asyncio
import secrets
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from extender.model.api_server import ApiError, ClusterApi
from extender.model.background import Tasks, WarnOnce
from extender.pods.pending import PendingPod

_MAX_IN_FLIGHT = 32
_FIRST_RETRY_SECONDS = 0.2
_MAX_RETRY_SECONDS = 10.0
# The pod may be gone or replaced, which is not worth a warning.
_EXPECTED = (404, 409, 422)


@dataclass(frozen=True, slots=True)
class _Write:
    """A nomination to set or, with an empty name, to clear. None sets the wake annotation instead."""

    node: str | None


class Writer:
    def __init__(self, api: ClusterApi, tasks: Tasks, clock: Callable[[], float]) -> None:
        self._api, self._tasks, self._clock = api, tasks, clock
        self._wishes: dict[PendingPod, _Write] = {}
        self._writing: set[PendingPod] = set()
        self._queue = deque[tuple[PendingPod, float]]()
        """Each with how long to wait if its write fails."""
        self._workers: set[asyncio.Task[None] | None] = set()
        self._warn_once = WarnOnce()

    def nominate(self, state: PendingPod, node: str) -> None:
        self._request(state, _Write(node))

    def wake(self, state: PendingPod) -> None:
        self._request(state, _Write(None))

    def cancel(self, state: PendingPod) -> None:
        self._wishes.pop(state, None)

    def is_writing(self, state: PendingPod) -> bool:
        return state in self._writing

    def _request(self, state: PendingPod, write: _Write) -> None:
        self._wishes[state] = write
        if state not in self._writing:
            self._enqueue(state, _FIRST_RETRY_SECONDS)

    def _enqueue(self, state: PendingPod, delay: float) -> None:
        if len(self._workers) < _MAX_IN_FLIGHT:
            worker = self._tasks.start(self._work())
            if worker is None:
                return
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)
        self._writing.add(state)
        self._queue.append((state, delay))

    async def _work(self) -> None:
        while self._queue:
            state, delay = self._queue.popleft()
            while (write := self._wishes.get(state)) is not None:
                if not await self._send(state, write):
                    self._tasks.start(self._retry(state, delay))
                    break
                if self._wishes.get(state) is write:
                    del self._wishes[state]
            else:
                self._writing.remove(state)
        # The callback comes too late for a write that is requested in this turn of the loop.
        self._workers.discard(asyncio.current_task())

    async def _retry(self, state: PendingPod, delay: float) -> None:
        await asyncio.sleep(delay)
        self._enqueue(state, min(2 * delay, _MAX_RETRY_SECONDS))

    async def _send(self, state: PendingPod, write: _Write) -> bool:
        """Returns False if it is worth trying again. The pod's nomination learns the outcome."""
        metadata, nomination, again, refused = state.pod.metadata, state.nomination, False, False
        try:
            if write.node is None:
                await self._api.wake(metadata, secrets.token_hex(6))
            else:
                await self._api.nominate(metadata, write.node)
        except ApiError as error:
            again = not error.definite or error.status in (401, 429)
            refused = not again
            if error.status not in _EXPECTED:
                key = (write.node is None, error.status)
                self._warn_once(key, "cannot write to the pod %r: %r", state.pod.full_name, str(error))
        if nomination is not None:
            nomination.failing, nomination.refused, nomination.stored = again, refused, not (again or refused)
            if nomination.stored:
                nomination.since = self._clock()
        return not again
