"""Wakes refused pods as room appears. The scheduler hears of no change that only we can see."""

import asyncio

from extender.cache.identity import ClassKey
from extender.cache.rule_result import RuleResult
from extender.cache.rule_verdicts import Unanswered
from extender.cluster.arrays import Mask, Rows
from extender.rules.base import RuleError
from extender.scheduling.admission.gate import Gate
from extender.scheduling.context import Context
from extender.scheduling.inquiry import Inquiry
from extender.scheduling.pending import Pending, Search
from extender.scheduling.steering import MAX_STRIKES, Steering

# Binds that were in flight while we listed land within this time.
ADOPTION_DELAY_SECONDS = 0.5
# Per round, so that the verbs are served in between.
_MAX_WOKEN = 50
_ASK_AGAIN_SECONDS = 1.0

_FeasibleByClass = dict[tuple[str, int, bool], Mask | None]


class Waker:
    def __init__(self, context: Context, steering: Steering, gate: Gate) -> None:
        self._context = context
        self._pods = context.pods
        self._steering = steering
        self._gate = gate
        self._adopt_at: float | None = None
        self._scheduler_names = len(self._pods.scheduler_names)
        self._seen: tuple[int, ...] | None = None
        self._asking: set[RuleResult] = set()

    def adopt_soon(self) -> None:
        self._adopt_at = self._context.clock() + ADOPTION_DELAY_SECONDS

    def look_again(self) -> None:
        self._seen = None

    def run_round(self) -> bool:
        """Returns whether it stopped with work left."""
        context = self._context
        if not context.synced or not self._pods.leading:
            return False
        if self._scheduler_names != len(self._pods.scheduler_names):
            self._scheduler_names = len(self._pods.scheduler_names)
            self.adopt_soon()
        if self._adopt_at is not None and context.clock() >= self._adopt_at and context.settings.live:
            self._adopt_at = None
            self._adopt()
        for state in list(self._pods.waiting.values()):
            self._steering.run_timers(state)
        if context.settings.live and self._seen != self._progress():
            finished = self._wake_placeable()
            self._seen = self._progress() if finished else None
            return not finished
        return False

    def _progress(self) -> tuple[int, ...]:
        context = self._context
        # A rule's answers also end with time.
        second = int(context.clock()) if context.book.by_name else 0
        return context.cluster.version, context.totals.refusals, self._pods.roster.version, second

    def _adopt(self) -> None:
        """We may have refused any unschedulable pod before we started, or while another replica led."""
        for state in list(self._pods.pending.values()):
            if state.assumption or state.search or not self._pods.is_ours(state.pod):
                continue
            if state.pod.is_unschedulable:
                self._pods.search_of(state).refused = True
                if self._gate.reason(state):
                    self._gate.adopt(state)
                elif state.nominated and not self._steering.awaits_victims(state):
                    self._steering.steer(state, state.nominated)
            self._pods.settle(state)
        self.look_again()

    def _wake_placeable(self) -> bool:
        """Each woken pod reserves its node, so no more are woken than fit. Returns False if cut short."""
        parked = [
            (state, state.search)
            for state in self._pods.waiting.values()
            if state.search is not None and _is_parked(state, state.search) and not self._gate.reason(state)
        ]
        parked.sort(
            key=lambda each: (-each[0].pod.spec.priority, each[0].pod.metadata.creation_timestamp or "")
        )
        feasible_by_class: _FeasibleByClass = {}
        woken = 0
        for state, search in parked:
            if self._wake_if_placeable(state, search, feasible_by_class):
                woken += 1
                if woken == _MAX_WOKEN:
                    return False
                feasible_by_class = {key: None for key, mask in feasible_by_class.items() if mask is None}
        return True

    def _wake_if_placeable(self, state: Pending, search: Search, known: _FeasibleByClass) -> bool:
        context, pod = self._context, state.pod
        context.ledger.view_as(pod.spec.priority)
        own_hold = context.ledger.get(pod.uid)
        if own_hold is not None:
            context.ledger.release(pod.uid)
            known = {}
        key, class_id = self._pods.class_of(state)
        group = (class_id, pod.spec.priority, bool(key.rules) and context.opt_outs.check(pod.metadata))
        if group not in known:
            known[group] = self._feasible(state, key)
        feasible = known[group]
        rows = None if feasible is None else self._steering.candidates(search, feasible)
        placeable = rows is not None and len(rows) > 0
        if rows is not None and placeable:
            row = context.nodes.row(own_hold.node if own_hold else "")
            if row not in rows:
                row = context.best_of(pod, rows, bypass=context.opt_outs.check(pod.metadata))
            context.totals.wakes += 1
            self._steering.steer(state, context.nodes.names[row])
        elif state.target is not None and not any(map(context.ledger.get, state.target.victims)):
            # The victims are gone and it still does not fit. Its next attempt plans again.
            self._steering.drop_target(state)
            self._steering.back_off(state, exhausted=False)
        if placeable or own_hold is not None:
            self._pods.settle(state)
        return placeable

    def _feasible(self, state: Pending, key: ClassKey) -> Mask | None:
        """None if no node fits, or if a rule has yet to say."""
        context, pod = self._context, state.pod
        if context.opt_outs.check(pod.metadata):
            # Its rules would be asked about every node in every round, so they wait for its next call.
            mask = context.classes.peek(key, bypass=True).fits()
        else:
            try:
                mask = Inquiry(context, pod, bypass=False).verdicts(key).fits()
            except Unanswered as question:
                if question.result not in self._asking:
                    self._asking.add(question.result)
                    context.tasks.start(self._ask(state, question.result, question.rows))
                return None
        return mask if mask.any() else None

    async def _ask(self, state: Pending, result: RuleResult, rows: Rows) -> None:
        try:
            await result.fill(state.pod, rows)
            self.look_again()
        except RuleError:
            # `onError` decides in a call, so bring one about.
            if self._pods.is_current(state):
                self._steering.back_off(state, exhausted=False)
            await asyncio.sleep(_ASK_AGAIN_SECONDS)
        finally:
            self._asking.remove(result)


def _is_parked(state: Pending, search: Search) -> bool:
    if not search.refused or state.assumption or state.seat or state.pod.metadata.deletion_timestamp:
        return False
    return search.strikes < MAX_STRIKES if state.target is None else bool(state.target.victims)
