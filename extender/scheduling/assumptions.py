"""Room held for a pod from our answer until the watch shows it bound."""

import asyncio
from contextlib import suppress

from extender.model.api_server import ApiError
from extender.model.errors import Unavailable
from extender.model.pod import Pod
from extender.scheduling.context import Context
from extender.scheduling.pending import Assumption, Bind, Pending

MAX_UNCONFIRMED = 10_000
# Under the scheduler's default httpTimeout of 5 s, so that it gets our error and not its own.
WAIT_SECONDS = 3.0
PATIENCE_SECONDS = 30.0
# The scheduler waits up to ten minutes for volumes before it binds.
CLAIM_PATIENCE_SECONDS = 660.0
# Also how long a bind with no answer gets to land before the pod is read.
RECHECK_SECONDS = 5.0
_MAX_READS = 16


class Assumptions:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._pods = context.pods
        self._room = asyncio.Event()
        self._reads = asyncio.Semaphore(_MAX_READS)
        self._last_confirmed_at = self._newest_confirmed = float("-inf")

    def make(self, state: Pending, pod: Pod, node: str) -> Assumption:
        now = self._context.clock()
        patience = CLAIM_PATIENCE_SECONDS if pod.uses_disks_or_devices else PATIENCE_SECONDS
        state.assumption = Assumption(node, pod, now, now + patience)
        return state.assumption

    def release(self, state: Pending) -> None:
        state.assumption = None
        self._pods.settle(state)

    def note_bound(self, uid: str) -> None:
        state = self._pods.assumed.get(uid)
        if state is not None and state.assumption is not None:
            self._last_confirmed_at = self._context.clock()
            self._newest_confirmed = max(self._newest_confirmed, state.assumption.made_at)
            self._room.set()

    def is_full(self, uid: str) -> bool:
        assumed = self._pods.assumed
        return len(assumed) >= MAX_UNCONFIRMED and uid not in assumed and self._context.settings.live

    async def wait_for_room(self, uid: str) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                while self.is_full(uid):
                    self._room.clear()
                    await self._room.wait()
        if self.is_full(uid):
            raise Unavailable(f"{MAX_UNCONFIRMED} placed pods are still waiting to be bound")
        self._context.require_sync()

    async def rule_out_bind(self, uid: str) -> None:
        """Before a new call replaces an assumption: a bind that failed in the scheduler may be stored.

        If that was a crash of the API server, the watch that would say so is broken too.
        """
        state = self._pods.assumed.get(uid)
        if (
            not self._context.settings.live
            or state is None
            or state.assumption is None
            or state.bind_unsettled
        ):
            return
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await self.settle_by_reading(state, state.assumption)
        except (ApiError, TimeoutError) as error:
            cause = str(error) or "timed out"
            raise Unavailable(f"cannot tell whether the pod's last bind was stored: {cause}") from None
        self._context.require_sync()

    def check_overdue(self) -> None:
        now = self._context.clock()
        # While binds keep landing, an old assumption is only queued behind the scheduler's rate limit.
        queue_moving = now - self._last_confirmed_at < PATIENCE_SECONDS
        for state in self._pods.assumed.values():
            assumption = state.assumption
            if assumption is None or now < assumption.check_at or assumption.bind is Bind.IN_FLIGHT:
                continue
            overtaken = self._newest_confirmed - assumption.made_at > PATIENCE_SECONDS
            if assumption.bind is Bind.UNKNOWN or overtaken or not queue_moving:
                assumption.check_at = float("inf")
                self._context.tasks.start(self._check(state, assumption))

    async def settle_by_reading(self, state: Pending, assumption: Assumption) -> Pod | None:
        """Returns the pod if it still exists. Raises ApiError, and then keeps the room."""
        metadata, bind = state.pod.metadata, assumption.bind
        pod = await self._context.api.read_pod(metadata.namespace, metadata.name)
        if pod is not None and (pod.uid != metadata.uid or pod.is_finished):
            pod = None
        if self._pods.is_current(state) and state.assumption is assumption and assumption.bind is bind:
            if pod is not None and pod.spec.node_name:
                self._pods.bound(pod, pod.spec.node_name)
            else:
                if pod is not None:
                    self._pods.from_call(pod)
                self.release(state)
            self._room.set()
        return pod

    async def _check(self, state: Pending, assumption: Assumption) -> None:
        try:
            async with self._reads:
                if self._pods.is_current(state):
                    await self.settle_by_reading(state, assumption)
        except ApiError as error:
            message = "cannot read the pod %r, so it keeps its room: %r"
            self._context.warn_once(("read", error.status), message, state.pod.full_name, str(error))
        finally:
            assumption.check_at = self._context.clock() + RECHECK_SECONDS
