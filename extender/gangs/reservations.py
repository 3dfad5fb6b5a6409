"""The room that a planned gang holds: taking it, keeping it, and giving it up."""

from extender.cache.cache import Cache
from extender.gangs.gang import Gang, GangState, Standing
from extender.gangs.planner import GangPlan
from extender.model.background import doubled
from extender.model.rule_config import seconds
from extender.pods.phases import Planned, Steered
from extender.pods.tracker import PodTracker

_MAX_PAUSE_SECONDS = 60.0
_MAX_FORGIVE_SECONDS = 10.0


class Reservations:
    def __init__(self, cache: Cache, pods: PodTracker) -> None:
        self._cache, self._pods, self._clock = cache, pods, pods.clock

    def assign(self, gang: Gang, found: GangPlan) -> None:
        """Replaces the gang's plan with one that was made just now."""
        if found and not gang.planned:
            gang.progress_at = self._clock()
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
            if state.phase != (planned := Planned(node, gang.committed)):
                self._pods.plan(state, planned, "its gang fits")
        self._vacate_the_rest(gang)

    def commit(self, gang: Gang) -> None:
        """A member has been given its node."""
        gang.progress_at, gang.backoff = self._clock(), 0.0
        for state in () if gang.committed else gang.planned:
            if state.planned is not None:
                self._pods.plan(state, Planned(state.planned.node, firm=True), "its gang has begun")
        gang.committed = True

    def leave_to_scheduler(self, gang: Gang) -> None:
        """For assist mode, where the scheduler chooses: the members go on as ordinary steered pods."""
        gang.released_until = self._clock() + self._timeout(gang)
        for state in gang.planned:
            if isinstance(state.phase, Planned):
                self._pods.move(state, Steered(state.phase.node), "the scheduler chooses for its gang")
        self.drop(gang)

    def drop(self, gang: Gang) -> None:
        planned, gang.planned, gang.committed = gang.planned, {}, False
        for state in planned:
            self._pods.plan(state, None, "its gang's plan is dropped")

    def pause(self, gang: Gang, duration: float, reason: str) -> None:
        gang.paused_until = gang.plan_again_at = self._clock() + duration
        gang.standing, gang.planned_for = Standing(GangState.NO_ROOM, reason), ()
        self.assign(gang, {})

    def forgive_later(self, gang: Gang) -> None:
        """The nodes that the scheduler has refused get another try."""
        if gang.forgive_at is None:
            gang.backoff = doubled(gang.backoff, _MAX_FORGIVE_SECONDS)
            gang.forgive_at = self._clock() + gang.backoff

    def run_timers(self, gang: Gang) -> None:
        now = self._clock()
        if gang.released_until and now >= gang.released_until:
            gang.released_until, gang.changed = 0.0, True
        if gang.forgive_at is not None and now >= gang.forgive_at:
            gang.forgive_at, gang.changed = None, True
            for state in gang.pending:
                state.attempts.excluded = frozenset()
        if gang.standing.state is GangState.RESERVED and not gang.released_until:
            # An assumption can lapse, and one that has no place in the plan behind it leaves a gap.
            holding = sum(bool(each.planned or each.is_placed) for each in gang.pending)
            gang.changed |= len(gang.bound) + len(gang.succeeded) + holding < (gang.minimum or 0)
        if not gang.changed:
            # A nomination can show up in the watch long after it was given up.
            self._vacate_the_rest(gang)
        if now - gang.progress_at > self._timeout(gang) and not all(each.is_placed for each in gang.planned):
            gang.backoff = doubled(gang.backoff, _MAX_PAUSE_SECONDS)
            self.pause(gang, gang.backoff, "the scheduler did not take its reserved room in time")

    def _vacate_the_rest(self, gang: Gang) -> None:
        if gang.standing.state is not GangState.RUNNING and not gang.released_until:
            for state in gang.pending:
                self._pods.vacate(state)

    def _timeout(self, gang: Gang) -> float:
        return (gang.group.timeout_seconds if gang.group else 0) or seconds(self._cache.config.gangs.timeout)
