"""Brings the scheduler back to a pod: by nominating the node that is reserved for it, or by waking it."""

from collections.abc import Sequence

import numpy as np

from extender.cluster.arrays import Mask, Rows
from extender.cluster.cluster import Cluster
from extender.model.background import doubled
from extender.model.pod import Pod
from extender.pods.pending import Nomination, PendingPod
from extender.pods.phases import QUEUED, REFUSED, Collecting, Phase, Planned, Queued, Refused, Steered
from extender.pods.tracker import PodTracker
from extender.scheduling.answers import Totals
from extender.scheduling.writer import Writer

MAX_STRIKES = 3
_MAX_RENEWALS = 3
# One lap shows every node on a quiet cluster. On a busy one other pods move the window in between.
_LAPS = 3
# A woken pod is back within milliseconds, unless it is queued behind others.
IDLE_TIMEOUT_SECONDS = 5.0
BUSY_TIMEOUT_SECONDS = 300.0
_FAILING_WRITE_SECONDS = 10.0
# The scheduler usually clears or replaces a nomination itself, and our write must not erase its own.
CLEAR_DELAY_SECONDS = 1.0
_CLEAR_AGAIN_SECONDS = 10.0
_MAX_BACKOFF_SECONDS = 10.0
_MAX_EXHAUSTED_BACKOFF_SECONDS = 300.0
# How long victims may take to show up in our watch as terminating.
_PREEMPTION_LAG_SECONDS = 5.0


class Steering:
    """A pod that enters the Steered or Planned phase is nominated, and the nomination ends with the phase."""

    def __init__(self, cluster: Cluster, pods: PodTracker, writer: Writer, totals: Totals) -> None:
        self.last_call_at = pods.clock()
        self._cluster, self._pods, self._writer, self._totals = cluster, pods, writer, totals
        self._clock = pods.clock
        self._backing_off: dict[PendingPod, None] = {}
        self._preempting: dict[PendingPod, None] = {}
        self._clear_at: dict[PendingPod, float] = {}
        pods.listeners.append(self._follow)

    def begin_call(self, state: PendingPod, pod: Pod, offered: Sequence[str]) -> bool:
        """Returns whether the scheduler is trying the nominated node alone. A full pass follows a failure."""
        nominated = pod.status.nominated_node_name
        if state.nomination is not None:
            state.nomination.renewals = 0
        if not nominated:
            return False
        attempt = (nominated, pod.metadata.resource_version)
        # If only the nominated node passes the scheduler's filters, the full pass looks the same.
        trial = len(offered) == 1 and offered[0] == nominated and state.attempts.last_trial != attempt
        state.attempts.last_trial = attempt if trial else None
        if nominated not in offered:
            self.note_refused_at(state, nominated)
        return trial

    def begin_planned_call(self, state: PendingPod, pod: Pod, offered: Sequence[str]) -> bool:
        """Returns False if the scheduler has just refused the member's node."""
        strikes = state.attempts.strikes
        self.begin_call(state, pod, offered)
        return state.attempts.strikes == strikes

    def note_refused_at(self, state: PendingPod, node: str) -> bool:
        """The scheduler has refused the pod on this node. Returns whether we had sent it there."""
        nomination = state.nomination
        if nomination is None or nomination.node != node or not nomination.active:
            return False
        state.attempts.excluded |= {node}
        state.attempts.strikes += 1
        self._end(state, REFUSED, "the scheduler refused the nominated node")
        return True

    def note_window(self, state: PendingPod, offered: Sequence[str], feasible: Mask) -> Rows:
        """Once the window only repeats itself, the scheduler refuses every node that it has not offered.

        Finding that out by nominating them would take a write and an attempt for each. Returns those left.
        """
        attempts = state.attempts
        if attempts.excluded:
            is_new = not attempts.offered.issuperset(offered)
            attempts.offered = attempts.offered.union(offered)
            attempts.offered_again = 0 if is_new else attempts.offered_again + len(offered)
            if attempts.offered_again >= _LAPS * len(attempts.offered):
                fitting = self._cluster.nodes.names_of(np.flatnonzero(feasible))
                attempts.excluded |= frozenset(fitting) - attempts.offered
        return self.candidates(state, feasible)

    def candidates(self, state: PendingPod, feasible: Mask) -> Rows:
        """The feasible nodes that the scheduler is not known to refuse."""
        attempts, nodes = state.attempts, self._cluster.nodes
        if attempts.excluded or attempts.passed_over:
            feasible = feasible.copy()
            feasible[nodes.rows(list(attempts.excluded | attempts.passed_over))] = False
        rows = np.flatnonzero(feasible)
        # These are known to pass the scheduler's filters, where others have not.
        proven = rows[np.isin(rows, nodes.rows(list(attempts.offered)))] if attempts.offered else rows
        return proven if len(proven) else rows

    def nominate_again(self, state: PendingPod) -> None:
        """For a planned pod, unless that is under way or the scheduler has just refused it there."""
        old = state.nomination
        if old is not None and not old.active and self._clock() >= old.again_at:
            self._nominate(state, old.node, old.pause)

    def wake_by_nomination(self, state: PendingPod, node: str) -> None:
        """Retries a pod that only the scheduler's filters refused, and which no other write would wake.

        The scheduler takes the end of a nomination, which the timers bring about, for room set free.
        """
        state.our_nomination, self._clear_at[state] = node, self._clock() + CLEAR_DELAY_SECONDS
        self._totals.wakes += 1
        self._writer.nominate(state, node)

    def back_off(self, state: PendingPod, *, exhausted: bool) -> None:
        """Wake the pod later, so that the scheduler looks at other nodes."""
        attempts = state.attempts
        if attempts.retry_at is not None:
            return
        if exhausted:
            last = max(attempts.exhausted_backoff, attempts.backoff)
            delay = attempts.exhausted_backoff = doubled(last, _MAX_EXHAUSTED_BACKOFF_SECONDS)
        else:
            delay = attempts.backoff = doubled(attempts.backoff, _MAX_BACKOFF_SECONDS)
        attempts.exhausted = exhausted
        self.wake_after(state, delay)

    def wake_after(self, state: PendingPod, seconds: float) -> None:
        state.attempts.retry_at, self._backing_off[state] = self._clock() + seconds, None

    def note_preemption(self, state: PendingPod) -> None:
        """The scheduler retries the pod as its victims go, and whatever is nominated next is its own."""
        state.our_nomination, state.preempted_at, self._preempting[state] = "", self._clock(), None
        self._pods.move(state, QUEUED, "the scheduler preempts for it")

    def about_to_be_nominated(self) -> list[PendingPod]:
        """The pods that the scheduler has just preempted for, and whose nomination we have yet to see."""
        return [each for each in self._preempting if self._awaits_nomination(each)]

    def _awaits_nomination(self, state: PendingPod) -> bool:
        return isinstance(state.phase, Queued) and self.just_preempted(state) and not state.nominated

    def just_preempted(self, state: PendingPod) -> bool:
        return self._clock() - state.preempted_at < _PREEMPTION_LAG_SECONDS

    def awaits_victims(self, state: PendingPod) -> bool:
        """Whether the scheduler has preempted for this pod, and the victims have yet to leave."""
        neighbours, priority = self._cluster.ledger.on_node(state.nominated), state.pod.spec.priority
        return bool(state.nominated) and (
            self.just_preempted(state)
            or any(each.preempted and each.priority < priority for each in neighbours)
        )

    def run_timers(self) -> None:
        now, in_phase = self._clock(), self._pods.in_phase
        self._preempting = dict.fromkeys(self.about_to_be_nominated())
        for state in [*in_phase[Steered], *(each for each in in_phase[Planned] if each.nomination)]:
            self._check_nomination(state, now)
        for state in list(self._backing_off):
            retry_at = state.attempts.retry_at
            if retry_at is None:
                del self._backing_off[state]
            elif now >= retry_at and self._is_idle(state) and not self.awaits_victims(state):
                self._retry(state)
        for state, clear_at in list(self._clear_at.items()):
            collects = isinstance(state.phase, Collecting) and not self._writer.is_writing(state)
            if now >= clear_at and (collects or self._is_idle(state)):
                self._clear_nomination(state)

    def _follow(self, state: PendingPod, before: Phase) -> None:
        phase, nomination = state.phase, state.nomination
        node = (
            phase.node
            if isinstance(phase, Steered) or (isinstance(phase, Planned) and phase.nominated)
            else ""
        )
        if nomination is not None and nomination.node != node:
            state.nomination = None
            self._writer.cancel(state)
        if not node:
            if not self._pods.is_current(state) or not self._pods.leading:
                self._writer.cancel(state)
                self._backing_off.pop(state, None)
                self._clear_at.pop(state, None)
            elif state.our_nomination and (nomination is not None or state not in self._clear_at):
                self._clear_at[state] = self._clock() + CLEAR_DELAY_SECONDS
        elif state.nomination is None:
            self._nominate(state, node, 0.0)
        elif phase is before and state.nomination.active:
            self._follow_watch(state, state.nomination)

    def _nominate(self, state: PendingPod, node: str, pause: float) -> None:
        """One write, which also makes the scheduler retry the pod."""
        now, state.our_nomination, state.attempts.retry_at = self._clock(), node, None
        state.nomination = Nomination(
            node, now, again_at=now + pause, pause=doubled(pause, _MAX_BACKOFF_SECONDS)
        )
        if state.nominated == node and not self._writer.is_writing(state):
            state.nomination.seen = True
            self._writer.wake(state)
        else:
            self._writer.nominate(state, node)

    def _follow_watch(self, state: PendingPod, nomination: Nomination) -> None:
        """The scheduler clears the nomination after any failed attempt, even one that began without it."""
        if state.nominated == nomination.node:
            nomination.seen = True
        elif nomination.seen and not state.nominated and nomination.renewals < _MAX_RENEWALS:
            nomination.seen, nomination.renewals = False, nomination.renewals + 1
            self._writer.nominate(state, nomination.node)
        elif nomination.seen:
            self._give_up(state)

    def _check_nomination(self, state: PendingPod, now: float) -> None:
        nomination = state.nomination
        assert nomination is not None
        age = now - nomination.since
        if not nomination.active:
            self.nominate_again(state)
        elif nomination.refused or (nomination.failing and age > _FAILING_WRITE_SECONDS):
            self._end(state, REFUSED, "the nomination cannot be written")
            if isinstance(state.phase, Planned):
                self._writer.wake(state)
            else:
                state.attempts.strikes = MAX_STRIKES
                self.back_off(state, exhausted=False)
        elif nomination.stored and (
            min(age, now - self.last_call_at) > IDLE_TIMEOUT_SECONDS or age > BUSY_TIMEOUT_SECONDS
        ):
            self._give_up(state)

    def _give_up(self, state: PendingPod) -> None:
        """The pod no longer reaches us, so one of the scheduler's own filters holds it and will wake it."""
        if isinstance(state.phase, Steered) and self.awaits_victims(state):
            state.our_nomination = ""
        self._end(state, QUEUED, "it did not come back for its node")
        if state in self._clear_at:
            self._clear_at[state] = self._clock()
        self.nominate_again(state)

    def _end(self, state: PendingPod, then: Phase, why: str) -> None:
        """A planned pod keeps its node, which only its gang can take away."""
        if isinstance(state.phase, Planned) and state.nomination is not None:
            state.nomination.active = False
            self._writer.cancel(state)
        else:
            self._pods.move(state, then, why)

    def _is_idle(self, state: PendingPod) -> bool:
        return isinstance(state.phase, (Queued, Refused)) and not self._writer.is_writing(state)

    def _retry(self, state: PendingPod) -> None:
        attempts = state.attempts
        attempts.retry_at, attempts.strikes = None, 0
        attempts.passed_over, attempts.doubted = attempts.passed_over | attempts.doubted, frozenset()
        if attempts.exhausted:
            attempts.second_round, attempts.excluded, attempts.offered = True, frozenset(), frozenset()
        self._totals.wakes += 1
        self._pods.move(state, QUEUED, "it is woken")
        self._writer.wake(state)

    def _clear_nomination(self, state: PendingPod) -> None:
        """A stale nomination stops autoscalers from adding a node."""
        if state.our_nomination and state.nominated == state.our_nomination:
            self._clear_at[state] = self._clock() + _CLEAR_AGAIN_SECONDS
            self._writer.nominate(state, "")
        else:
            state.our_nomination = ""
            del self._clear_at[state]
