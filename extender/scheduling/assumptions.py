"""Room that is held for a pod from our answer until its bind is known to be stored, or to have failed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from extender.cluster.cluster import Cluster
from extender.model.api_server import ApiError, ClusterApi
from extender.model.background import Tasks, WarnOnce
from extender.model.errors import Unavailable
from extender.model.pod import Pod
from extender.pods.pending import PendingPod
from extender.pods.phases import Assumed, Binding, Bound, Passed, Phase
from extender.pods.tracker import PodTracker

MAX_UNCONFIRMED = 10_000
# Under the scheduler's default httpTimeout of 5 s, so that it gets our error and not its own.
WAIT_SECONDS = 3.0
PATIENCE_SECONDS = 30.0
# The scheduler waits up to ten minutes for volumes before it binds.
CLAIM_PATIENCE_SECONDS = 660.0
# Also how long a bind with no answer gets to land before the pod is read.
RECHECK_SECONDS = 5.0
_MAX_READS = 16
_FAILS_AGAIN = "the pod failed to be bound several times, and gives way for one attempt"


class Assumptions:
    def __init__(
        self, api: ClusterApi, cluster: Cluster, pods: PodTracker, tasks: Tasks, *, live: bool
    ) -> None:
        self._api, self._cluster, self._pods, self._tasks, self._live = api, cluster, pods, tasks, live
        self._read_at: dict[PendingPod, float] = {}
        """When each placed pod is read, if the watch has not settled it by then."""
        self._settled = asyncio.Event()
        self._reads = asyncio.Semaphore(_MAX_READS)
        self._warn_once = WarnOnce()
        self._last_confirmed_at = self._newest_confirmed = float("-inf")
        pods.listeners.append(self._follow)

    def assume(self, state: PendingPod, pod: Pod, node: str) -> None:
        self._pods.move(state, Assumed(node, pod, self._pods.clock()), "it is given to the scheduler")

    def leave_to_scheduler(self, state: PendingPod) -> None:
        self._pods.move(state, Passed(self._pods.clock() + _patience(state.pod)), "the scheduler chooses")

    def forget_last_answer(self, state: PendingPod) -> None:
        """At a new call, which shows that the last one led to no bind."""
        if isinstance(state.phase, (Assumed, Passed)):
            self._pods.release(state, "the scheduler asks again")

    async def wait_for_room(self, uid: str) -> None:
        if (
            len(self._read_at) >= MAX_UNCONFIRMED
            and self._live
            and self._pods.pending.get(uid) not in self._read_at
        ):
            if not await self._wait_until(lambda: len(self._read_at) < MAX_UNCONFIRMED):
                raise Unavailable(f"{MAX_UNCONFIRMED} placed pods are still waiting to be bound")
            self._cluster.require_sync()

    async def settle_earlier_bind(self, pod: Pod) -> None:
        """Before any verb judges a pod again: a bind that failed in the scheduler may have been stored.

        If that was a crash of the API server, the watch that would say so is broken too.
        """
        state = self._pods.pending.get(pod.uid)
        if state is None or not self._live:
            return
        if isinstance(state.phase, Binding):
            await self._wait_until(lambda: not (isinstance(state.phase, Binding) and state.phase.in_flight))
        elif isinstance(state.phase, Assumed):
            try:
                async with asyncio.timeout(WAIT_SECONDS):
                    await self.settle_by_reading(state)
            except (ApiError, TimeoutError) as error:
                cause = str(error) or "timed out"
                raise Unavailable(f"cannot tell whether the pod's last bind was stored: {cause}") from None
        self._cluster.require_sync()
        if state.failed_binds > 1 and _bind_error(pod):
            # The scheduler does not write the same error twice, so the watch would not show the next
            # failure and the room would stay held. This error takes that one's place.
            state.failed_binds = 1
            raise Unavailable(_FAILS_AGAIN)

    async def settle_by_reading(self, state: PendingPod) -> Pod | None:
        """Returns the pod if it still exists. Raises ApiError, and then keeps the room."""
        metadata, phase = state.pod.metadata, state.phase
        pod = await self._api.read_pod(metadata.namespace, metadata.name)
        if pod is not None and (pod.uid != metadata.uid or pod.is_finished):
            pod = None
        if state.phase is phase and state.is_placed:
            if pod is not None and pod.spec.node_name:
                self._pods.bound(pod, pod.spec.node_name)
                return pod
            if pod is not None and isinstance(phase, Assumed) and _bind_error(pod):
                state.failed_binds += 1
            self._pods.release(state, "a read shows that it is not bound")
            if pod is not None:
                self._pods.from_call(pod)
        return pod

    def check_overdue(self) -> None:
        pods, now = self._pods, self._pods.clock()
        for state in list(pods.in_phase[Passed]):
            if isinstance(state.phase, Passed) and now >= state.phase.until:
                pods.release(state, "no bind followed")
        # While binds keep landing, an old assumption is only queued behind the scheduler's rate limit.
        queue_moving = now - self._last_confirmed_at < PATIENCE_SECONDS
        for state, read_at in self._read_at.items():
            phase = state.phase
            queued = isinstance(phase, Assumed) and self._newest_confirmed - phase.made_at <= PATIENCE_SECONDS
            if now >= read_at and not (queued and queue_moving):
                self._read_soon(state)

    def _follow(self, state: PendingPod, before: Phase) -> None:
        phase = state.phase
        if phase is before:
            failed = _bind_error(state.pod) if isinstance(phase, Assumed) else ""
            if isinstance(phase, Assumed) and failed not in ("", _bind_error(phase.checked_as)):
                self._read_soon(state)
        elif isinstance(phase, Assumed):
            self._read_at[state] = phase.made_at + _patience(state.pod)
        elif isinstance(phase, Binding):
            self._read_at[state] = float("inf") if phase.in_flight else self._pods.clock() + RECHECK_SECONDS
            self._settled.set()
        elif self._read_at.pop(state, None) is not None:
            self._settled.set()
        if isinstance(before, Assumed) and isinstance(phase, (Binding, Bound)):
            self._last_confirmed_at = self._pods.clock()
            self._newest_confirmed = max(self._newest_confirmed, before.made_at)

    async def _wait_until(self, done: Callable[[], bool]) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                while not done():
                    self._settled.clear()
                    await self._settled.wait()
        return done()

    def _read_soon(self, state: PendingPod) -> None:
        if self._read_at[state] != float("inf"):
            self._read_at[state] = float("inf")
            self._tasks.start(self._read(state, state.phase))

    async def _read(self, state: PendingPod, phase: Phase) -> None:
        try:
            async with self._reads:
                if state.phase is phase:
                    await self.settle_by_reading(state)
        except ApiError as error:
            message = "cannot read the pod %r, so it keeps its room: %r"
            self._warn_once(error.status, message, state.pod.full_name, str(error))
        finally:
            if state.phase is phase:
                self._read_at[state] = self._pods.clock() + RECHECK_SECONDS


def _patience(pod: Pod) -> float:
    return CLAIM_PATIENCE_SECONDS if pod.uses_disks_or_devices else PATIENCE_SECONDS


def _bind_error(pod: Pod) -> str:
    """The scheduler's message, if it says that one of its Bind or PreBind plugins failed."""
    scheduled = pod.status.condition("PodScheduled")
    failed = (
        scheduled is not None and scheduled.reason == "SchedulerError" and "Bind plugin" in scheduled.message
    )
    return scheduled.message if scheduled is not None and failed else ""
