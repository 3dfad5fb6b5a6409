"""Wakes refused pods as room appears. The scheduler hears of no change that only we can see."""

import asyncio
from dataclasses import dataclass, field

from extender.cache.cache import Cache
from extender.cache.rule_query import RuleQuery
from extender.cache.rule_result import RuleResult
from extender.cache.rule_verdicts import Unanswered
from extender.cluster.arrays import Mask, Rows
from extender.gangs.gangs import Gangs
from extender.model.background import Tasks
from extender.pods.pending import Attempts, PendingPod
from extender.pods.phases import REFUSED, Evicting, Queued, Steered
from extender.pods.queue import GroupKey, Queue, Stage
from extender.pods.tracker import PodTracker
from extender.rules.base import RuleError
from extender.scheduling.answers import Totals
from extender.scheduling.held_back import HeldBack
from extender.scheduling.steering import MAX_STRIKES, Steering
from extender.solver.solve import best_of
from extender.solver.view import View

# Binds that were in flight while we listed land within this time.
ADOPTION_DELAY_SECONDS = 0.5
# Per round, so that the verbs are served in between.
_MAX_WOKEN = 50
_ASK_AGAIN_SECONDS = 1.0


@dataclass
class Waker:
    cache: Cache
    pods: PodTracker
    queue: Queue
    gangs: Gangs
    steering: Steering
    held_back: HeldBack
    tasks: Tasks
    totals: Totals
    _adopt_at: float | None = None
    _seen: tuple[int, ...] | None = None
    _asking: set[RuleResult] = field(default_factory=set)
    _sent_for_batch: PendingPod | None = None
    _closed: set[GroupKey] = field(default_factory=set)
    """Groups that were found to fit nowhere in this round."""

    def adopt_soon(self) -> None:
        self._adopt_at = self.pods.clock() + ADOPTION_DELAY_SECONDS

    def look_again(self) -> None:
        self._seen = None

    def adopt_if_due(self) -> None:
        """We may have refused any unschedulable pod before we started, or while another replica led."""
        if self._adopt_at is None or self.pods.clock() < self._adopt_at:
            return
        self._adopt_at, untouched = None, Attempts()
        for state in list(self.pods.in_phase[Queued]):
            if not (
                self.pods.is_ours(state.pod) and state.pod.is_unschedulable and state.attempts == untouched
            ):
                continue
            self.pods.move(state, REFUSED, "it may have been refused before we led")
            if self.gangs.why_held(state):
                self.held_back.adopt(state)
            elif state.nominated and not self.steering.awaits_victims(state):
                self.pods.move(state, Steered(state.nominated), "it was nominated before we led")

    def run_round(self) -> bool:
        """Each woken pod reserves its node, so no more are woken than fit. Returns whether work is left."""
        if self._seen == self._progress():
            return False
        woken = 0
        for state, group in self._parked():
            if woken == _MAX_WOKEN:
                return True
            batchable = group is not None and not group.not_batched
            if batchable and self._sent_for_batch in self.pods.in_phase[Steered]:
                # The batch in that pod's call binds all the others.
                continue
            if self._wake_if_placeable(state, group):
                woken += 1
                self._sent_for_batch = state if batchable else self._sent_for_batch
        self._seen = self._progress()
        return False

    def _progress(self) -> tuple[int, ...]:
        # A rule's answers also end with time.
        second = int(self.pods.clock()) if self.cache.rules.by_name else 0
        return self.cache.cluster.version, self.queue.version, self.gangs.roster.version, second

    def _parked(self) -> list[tuple[PendingPod, GroupKey | None]]:
        """In the queue's order, the pods that we evict for, and the refused ones that may fit."""
        self._closed.clear()
        found: list[tuple[PendingPod, GroupKey | None]] = [
            (each, None) for each in self.pods.in_phase[Evicting]
        ]
        for key, group in (*self.queue.batchable.items(), *self.queue.others.items()):
            if key.stage is Stage.REFUSED and key.not_batched not in ("check", "terminating"):
                fits = View(self.cache, key.priority).verdicts(key.key).fits().any()
                # One that the scheduler has nominated may fit only in its own room.
                parked = (each for each in group if fits or each.nominated) if fits or key.not_batched else ()
                found += [(each, key) for each in parked if each.attempts.strikes < MAX_STRIKES]
        return sorted(found, key=lambda each: each[0].order)

    def _wake_if_placeable(self, state: PendingPod, group: GroupKey | None) -> bool:
        cluster, pod, phase = self.cache.cluster, state.pod, state.phase
        own = cluster.ledger.get(pod.uid)
        if (own is None and group in self._closed) or self.gangs.why_held(state):
            return False
        view, fresh = View.for_pod(self.cache, pod), self.cache.opt_outs.check(pod.metadata)
        feasible = self._feasible(state, view, fresh)
        if feasible is None and group is not None and own is None and not (fresh and group.key.rules):
            self._closed.add(group)
        rows = None if feasible is None else self.steering.candidates(state, feasible)
        if rows is not None and len(rows):
            keeps = own is not None and cluster.nodes.row(own.node) in rows
            node = own.node if own is not None and keeps else best_of(view, pod, rows, fresh=fresh)[0]
            self.totals.wakes += 1
            self.pods.move(state, Steered(node), "it fits again")
            return True
        if isinstance(phase, Evicting) and not any(map(cluster.ledger.get, phase.victims)):
            self.pods.move(state, REFUSED, "its victims are gone and it still does not fit")
            self.steering.back_off(state, exhausted=False)
        return False

    def _feasible(self, state: PendingPod, view: View, fresh: bool) -> Mask | None:
        """None if no node fits, or if a rule has yet to say."""
        key = self.pods.class_of(state)
        mask = view.verdicts(key, fresh=fresh).fits()
        # An opted-out pod's rules would be asked about every node in every round, so they wait for its call.
        if not fresh:
            try:
                mask = RuleQuery(self.cache, state.pod, fresh=False).allowed(key, mask)
            except Unanswered as question:
                if question.result not in self._asking:
                    self._asking.add(question.result)
                    self.tasks.start(self._ask(state, question.result, question.rows))
                return None
        return mask if mask.any() else None

    async def _ask(self, state: PendingPod, result: RuleResult, rows: Rows) -> None:
        try:
            await result.fill(state.pod, rows)
            self.look_again()
        except RuleError:
            # `onError` decides in a call, so bring one about.
            if self.pods.is_current(state):
                self.steering.back_off(state, exhausted=False)
            await asyncio.sleep(_ASK_AGAIN_SECONDS)
        finally:
            self._asking.remove(result)
