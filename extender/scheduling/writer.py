"""Writes nominations and wake annotations: per pod one at a time, and only the latest wish."""

import asyncio
import secrets
from collections import deque

from extender.model.api_server import ApiError
from extender.scheduling.context import Context
from extender.scheduling.pending import Pending, Write

_MAX_IN_FLIGHT = 32
_FIRST_RETRY_SECONDS = 0.2
_MAX_RETRY_SECONDS = 10.0
# The pod is gone, or another of its name has replaced it.
_POD_GONE = (404, 409, 422)


class Writer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._queue = deque[tuple[Pending, float]]()
        """Each with how long to wait if its write fails."""
        self._workers: set[asyncio.Task[None] | None] = set()

    def nominate(self, state: Pending, node: str) -> None:
        self._request(state, Write(node))

    def wake(self, state: Pending) -> None:
        self._request(state, Write(None))

    def _request(self, state: Pending, write: Write) -> None:
        state.write = write
        if not state.writing:
            self._enqueue(state, _FIRST_RETRY_SECONDS)

    def _enqueue(self, state: Pending, delay: float) -> None:
        if len(self._workers) < _MAX_IN_FLIGHT:
            worker = self._context.tasks.start(self._work())
            if worker is None:
                return
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)
        state.writing = True
        self._queue.append((state, delay))

    async def _work(self) -> None:
        while self._queue:
            await self._drain(*self._queue.popleft())
        # The callback comes too late for a write that is requested in this turn of the loop.
        self._workers.discard(asyncio.current_task())

    async def _drain(self, state: Pending, delay: float) -> None:
        retry = None
        try:
            while retry is None and (write := state.write) is not None:
                if not await self._send(state, write):
                    retry = self._context.tasks.start(self._retry(state, delay))
                elif state.write is write:
                    state.write = None
        finally:
            state.writing = retry is not None

    async def _retry(self, state: Pending, delay: float) -> None:
        await asyncio.sleep(delay)
        self._enqueue(state, min(2 * delay, _MAX_RETRY_SECONDS))

    async def _send(self, state: Pending, write: Write) -> bool:
        """Returns False if it is worth trying again."""
        context, metadata, target = self._context, state.pod.metadata, state.target
        try:
            if write.node is None:
                await context.api.wake(metadata, secrets.token_hex(6))
            else:
                await context.api.nominate(metadata, write.node)
        except ApiError as error:
            if error.status in _POD_GONE:
                return True
            key = ("write", write.node is None, error.status)
            context.warn_once(key, "cannot write to the pod %r: %r", state.pod.full_name, str(error))
            if not error.definite or error.status in (401, 429):
                return False
            if target is not None:
                target.nomination_refused = True
        if target is not None:
            target.since = context.clock()
        return True
