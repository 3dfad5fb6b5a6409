"""Sends a batch's binds, as fast as the API server and the scheduler's rate limit allow."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from extender.model.api_server import ApiError, ClusterApi, Event
from extender.model.background import RateLimit, Tasks, WarnOnce
from extender.model.pod import Pod
from extender.model.pod_spec import Condition
from extender.model.profile import SchedulerSetup
from extender.pods.pending import PendingPod
from extender.pods.tracker import PodTracker
from extender.scheduling.answers import Totals
from extender.scheduling.binding import Binder
from extender.scheduling.events import Events

MAX_IN_FLIGHT = 64
# Binds go out in groups, so that the work for them stays in the CPU's caches.
_FEWEST_SLOTS = 32
# How long the last binds, and the watch that shows them, may hold the scheduler's call.
_FINISH_SECONDS = 2.0
# The scheduler gets the same events a moment after us, and must not take up a pod that is already bound.
_PAUSE_SECONDS, _PAUSE_PER_BIND_SECONDS, _LONGEST_PAUSE_SECONDS = 0.003, 0.0005, 0.03
_BUSY_SECONDS = 1.0
_FORBIDDEN_SECONDS = 60.0


class Sender:
    def __init__(
        self,
        api: ClusterApi,
        pods: PodTracker,
        binder: Binder,
        events: Events,
        tasks: Tasks,
        totals: Totals,
        scheduler: SchedulerSetup | None,
    ) -> None:
        self._api, self._pods, self._binder, self._events = api, pods, binder, events
        self._tasks, self._totals, self._batches = tasks, totals, scheduler is not None
        self._limit = RateLimit(scheduler.qps, scheduler.burst) if scheduler else RateLimit(-1, 0)
        self.sent = 0
        """In this call."""
        self._in_flight = 0
        self._writes: set[asyncio.Task[None]] = set()
        self._to_mend: dict[str, Pod] = {}
        """Seen while we did not lead, as in the first list."""
        self._unwatched: set[str] = set()
        self._progress = asyncio.Event()
        self._paused = "", float("-inf")
        self._warn_once = WarnOnce()

    @property
    def why_not(self) -> str:
        """Why no bind is sent for now. Empty if they are."""
        reason, until = self._paused
        return reason if self._pods.clock() < until else ""

    @property
    def free_slots(self) -> int:
        return min(MAX_IN_FLIGHT - self._in_flight, self._limit.available())

    async def wait_for_slots(self, deadline: float) -> bool:
        """Lets other tasks run in any case. Returns False if none is free by the deadline."""
        await asyncio.sleep(min(self._limit.seconds_to_wait(), max(0, deadline - time.monotonic())))
        if self._in_flight >= MAX_IN_FLIGHT:
            await self._wait_until(lambda: self._in_flight <= MAX_IN_FLIGHT - _FEWEST_SLOTS, deadline)
        return self.free_slots > 0

    def send(self, state: PendingPod, judged: Pod, node: str) -> None:
        """For a pod that has just entered the Binding phase."""
        self._limit.take()
        self._in_flight, self.sent = self._in_flight + 1, self.sent + 1
        self._unwatched.add(judged.uid)
        self._events.hold()
        if write := self._tasks.start(self._bind(state, judged, node)):
            self._writes.add(write)
            write.add_done_callback(self._writes.discard)

    def abandon(self) -> None:
        """Our scheduler is gone, and another may be placing pods. No bind may wait or be retried."""
        self._unwatched.clear()
        self._progress.set()
        for write in self._writes:
            # After its first step, or it would not clean up.
            write.get_loop().call_soon(write.cancel)

    def note_leading(self) -> None:
        if not self._pods.leading:
            self.abandon()
        for pod in list(self._to_mend.values()):
            self.note_watched(pod)

    async def wait_for_answers(self, deadline: float) -> None:
        await self._wait_until(lambda: not self._in_flight, deadline)

    async def finish(self) -> bool:
        """Waits until the scheduler has surely seen the binds. Returns whether there were any."""
        sent, self.sent = self.sent, 0
        if sent:
            await self._wait_until(lambda: not self._unwatched, time.monotonic() + _FINISH_SECONDS)
            self._unwatched.clear()
            await asyncio.sleep(min(_LONGEST_PAUSE_SECONDS, _PAUSE_SECONDS + sent * _PAUSE_PER_BIND_SECONDS))
            self._events.hold()
        return sent > 0

    def note_watched(self, pod: Pod) -> None:
        """For each version of a bound pod that the watch shows."""
        self.note_gone(pod.uid)
        scheduled = pod.status.condition("PodScheduled") if self._batches else None
        if scheduled is not None and scheduled.status == "False":
            if self._pods.is_ours(pod):
                self._tasks.start(self._mend(pod))
            elif not self._pods.leading:
                self._to_mend[pod.uid] = pod

    def note_gone(self, uid: str) -> None:
        self._to_mend.pop(uid, None)
        if uid in self._unwatched:
            self._unwatched.remove(uid)
            if not self._unwatched:
                self._progress.set()

    async def _wait_until(self, done: Callable[[], bool], deadline: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(deadline - time.monotonic()):
                while not done():
                    self._progress.clear()
                    await self._progress.wait()

    async def _bind(self, state: PendingPod, judged: Pod, node: str) -> None:
        try:
            await self._binder.write(state, judged)
        except ApiError as error:
            self.note_gone(judged.uid)
            self._note_failure(state, error)
        else:
            self._totals.batch_bound += 1
            note = f"Successfully assigned {judged.full_name} to {node}"
            self._events.add(
                Event.about(judged.metadata, judged.spec.scheduler_name, "Scheduled", "Binding", note)
            )
        finally:
            self._in_flight -= 1
            if self._in_flight <= MAX_IN_FLIGHT - _FEWEST_SLOTS:
                self._progress.set()

    def _note_failure(self, state: PendingPod, error: ApiError) -> None:
        if error.status == 403 and 'cannot create resource "pods/binding"' in str(error):
            self._paused = "no_right_to_bind", self._pods.clock() + _FORBIDDEN_SECONDS
            self._warn_once(
                "forbidden", "eqclass may not bind, so it answers one pod at a time: %r", str(error)
            )
        elif not error.definite or error.status in (401, 429):
            self._paused = "api_server_busy", self._pods.clock() + _BUSY_SECONDS
        elif error.status not in (404, 409) and self._pods.is_current(state):
            # The scheduler will meet the same refusal, and show it on the pod.
            state.failed_binds += 1

    async def _mend(self, pod: Pod) -> None:
        """The scheduler marks a pod as not scheduled if it took it up before it saw our bind."""
        for pause in (1, 2, 4, 8, 16):
            try:
                return await self._api.set_conditions(pod.metadata, [Condition("PodScheduled", "True")])
            except ApiError as error:
                # After a conflict the watch brings the newer version.
                if error.status in (404, 409, 422):
                    return None
                self._warn_once(error.status, "cannot mend the pod %r: %r", pod.full_name, str(error))
            await asyncio.sleep(pause)
        return None
