"""The timers of gangs and checks, and what operators ask about them."""

import asyncio
import time
from collections import deque

from extender.checks.policy import described
from extender.model.gangs import gang_of
from extender.model.pod import Pod
from extender.scheduling.admission.checks import Checks
from extender.scheduling.admission.gang import Gang, Standing
from extender.scheduling.admission.gate import Gate, of_gang
from extender.scheduling.admission.look_back import LookBack
from extender.scheduling.admission.quorum import RUNNING, missing_group, quorum_of
from extender.scheduling.admission.rehearsal import Rehearsals
from extender.scheduling.admission.reports import GangSummary
from extender.scheduling.admission.seating import Seating, turn
from extender.scheduling.admission.seats import Seats
from extender.scheduling.context import Context
from extender.scheduling.pending import Pending, Search
from extender.scheduling.steering import Steering
from extender.scheduling.writer import Writer

# No new plan is begun after this long, so that the verbs are served in between.
_ROUND_SECONDS = 0.02
# A reason changes with each member that arrives, and each rewording costs an attempt for every member.
_REWORD_SECONDS = 1.0
# So the reason of a large gang must stand for longer.
_REWORDED_PER_SECOND = 50


class Admission:
    def __init__(self, context: Context, steering: Steering, writer: Writer) -> None:
        self.checks = Checks(context)
        self._context = context
        self._pods = context.pods
        self._roster = context.pods.roster
        self._steering = steering
        self._writer = writer
        self._seats = Seats(context, steering)
        self.seating = Seating(context, self._seats)
        self.gate = Gate(context, steering, self.seating, self._seats)
        self._rehearsals = Rehearsals(context)
        self._look_back = LookBack(context)
        self._turns = deque[Gang]()
        self._outdated: dict[Pending, tuple[str, float]] = {}

    def note_new_leader(self) -> None:
        for gang in self._roster.unfinished:
            self._seats.stand_down(gang)

    def resume(self) -> None:
        """On becoming synced or leader, and before any call can take the room of a partly placed gang."""
        context = self._context
        if not (context.synced and self._pods.leading and context.settings.live):
            return
        for gang in self._roster.unfinished:
            gang.progress_at = context.clock()
        started = [gang for gang in self._roster.unfinished if gang.bound and not gang.running]
        for gang in sorted(started, key=turn):
            if gang.changed:
                self.seating.advance(gang)

    def run_round(self) -> bool:
        """Returns whether it stopped with work left."""
        if not self._context.synced or not self._pods.leading:
            return False
        for gang in self._roster.unfinished:
            self._seats.run_timers(gang)
        if not self._turns:
            self._turns.extend(sorted(filter(self._is_due, self._roster.unfinished), key=turn))
        deadline = time.perf_counter() + _ROUND_SECONDS
        while self._turns and time.perf_counter() < deadline:
            gang = self._turns.popleft()
            if gang in self._roster.unfinished and self._is_due(gang):
                self.seating.advance(gang)
        for state in self._roster.unchecked:
            self._steering.vacate(state)
        self._look_back.run_round()
        self.checks.run_round()
        for state in self._pods.waiting.values():
            if state.search is not None and state.search.would_preempt_on:
                self._let_preempt(state, state.search)
        self._reword()
        return bool(self._turns)

    async def list_gangs(self) -> list[GangSummary]:
        self._context.require_sync()
        await self.count_succeeded()
        summaries = []
        for key in sorted(self._roster.gangs, key=lambda key: (key.namespace, key.name)):
            if (gang := self._roster.gangs.get(key)) is not None:
                summaries.append(self._summary(gang))
                await asyncio.sleep(0)
        return summaries

    async def count_succeeded(self) -> None:
        """For a snapshot, where the timers that otherwise do this may never run."""
        if not self._context.settings.live:
            await self._look_back.look_now()

    def _summary(self, gang: Gang) -> GangSummary:
        return GangSummary(
            gang.key.namespace,
            gang.key.name,
            gang.key.convention.name,
            gang.queue_name,
            *self.standing_of(gang),
            minimum=gang.minimum or 0,
            bound=len(gang.bound),
            succeeded=len(gang.succeeded),
            pending_pods=sorted(state.pod.metadata.name for state in gang.pending),
        )

    def standing_of(self, gang: Gang) -> Standing:
        """Without reserving anything."""
        if gang.running and not gang.pending:
            return RUNNING
        if gang.changed or not gang.pending:
            quorum = quorum_of(gang)
            if isinstance(quorum, Standing):
                return quorum
            if not gang.seated:
                return self._rehearsals.outcome(gang, quorum)
        return gang.standing

    def why_waiting(self, pod: Pod) -> list[str]:
        checks = self._roster.policy.open_checks(pod, self._roster.queue_of(pod))
        reasons = [described((check,)) for check in checks]
        key = gang_of(pod)
        if key is None:
            return reasons
        gang, state = self._roster.gangs.get(key), self._pods.pending.get(pod.uid)
        if gang is None:
            needs_group = not key.convention.sizes and self._roster.group_of(key) is None
            reason = (
                missing_group(key) if needs_group else "it is placed only together with its other members"
            )
        elif state in gang.pending and gang.pending[state].problem:
            reason = gang.pending[state].problem
        else:
            reason = self.standing_of(gang).reason
        return reasons if reason in ("", described(checks)) else [*reasons, of_gang(key, reason)]

    def _is_due(self, gang: Gang) -> bool:
        # With a snapshot no scheduler will come for the room, so only a call takes it.
        unasked = not self._context.settings.live and not gang.seated
        return not unasked and self.seating.is_due(gang)

    def _let_preempt(self, state: Pending, search: Search) -> None:
        if not self.gate.reason(state):
            node, search.would_preempt_on = search.would_preempt_on, ""
            if not (state.seat or state.assumption or state.target or state.nominated):
                self._steering.jolt(state, node)

    def _reword(self) -> None:
        """Has the scheduler try again the pods whose message no longer says what they wait for."""
        now, outdated = self._context.clock(), {}
        for state in self._pods.waiting.values():
            if not state.told or state.target or state.assumption:
                continue
            reason = self.gate.reason(state)
            if reason == state.told:
                continue
            before, since = self._outdated.get(state, (None, now))
            gang = self._roster.gang_of(state.pod.uid)
            delay = max(_REWORD_SECONDS, len(gang.pending) / _REWORDED_PER_SECOND if gang else 0)
            if before != reason or now - since < delay:
                outdated[state] = reason, since if before == reason else now
            else:
                state.told = reason
                self._writer.wake(state)
        self._outdated = outdated
