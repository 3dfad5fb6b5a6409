"""The room that a planned gang holds: taking it, keeping it, and giving it up."""

from collections.abc import Callable, Collection
from dataclasses import replace
from math import inf

from extender.cache.cache import Cache
from extender.gangs.gang import Gang, GangPlan, GangState, Standing, Start
from extender.gangs.quorum import PLACED_SINGLY
from extender.gangs.topology import keep_in_domains
from extender.model.background import doubled
from extender.model.rule_config import seconds
from extender.pods.pending import PendingPod
from extender.pods.phases import Collecting, Passed, Planned, Steered
from extender.pods.tracker import PodTracker

_MAX_PAUSE_SECONDS = 60.0
_MAX_FORGIVE_SECONDS = 10.0
# Time for what the members had claimed to be given up, and for other pods to take it.
_RELEASE_SECONDS = 5.0
# How long binds wait for a member that the scheduler has not taken. Its longest back-off is 10 s.
_ABSENCE_SECONDS = 15.0
# After this long without a batch that binds them, the members go through the scheduler.
_BATCH_PATIENCE_SECONDS = 2.0


class Reservations:
    def __init__(self, cache: Cache, pods: PodTracker) -> None:
        self.can_batch: Callable[[PendingPod], bool] = lambda _: False
        """Whether eqclass may bind the member without the scheduler."""
        self.on_failure: Callable[[GangPlan], None] = lambda _: None
        """Is told which members had come to be bound when their gang's start ends without them."""
        self._cache, self._pods, self._clock = cache, pods, pods.clock

    def assign(self, gang: Gang, found: GangPlan) -> None:
        """Replaces the gang's plan with one that was made just now."""
        reserved = gang.standing.state is GangState.RESERVED
        placed = [each for each in gang.pending if each.is_placed] if reserved else []
        gang.committed = reserved and bool(gang.committed or gang.bound or placed)
        before, gang.planned = (
            gang.planned,
            dict.fromkeys([*found, *(each for each in placed if each.planned)]),
        )
        for state in before:
            if state not in gang.planned:
                self._pods.plan(state, None, "its gang's plan no longer has it")
        for state, node in found.items():
            nominated = not self.can_batch(state) or bool(state.planned and state.planned.nominated)
            if state.phase != (planned := Planned(node, gang.committed, nominated)):
                self._pods.plan(state, planned, "its gang fits")
        if reserved:
            start = gang.start = gang.start or Start(self._clock())
            start.came = {
                each: node for each, node in start.came.items() if each.is_placed or found.get(each) == node
            }
            self.open_if_all_came(gang)
        else:
            self._end_start(gang)
        self._vacate_the_rest(gang)

    def commit(self, gang: Gang, members: Collection[PendingPod]) -> None:
        """These members are given their nodes."""
        start = gang.start
        if start is not None and not start.taken.issuperset(members):
            start.taken.update(members)
            start.progress_at = self._clock()
        for state in () if gang.committed else gang.planned:
            if state.planned is not None:
                self._pods.plan(state, replace(state.planned, firm=True), "its gang has begun")
        gang.committed = True

    def nominate(self, state: PendingPod) -> None:
        """Has the scheduler come for a member that was waiting for a batch."""
        if state.planned is not None and not state.planned.nominated:
            self._pods.plan(state, replace(state.planned, nominated=True), "it needs the scheduler")

    def open_if_all_came(self, gang: Gang) -> None:
        """Lets the binds go ahead once no member that they need depends on the scheduler any longer."""
        start = gang.start
        if start is not None:
            if self._ready(gang, start) >= gang.unbound_minimum:
                start.decided.set()
            else:
                start.decided.clear()

    def leave_to_scheduler(self, gang: Gang) -> None:
        """For assist mode, where the scheduler chooses: the members go on as ordinary steered pods."""
        keep_in_domains(self._cache.cluster, gang, placed_singly=True)
        for state in gang.planned:
            if isinstance(state.phase, Planned):
                self._pods.move(state, Steered(state.phase.node), "the scheduler chooses for its gang")
        self._drop_plan(gang)
        gang.released = True

    def drop(self, gang: Gang) -> None:
        self._drop_plan(gang)
        self.stop_waiting(gang)
        gang.end_start()

    def stop_waiting(self, gang: Gang) -> None:
        """Gives up the room that the gang is collecting, or preempting for."""
        gang.wait, gang.due_at = None, inf
        for state in gang.pending if self._pods.in_phase[Collecting] else ():
            self._pods.collect(state, None)

    def pause(self, gang: Gang, duration: float, reason: str) -> None:
        gang.paused_until = gang.plan_again_at = self._clock() + duration
        gang.standing, gang.planned_for = Standing(GangState.NO_ROOM, reason), ()
        self.assign(gang, {})
        self.stop_waiting(gang)

    def back_off(self, gang: Gang, reason: str) -> None:
        shortest = (
            _RELEASE_SECONDS if gang.start and gang.start.came and not gang.start.decided.is_set() else 0
        )
        gang.backoff = max(shortest, doubled(gang.backoff, _MAX_PAUSE_SECONDS))
        self.pause(gang, gang.backoff, reason)

    def forgive_later(self, gang: Gang) -> None:
        """The nodes that the scheduler has refused get another try."""
        if gang.forgive_at is None:
            gang.forgive_backoff = doubled(gang.forgive_backoff, _MAX_FORGIVE_SECONDS)
            gang.forgive_at = self._clock() + gang.forgive_backoff

    def run_timers(self, gang: Gang) -> None:
        now = self._clock()
        if now >= gang.due_at:
            gang.due_at, gang.changed = inf, True
        if gang.forgive_at is not None and now >= gang.forgive_at:
            gang.forgive_at, gang.changed = None, True
            for state in gang.pending:
                state.attempts.excluded = frozenset()
        if not gang.changed:
            # A nomination can show up in the watch long after it was given up.
            self._vacate_the_rest(gang)
        if gang.start is not None and not gang.running and (why := self._why_stalled(gang, gang.start)):
            self.back_off(gang, why)

    def call_for_batch(self, gang: Gang) -> None:
        """A batch runs only during a call. One member brings that about, and if no batch follows, all go."""
        start = gang.start
        if start is not None and start.decided.is_set():
            waiting = [each for each in gang.planned if isinstance(each.phase, Planned)]
            if self._clock() - start.progress_at <= _BATCH_PATIENCE_SECONDS:
                waiting = [] if any(each.nomination for each in waiting) else waiting[:1]
            for state in waiting:
                self.nominate(state)

    def timeout(self, gang: Gang) -> float:
        return (gang.group.timeout_seconds if gang.group else 0) or seconds(self._cache.config.gangs.timeout)

    def _why_stalled(self, gang: Gang, start: Start) -> str:
        idle, waiting = self._clock() - start.progress_at, start.came and not start.decided.is_set()
        if waiting and idle > min(_ABSENCE_SECONDS, self.timeout(gang)):
            # One that the scheduler has taken may only be waiting for its volume.
            preparing = (each for each in gang.pending if each.is_placed or isinstance(each.phase, Passed))
            ready = self._ready(gang, start) + len(start.came.keys() & start.away)
            coming = sum(each not in start.came and not self.can_batch(each) for each in preparing)
            if ready + coming < gang.unbound_minimum or idle > self.timeout(gang):
                return f"the scheduler got only {ready} of {gang.unbound_minimum} members ready to be bound"
        if idle > self.timeout(gang) and (gang.released or not all(each.is_placed for each in gang.planned)):
            return "the scheduler did not take its reserved room in time"
        return ""

    def _ready(self, gang: Gang, start: Start) -> int:
        return len(start.came.keys() - start.away) + sum(
            each not in start.came and self.can_batch(each) for each in gang.planned
        )

    def _end_start(self, gang: Gang) -> None:
        if gang.start is not None and not gang.start.decided.is_set():
            self.on_failure(gang.start.came)
        gang.end_start()

    def _drop_plan(self, gang: Gang) -> None:
        planned, gang.planned, gang.committed = gang.planned, {}, False
        for state in planned:
            self._pods.plan(state, None, "its gang's plan is dropped")

    def _vacate_the_rest(self, gang: Gang) -> None:
        if gang.standing.state not in PLACED_SINGLY and not gang.released:
            for state in gang.pending:
                self._pods.vacate(state)
