"""The room that a planned gang holds: taking it, nominating the members to it, and giving it up."""

from extender.model.rule_config import seconds
from extender.scheduling.admission.gang import Gang, GangState, Standing
from extender.scheduling.admission.planner import Plan
from extender.scheduling.context import Context
from extender.scheduling.pending import Pending, Seat
from extender.scheduling.steering import Steering, doubled

_MAX_PAUSE_SECONDS = 60.0
_MAX_NUDGE_SECONDS = 10.0


class Seats:
    def __init__(self, context: Context, steering: Steering) -> None:
        self._context = context
        self._pods = context.pods
        self._steering = steering

    def assign(self, gang: Gang, found: Plan) -> None:
        """The ledger must already hold the plan's room."""
        if found and not gang.seated:
            gang.progress_at = self._context.clock()
        reserved = gang.standing.state is GangState.RESERVED
        placed = [each for each in gang.pending if each.assumption is not None] if reserved else []
        gang.committed = reserved and bool(gang.committed or gang.bound or placed)
        before, gang.seated = gang.seated, dict.fromkeys([*found, *(each for each in placed if each.seat)])
        unseated = [state for state in before if state not in gang.seated]
        for state in unseated:
            self._steering.drop_target(state)
            self._unseat(state)
        moved = bool(unseated)
        for state, node in found.items():
            if state.seat is None or state.seat.node != node:
                state.seat, moved = Seat(node), True
                self._steering.drop_target(state)
            state.seat.firm = gang.committed
            if gang.committed:
                self._pods.settle(state)
            self.nudge(state, state.seat)
        moved |= self._vacate_the_rest(gang)
        self._context.ledger.version += moved

    def commit(self, gang: Gang) -> None:
        """A member has been given its node."""
        gang.progress_at, gang.backoff = self._context.clock(), 0.0
        if not gang.committed:
            gang.committed = True
            for state in gang.seated:
                if state.seat is not None:
                    state.seat.firm = True
                    self._pods.settle(state)

    def release(self, gang: Gang) -> None:
        """For assist mode, where the scheduler chooses: the members go on as ordinary steered pods."""
        gang.released_until = self._context.clock() + self._timeout(gang)
        self._unseat_all(gang)

    def stand_down(self, gang: Gang) -> None:
        """The leader has changed."""
        self._unseat_all(gang)
        gang.changed = True

    def pause(self, gang: Gang, duration: float, reason: str) -> None:
        gang.paused_until = gang.plan_again_at = self._context.clock() + duration
        gang.standing, gang.planned_for = Standing(GangState.NO_ROOM, reason), ()
        self.assign(gang, {})

    def nudge(self, state: Pending, seat: Seat) -> None:
        """Nominate the member, unless that is under way or the scheduler has just refused it there."""
        now = self._context.clock()
        if state.target is None and state.assumption is None and now >= seat.nudge_at:
            seat.nudge_at, seat.backoff = now + seat.backoff, doubled(seat.backoff, _MAX_NUDGE_SECONDS)
            self._steering.steer(state, seat.node)

    def forgive_later(self, gang: Gang) -> None:
        """The nodes that the scheduler has refused get another try."""
        if gang.forgive_at is None:
            gang.backoff = doubled(gang.backoff, _MAX_NUDGE_SECONDS)
            gang.forgive_at = self._context.clock() + gang.backoff

    def run_timers(self, gang: Gang) -> None:
        now = self._context.clock()
        if gang.released_until and now >= gang.released_until:
            gang.released_until, gang.changed = 0.0, True
        if gang.forgive_at is not None and now >= gang.forgive_at:
            gang.forgive_at, gang.changed = None, True
            for state in gang.pending:
                if state.search is not None:
                    state.search.excluded.clear()
        if gang.standing.state is GangState.RESERVED and not gang.released_until:
            # An assumption can lapse, and one that has no seat behind it leaves a gap.
            holding = sum(bool(each.seat or each.assumption) for each in gang.pending)
            gang.changed |= len(gang.bound) + len(gang.succeeded) + holding < (gang.minimum or 0)
        if not gang.changed:
            # A nomination can show up in the watch long after it was given up.
            self._vacate_the_rest(gang)
        unplaced = [(each, each.seat) for each in gang.seated if each.seat and each.assumption is None]
        if unplaced and now - gang.progress_at > self._timeout(gang):
            gang.backoff = doubled(gang.backoff, _MAX_PAUSE_SECONDS)
            self.pause(gang, gang.backoff, "the scheduler did not take its reserved room in time")
            return
        for state, seat in unplaced:
            if self._steering.has_stalled(state):
                self._steering.drop_target(state)
            self.nudge(state, seat)

    def _vacate_the_rest(self, gang: Gang) -> bool:
        if gang.standing.state is GangState.RUNNING or gang.released_until:
            return False
        return sum(self._steering.vacate(state) for state in gang.pending if state.seat is None) > 0

    def _unseat_all(self, gang: Gang) -> None:
        seated, gang.seated, gang.committed = gang.seated, {}, False
        for state in seated:
            self._unseat(state)

    def _unseat(self, state: Pending) -> None:
        state.seat = None
        # If it may now be placed singly, nothing else would wake it.
        self._pods.search_of(state).refused = True
        self._pods.settle(state)

    def _timeout(self, gang: Gang) -> float:
        own = gang.group.timeout_seconds if gang.group else 0
        return own or seconds(self._context.settings.config.gangs.timeout)
