"""When gangs are planned, in which order, and for how long they hold their room."""

import time
from collections.abc import Iterable

import numpy as np

from extender.cache.identity import ClassKey
from extender.cache.rule_verdicts import RuleVerdicts, Unanswered
from extender.model.rule_config import seconds
from extender.scheduling.admission.gang import Gang, GangState, Standing
from extender.scheduling.admission.planner import Permission, Plan, Role, plan, roles_of
from extender.scheduling.admission.quorum import Quorum, quorum_of
from extender.scheduling.context import Context
from extender.scheduling.inquiry import Inquiry, RuleFailed
from extender.scheduling.pending import Pending, Seat
from extender.scheduling.steering import Steering, doubled

# Planning one gang again and again takes at most a tenth of the time.
_PAUSE_PER_PLANNING_SECOND = 10
_MAX_BACKOFF_SECONDS = 60.0
_MAX_NUDGE_SECONDS = 10.0
_ASK_AGAIN_SECONDS = 1.0
_RESERVED = Standing(GangState.RESERVED)

_Inquiries = dict[object, Inquiry]


class _Asking(Exception):
    def __init__(self, inquiry: Inquiry, key: ClassKey) -> None:
        self.inquiry = inquiry
        self.key = key


class Seating:
    def __init__(self, context: Context, steering: Steering) -> None:
        self._context = context
        self._pods = context.pods
        self._roster = context.pods.roster
        self._steering = steering

    def is_due(self, gang: Gang) -> bool:
        """Whether a plan might now come out differently."""
        now = self._context.clock()
        if gang.changed:
            return True
        if gang.standing.state not in (GangState.NO_ROOM, GangState.RESERVED) or now < gang.plan_again_at:
            return False
        # Nothing but the loss of a node takes the room of a committed gang.
        compared = 1 if gang.committed else None
        return gang.planned_for[:compared] != self._cluster_state()[:compared] or not gang.planned_for

    def advance(self, gang: Gang) -> None:
        """If a rule has to be asked first, the gang stays as it is until the answer is in."""
        try:
            self._advance(gang, {})
        except _Asking:
            if not gang.asking:
                gang.asking = self._context.tasks.start(self.advance_asking(gang)) is not None

    async def advance_asking(self, gang: Gang) -> None:
        inquiries: _Inquiries = {}
        try:
            while self._context.synced:
                try:
                    return self._advance(gang, inquiries)
                except _Asking as asking:
                    inquiry, key = asking.inquiry, asking.key
                await inquiry.decide(lambda: self._on_all_nodes(inquiry.rules(key)))  # noqa: B023
        except RuleFailed as error:
            gang.changed = False
            if not gang.committed:
                self._pause(gang, _ASK_AGAIN_SECONDS, str(error))
        finally:
            gang.asking = False

    def rehearse(self, gang: Gang, quorum: Quorum) -> Standing:
        """How a plan for a gang that holds nothing would come out. Rules that have not been asked pass."""
        context, ledger = self._context, self._context.ledger
        ledger.view_as(gang.priority)
        with ledger.unnoticed():
            self._drop_holds(quorum.candidates)
            roles = roles_of(context, quorum.candidates, self._rules_so_far)
            found = plan(context, quorum, roles, heed_scheduler=True)
            for state in quorum.candidates:
                self._pods.settle(state)
        return Standing(GangState.NO_ROOM, found) if isinstance(found, str) else Standing(GangState.FITS)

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
        seated, gang.seated, gang.committed = gang.seated, [], False
        for state in seated:
            state.seat = None
            if self._pods.is_current(state):
                self._pods.search_of(state).refused = True
                self._pods.settle(state)

    def stand_down(self, gang: Gang) -> None:
        """Another replica leads."""
        for state in gang.seated:
            state.seat = None
        gang.seated, gang.committed, gang.changed = [], False, True

    def nudge(self, state: Pending, seat: Seat) -> None:
        """Nominate the member, unless that is under way or the scheduler has just refused it there."""
        now = self._context.clock()
        if state.target is None and state.assumption is None and now >= seat.nudge_at:
            seat.nudge_at, seat.backoff = now + seat.backoff, doubled(seat.backoff, _MAX_NUDGE_SECONDS)
            self._steering.steer(state, seat.node)

    def run_timers(self, gang: Gang) -> None:
        now = self._context.clock()
        if gang.released_until and now >= gang.released_until:
            gang.released_until, gang.changed = 0.0, True
        if gang.forgive_at is not None and now >= gang.forgive_at:
            gang.forgive_at, gang.changed = None, True
            for state in gang.pending:
                if state.search is not None:
                    state.search.excluded.clear()
        if gang.standing is _RESERVED and not gang.released_until:
            # An assumption can lapse, and one that has no seat behind it leaves a gap.
            holding = sum(bool(each.seat or each.assumption) for each in gang.pending)
            gang.changed |= len(gang.bound) + len(gang.succeeded) + holding < (gang.minimum or 0)
        unplaced = [(each, each.seat) for each in gang.seated if each.seat and each.assumption is None]
        if unplaced and now - gang.progress_at > self._timeout(gang):
            gang.backoff = doubled(gang.backoff, _MAX_BACKOFF_SECONDS)
            self._pause(gang, gang.backoff, "the scheduler did not take its reserved room in time")
            return
        for state, seat in unplaced:
            if self._steering.has_stalled(state):
                self._steering.drop_target(state)
            self.nudge(state, seat)

    def _advance(self, gang: Gang, inquiries: _Inquiries) -> None:
        was_seated = bool(gang.seated)
        found = self._plan(gang, inquiries)
        if found and not was_seated and (rivals := self._rivals(gang)):
            # They go first, so they must see the cluster without this plan.
            with self._context.ledger.unnoticed():
                self._drop_holds(found)
            for rival in rivals:
                try:
                    self._conclude(rival, self._plan(rival, inquiries))
                except _Asking:
                    self.advance(rival)
            found = self._plan(gang, inquiries)
        self._conclude(gang, found)

    def _rivals(self, gang: Gang) -> list[Gang]:
        """Those ahead of it that have not been tried on the cluster as it is."""
        rank, now = turn(gang), self._context.clock()
        waiting = (
            each
            for each in self._roster.unfinished
            if each.changed or (each.standing.state is GangState.NO_ROOM and now >= each.paused_until)
        )
        stale = (each for each in waiting if each.changed or each.planned_for != gang.planned_for)
        return sorted((each for each in stale if each is not gang and turn(each) < rank), key=turn)

    def _plan(self, gang: Gang, inquiries: _Inquiries) -> Plan | None:
        """Sets the gang's standing. The ledger holds the room of the plan returned. None changes no seat."""
        context, started = self._context, time.perf_counter()
        quorum = quorum_of(gang)
        if isinstance(quorum, Standing):
            self._roster.version += quorum.state is GangState.RUNNING
            gang.standing, gang.changed, gang.released_until = quorum, False, 0.0
            return {}
        if context.clock() < max(gang.paused_until, gang.released_until) or not self._pods.leading:
            gang.changed, gang.planned_for = False, ()
            if not gang.released_until and gang.standing.state is not GangState.NO_ROOM:
                gang.standing = Standing(GangState.NO_ROOM, "its next plan is not due yet")
            return None
        context.ledger.view_as(gang.priority)
        roles = roles_of(context, quorum.candidates, lambda state, key: self._ask(state, key, inquiries))
        gang.changed, gang.planned_for = False, self._cluster_state()
        with context.ledger.unnoticed():
            found = self._search(gang, quorum, roles)
        gang.plan_again_at = context.clock() + _PAUSE_PER_PLANNING_SECOND * (time.perf_counter() - started)
        gang.standing = Standing(GangState.NO_ROOM, found) if isinstance(found, str) else _RESERVED
        return {} if isinstance(found, str) else found

    def _search(self, gang: Gang, quorum: Quorum, roles: list[Role]) -> Plan | str:
        context = self._context
        self._drop_holds(quorum.candidates)
        found = plan(context, quorum, roles, heed_scheduler=True)
        if isinstance(found, str) and any(each.search and each.search.excluded for each in quorum.candidates):
            # The scheduler may only have lagged. A gang that is partly placed must not lose its room to that.
            if gang.committed:
                found = plan(context, quorum, roles, heed_scheduler=False)
            if gang.forgive_at is None:
                gang.backoff = doubled(gang.backoff, _MAX_NUDGE_SECONDS)
                gang.forgive_at = context.clock() + gang.backoff
        return found

    def _conclude(self, gang: Gang, found: Plan | None) -> None:
        if found is not None:
            self._seat(gang, found)
        if found:
            gang.planned_for = self._cluster_state()

    def _seat(self, gang: Gang, found: Plan) -> None:
        if found and not gang.seated:
            gang.progress_at = self._context.clock()
        reserved = gang.standing.state is GangState.RESERVED
        placed = [each for each in gang.pending if each.assumption is not None] if reserved else []
        gang.committed = reserved and bool(gang.committed or gang.bound or placed)
        before, gang.seated = gang.seated, [*found, *(each for each in placed if each.seat)]
        moved = False
        for state in before:
            if state.seat is not None and state not in found and not (reserved and state.assumption):
                state.seat, moved = None, True
                self._steering.drop_target(state)
                self._pods.settle(state)
        for state, node in found.items():
            if state.seat is None or state.seat.node != node:
                state.seat, moved = Seat(node), True
                self._steering.drop_target(state)
            state.seat.firm = gang.committed
            if gang.committed:
                self._pods.settle(state)
            self.nudge(state, state.seat)
        if gang.standing.state is not GangState.RUNNING:
            for state in gang.pending:
                moved |= state.seat is None and self._steering.vacate(state)
        self._context.ledger.version += moved

    def _pause(self, gang: Gang, duration: float, reason: str) -> None:
        gang.paused_until = gang.plan_again_at = self._context.clock() + duration
        gang.standing, gang.planned_for = Standing(GangState.NO_ROOM, reason), ()
        self._seat(gang, {})

    def _drop_holds(self, members: Iterable[Pending]) -> None:
        for state in members:
            self._context.ledger.release(state.pod.uid)

    def _ask(self, state: Pending, key: ClassKey, inquiries: _Inquiries) -> Permission:
        if not key.rules:
            return self._context.nodes.alive, []
        if key.rules not in inquiries:
            bypass = self._context.opt_outs.check(state.pod.metadata)
            inquiries[key.rules] = Inquiry(self._context, state.pod, bypass=bypass)
        try:
            return self._on_all_nodes(inquiries[key.rules].rules(key))
        except Unanswered:
            raise _Asking(inquiries[key.rules], key) from None

    def _rules_so_far(self, _: Pending, key: ClassKey) -> Permission:
        return self._on_all_nodes(self._context.book.so_far(key))

    def _on_all_nodes(self, rules: RuleVerdicts) -> Permission:
        permitted = self._context.nodes.alive.copy()
        refusals = list(rules.refusals(np.flatnonzero(permitted)))
        for _, rows in refusals:
            permitted[rows] = False
        return permitted, [(reason, len(rows)) for reason, rows in refusals]

    def _cluster_state(self) -> tuple[int, ...]:
        """Unlike `Cluster.version`, it stays as it is over a plan that is undone."""
        context = self._context
        cluster, nodes = context.cluster, context.nodes
        return (
            nodes.shape_changes.position,
            nodes.view_stamps.version,
            cluster.ledger.version,
            cluster.namespaces.version + cluster.storage.version,
            context.classes.generation,
            # A rule's answers also end with time.
            int(context.clock()) if context.book.rules else 0,
        )

    def _timeout(self, gang: Gang) -> float:
        own = gang.group.timeout_seconds if gang.group else 0
        return own or seconds(self._context.settings.config.gangs.timeout)


def turn(gang: Gang) -> tuple[bool, int, str, int]:
    """Lower goes first. One that is partly placed already holds room, which it gives up only by finishing."""
    return not (gang.bound or gang.committed), -gang.priority, gang.created, gang.arrival
