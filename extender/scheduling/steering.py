"""Brings a pod to a node that the scheduler did not offer: reserve it, then nominate it."""

from collections.abc import Sequence

import numpy as np

from extender.cluster.arrays import Mask, Rows
from extender.model.pod import Pod
from extender.scheduling.context import Context
from extender.scheduling.pending import Pending, Search, Target
from extender.scheduling.writer import Writer

MAX_STRIKES = 3
_MAX_RENOMINATIONS = 3
# One lap shows every node on a quiet cluster. On a busy one other pods move the window in between.
_LAPS = 3
# A woken pod is back within milliseconds, unless it is queued behind others.
IDLE_TIMEOUT_SECONDS = 5.0
BUSY_TIMEOUT_SECONDS = 300.0
# The scheduler usually clears or replaces a nomination itself, and our write must not erase its own.
CLEAR_DELAY_SECONDS = 1.0
_CLEAR_AGAIN_SECONDS = 10.0
_FIRST_BACKOFF_SECONDS = 1.0
_MAX_BACKOFF_SECONDS = 10.0
_MAX_EXHAUSTED_BACKOFF_SECONDS = 300.0
# How long victims may take to show up in our watch as terminating.
_PREEMPTION_LAG_SECONDS = 5.0


class Steering:
    """Methods change a pod's state. The caller then settles it into the ledger."""

    def __init__(self, context: Context, writer: Writer) -> None:
        self._context = context
        self._pods = context.pods
        self._writer = writer

    def begin_call(self, state: Pending, pod: Pod, offered: Sequence[str]) -> bool:
        """Returns whether the scheduler is trying the nominated node alone. A full pass follows a failure."""
        nominated = pod.status.nominated_node_name
        if state.target is not None:
            state.target.renominations = 0
        if not nominated:
            return False
        search = self._pods.search_of(state)
        attempt = (nominated, pod.metadata.resource_version)
        # If only the nominated node passes the scheduler's filters, the full pass looks the same.
        trial = len(offered) == 1 and offered[0] == nominated and search.last_trial != attempt
        search.last_trial = attempt if trial else None
        if nominated not in offered:
            self.note_refused_at(state, nominated)
        return trial

    def note_refused_at(self, state: Pending, node: str) -> None:
        if state.target is not None and state.target.node == node and not state.target.victims:
            search = self._pods.search_of(state)
            search.excluded.add(node)
            search.strikes += 1
            self.drop_target(state)

    def note_window(self, search: Search, offered: Sequence[str], feasible: Mask) -> None:
        """Once the window only repeats itself, the scheduler refuses every node that it has not offered.

        Finding that out by nominating them would take a write and an attempt for each.
        """
        if not search.excluded:
            return
        is_new = not search.offered.issuperset(offered)
        search.offered.update(offered)
        search.offered_again = 0 if is_new else search.offered_again + len(offered)
        if search.offered_again >= _LAPS * len(search.offered):
            fitting = self._context.nodes.names_of(np.flatnonzero(feasible))
            search.excluded.update(name for name in fitting if name not in search.offered)

    def candidates(self, search: Search | None, feasible: Mask) -> Rows:
        """The feasible nodes that the scheduler is not known to refuse."""
        if search is not None and (search.excluded or search.passed_over):
            feasible = feasible.copy()
            feasible[self._context.nodes.rows(search.excluded | search.passed_over)] = False
        rows = np.flatnonzero(feasible)
        if search is not None and search.offered:
            # These are known to pass the scheduler's filters, where others have not.
            proven = rows[np.isin(rows, self._context.nodes.rows(search.offered))]
            return proven if len(proven) else rows
        return rows

    def steer(self, state: Pending, node: str) -> None:
        """One write, which also makes the scheduler retry the pod."""
        self._pods.search_of(state).retry_at = None
        state.target = Target(node, self._context.clock())
        state.our_nomination = node
        if state.nominated == node and not state.writing:
            state.target.nomination_seen = True
            self._writer.wake(state)
        else:
            self._writer.nominate(state, node)

    def drop_target(self, state: Pending) -> None:
        if state.target is not None:
            state.target = state.write = None
            state.clear_at = self._context.clock() + CLEAR_DELAY_SECONDS

    def vacate(self, state: Pending) -> bool:
        """For a pod that waits for its gang or a check, and so may hold nothing. Returns whether it did."""
        foreign = state.nominated not in ("", state.our_nomination) and self._pods.is_ours(state.pod)
        if state.assumption is not None or not (foreign or state.target):
            return False
        self.drop_target(state)
        if foreign:
            self._pods.search_of(state).refused = True
            state.our_nomination = state.nominated
        self._pods.settle(state)
        return True

    def jolt(self, state: Pending, node: str) -> None:
        """Retries a pod that only the scheduler's filters refused, and which no other write would wake.

        The scheduler takes the end of a nomination, which the timers bring about, for room set free.
        """
        state.our_nomination, state.clear_at = node, self._context.clock() + CLEAR_DELAY_SECONDS
        self._context.totals.wakes += 1
        self._writer.nominate(state, node)

    def has_stalled(self, state: Pending) -> bool:
        """Whether a steered pod should have been back by now."""
        now, target = self._context.clock(), state.target
        if target is None or target.victims or state.writing:
            return False
        idle = now - max(target.since, self._context.last_call_at)
        return idle > IDLE_TIMEOUT_SECONDS or now - target.since > BUSY_TIMEOUT_SECONDS

    def back_off(self, state: Pending, *, exhausted: bool) -> None:
        """Wake the pod later, so that the scheduler looks at other nodes."""
        search = self._pods.search_of(state)
        if search.retry_at is not None:
            return
        if exhausted:
            last = max(search.exhausted_backoff, search.backoff)
            delay = search.exhausted_backoff = doubled(last, _MAX_EXHAUSTED_BACKOFF_SECONDS)
        else:
            delay = search.backoff = doubled(search.backoff, _MAX_BACKOFF_SECONDS)
        search.retry_at, search.exhausted = self._context.clock() + delay, exhausted

    def just_preempted(self, search: Search) -> bool:
        return self._context.clock() - search.preempted_at < _PREEMPTION_LAG_SECONDS

    def awaits_victims(self, state: Pending) -> bool:
        """Whether the scheduler has preempted for this pod, and the victims have yet to leave."""
        if not state.nominated:
            return False
        if state.search and self.just_preempted(state.search):
            return True
        priority = state.pod.spec.priority
        return any(
            each.preempted and each.priority < priority
            for each in self._context.ledger.on_node(state.nominated)
        )

    def follow_watch(self, state: Pending) -> None:
        """The scheduler clears the nomination after any failed attempt, even one that began without it."""
        target = state.target
        if target is None or target.victims:
            return
        if state.nominated == target.node:
            target.nomination_seen = True
        elif target.nomination_seen and not state.nominated and target.renominations < _MAX_RENOMINATIONS:
            target.nomination_seen = False
            target.renominations += 1
            self._writer.nominate(state, target.node)
        elif target.nomination_seen:
            self._give_up(state)

    def run_timers(self, state: Pending) -> None:
        now, search, target = self._context.clock(), state.search, state.target
        if state.assumption or state.seat or state.writing or search is None:
            return
        if target is None:
            if search.retry_at is not None and now >= search.retry_at and not self.awaits_victims(state):
                self._retry(state, search)
            elif state.our_nomination and now >= state.clear_at:
                self._clear_nomination(state)
        elif target.nomination_refused:
            search.strikes = MAX_STRIKES
            self.drop_target(state)
            self.back_off(state, exhausted=False)
            self._pods.settle(state)
        elif self.has_stalled(state):
            self._give_up(state)

    def _give_up(self, state: Pending) -> None:
        """The pod no longer reaches us, so one of the scheduler's own filters holds it and will wake it."""
        self._pods.search_of(state).refused = False
        self.drop_target(state)
        state.clear_at = self._context.clock()
        if self.awaits_victims(state):
            state.our_nomination = ""
        self._pods.settle(state)

    def _retry(self, state: Pending, search: Search) -> None:
        search.retry_at, search.strikes, search.refused = None, 0, False
        search.passed_over |= search.doubted
        search.doubted = frozenset()
        if search.exhausted:
            search.second_round = True
            search.excluded.clear()
            search.offered.clear()
        self._context.totals.wakes += 1
        self._writer.wake(state)

    def _clear_nomination(self, state: Pending) -> None:
        """A stale nomination stops autoscalers from adding a node."""
        if state.nominated == state.our_nomination:
            state.clear_at = self._context.clock() + _CLEAR_AGAIN_SECONDS
            self._writer.nominate(state, "")
        else:
            state.our_nomination = ""


def doubled(seconds: float, longest: float) -> float:
    return min(longest, 2 * seconds or _FIRST_BACKOFF_SECONDS)
