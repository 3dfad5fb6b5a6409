"""What becomes of a pod that gets none of the offered nodes: it is steered, refused or held back."""

from collections.abc import Sequence

import numpy as np

from extender.cache.rule_verdicts import NO_RULES
from extender.model.window import is_window
from extender.scheduling import refusals
from extender.scheduling.admission.gate import Gate
from extender.scheduling.answers import FilterResult
from extender.scheduling.call import Call
from extender.scheduling.context import Context
from extender.scheduling.inquiry import Inquiry
from extender.scheduling.pending import Pending
from extender.scheduling.refusals import Refusal
from extender.scheduling.steering import MAX_STRIKES, Steering
from extender.scheduling.victims import VictimSearch

# This many refusals with no change in the cluster mean that the message still depends on the window.
_LOOPING = 4


class Misses:
    def __init__(self, context: Context, steering: Steering, gate: Gate) -> None:
        self._context = context
        self._nodes = context.nodes
        self._pods = context.pods
        self._steering = steering
        self._gate = gate

    def answer(self, state: Pending, call: Call, trial: bool) -> FilterResult:
        steering, target = self._steering, state.target
        search = self._pods.search_of(state)
        search.refused = True
        search.window_missed_as = call.pod.metadata.resource_version if call.windowed else None
        search.passed_over = search.doubted = frozenset()
        feasible = call.verdicts.fits()
        if call.bypass and call.key.rules:
            # The waker may not ask the rules about this pod, so it must know where they said no.
            ruled_out = call.verdicts.with_rules(NO_RULES).fits() & ~feasible
            search.passed_over = frozenset(self._nodes.names_of(np.flatnonzero(ruled_out)))
        if target is not None and not target.victims:
            # A full pass would have offered the target, unless it began before our reservation.
            if feasible[self._nodes.row(target.node)]:
                return refusals.steered(call.offered)
            steering.drop_target(state)
        if not feasible.any():
            return self._refuse(state, call, self._preemption_note(state, call, trial))
        if trial:
            return self._refuse(state, call, "")
        if not call.windowed:
            search.passed_over |= frozenset(self._nodes.names_of(np.flatnonzero(feasible)))
            return self._refuse(state, call, self._preemption_note(state, call, trial))
        steering.note_window(search, call.offered, feasible)
        candidates = steering.candidates(search, feasible)
        if not len(candidates) or search.strikes >= MAX_STRIKES or not self._pods.leading:
            steering.back_off(state, exhausted=not len(candidates))
            note = "" if len(candidates) else self._preemption_note(state, call, trial)
            return self._refuse(state, call, note or refusals.ELSEWHERE)
        self.steer(state, self._context.best_of(call.pod, candidates, bypass=call.bypass))
        return refusals.steered(call.offered)

    def steer(self, state: Pending, row: int) -> None:
        self._context.totals.steered += 1
        self._steering.steer(state, self._nodes.names[row])

    def _preemption_note(self, state: Pending, call: Call, trial: bool) -> str:
        context = self._context
        if (
            trial
            or not call.placing
            or state.target is not None
            or call.pod.spec.preemption_policy == "Never"
        ):
            return ""
        if not context.ledger.has_priority_below(call.pod.spec.priority) or self._steering.awaits_victims(
            state
        ):
            return ""
        search = VictimSearch(context.cluster, call.pod, call.key, call.verdicts.rules.so_far())
        call.eviction_helps = any(search.plans(None if call.may_evict_anywhere else call.offered))
        return refusals.PREEMPTION_HINT if call.eviction_helps and not context.settings.preempt else ""

    def _refuse(self, state: Pending, call: Call, note: str) -> FilterResult:
        self._context.totals.refusals += 1
        refusal = Refusal(self._nodes, call.verdicts, placing=call.placing, note=note)
        if call.windowed:
            result = refusal.for_any_window(call.offered, name_all=self._is_looping(state))
        else:
            result = refusal.node_by_node(call.offered, call.rows)
        if state.nominated in result.unresolvable and self._steering.awaits_victims(state):
            # The scheduler would take "unresolvable" on the nominated node as leave to preempt again.
            result.failed[state.nominated] = result.unresolvable.pop(state.nominated)
        return result

    def hold_back(
        self, state: Pending, inquiry: Inquiry, offered: Sequence[str], placing: bool
    ) -> FilterResult:
        """The user's rules are not asked about a pod that has to wait anyway."""
        context = self._context
        context.totals.refusals += 1
        state.told = self._gate.reason(state)
        search = self._pods.search_of(state)
        search.refused, search.held_back_as = True, inquiry.pod.metadata.resource_version
        search.would_preempt_on = ""
        self._steering.vacate(state)
        context.ledger.view_as(state.pod.spec.priority)
        verdicts = context.classes.peek(context.cache.key_of(state.pod), bypass=inquiry.bypass)
        windowed = is_window(len(offered), len(self._nodes))
        return Refusal(self._nodes, verdicts, placing=placing).held_back(
            offered, state.told, windowed=windowed, name_all=windowed and self._is_looping(state)
        )

    def _is_looping(self, state: Pending) -> bool:
        """Counts a refusal."""
        search, version = self._pods.search_of(state), self._context.ledger.version
        if search.repeats < _LOOPING:
            search.repeats = search.repeats + 1 if search.refused_at_version == version else 1
        search.refused_at_version = version
        return search.repeats >= _LOOPING
