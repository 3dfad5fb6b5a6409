"""Writes nominations and wake annotations: per pod one at a time, and only the latest wish."""

import asyncio
import secrets

from extender.scheduling.context import Context
from extender.scheduling.pending import Pending, Write
from extender.scheduling.ports import ApiError

_MAX_IN_FLIGHT = 32
_FIRST_RETRY_SECONDS = 0.2
_MAX_RETRY_SECONDS = 10.0
# The pod is gone, or another of its name has replaced it.
_POD_GONE = (404, 409, 422)


class Writer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._slots = asyncio.Semaphore(_MAX_IN_FLIGHT)

    def nominate(self, state: Pending, node: str) -> None:
        self._request(state, Write(node))

    def wake(self, state: Pending) -> None:
        self._request(state, Write(None))

    def _request(self, state: Pending, write: Write) -> None:
        state.write = write
        if not state.writing:
            state.writing = self._context.tasks.start(self._drain(state)) is not None

    async def _drain(self, state: Pending) -> None:
        delay = _FIRST_RETRY_SECONDS
        try:
            while state.write is not None:
                async with self._slots:
                    write = state.write
                    if write is None:
                        break
                    done = await self._send(state, write)
                if not done:
                    await asyncio.sleep(delay)
                    delay = min(2 * delay, _MAX_RETRY_SECONDS)
                elif state.write is write:
                    state.write = None
        finally:
            state.writing = False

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
