"""The filter and place verbs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from extender.cache.identity import ClassKey
from extender.cache.rule_verdicts import NO_RULES
from extender.cache.verdicts import Verdicts
from extender.cluster.arrays import Rows
from extender.model.gangs import is_gang_member
from extender.model.pod import Pod
from extender.model.window import is_window
from extender.scheduling import refusals
from extender.scheduling.admission.gate import Gate
from extender.scheduling.answers import FilterResult, Unavailable
from extender.scheduling.assumptions import Assumptions
from extender.scheduling.context import Context
from extender.scheduling.eviction import Evictor
from extender.scheduling.inquiry import Inquiry
from extender.scheduling.pending import Pending, Search, Seat
from extender.scheduling.refusals import Refusal
from extender.scheduling.steering import MAX_STRIKES, Steering
from extender.scheduling.victims import VictimSearch

# This many refusals with no change in the cluster mean that the message still depends on the window.
_LOOPING = 4


@dataclass(slots=True)
class _Call:
    pod: Pod
    offered: Sequence[str]
    rows: Rows
    fitting: Rows
    placing: bool
    bypass: bool
    key: ClassKey
    verdicts: Verdicts
    windowed: bool
    eviction_helps: bool = False


class Placement:
    def __init__(
        self, context: Context, assumptions: Assumptions, steering: Steering, evictor: Evictor, gate: Gate
    ) -> None:
        self._context = context
        self._nodes = context.nodes
        self._pods = context.pods
        self._assumptions = assumptions
        self._steering = steering
        self._evictor = evictor
        self._gate = gate

    async def answer(self, pod: Pod, offered: Sequence[str], *, placing: bool) -> FilterResult:
        context = self._context
        bypass = await context.receive(pod)
        if not offered:
            return FilterResult([])
        if pod.uid in self._pods.assumed:
            await self._assumptions.rule_out_bind(pod.uid)
        if placing and self._assumptions.is_full(pod.uid):
            await self._assumptions.wait_for_room(pod.uid)
        inquiry = Inquiry(context, pod, bypass=bypass, count=True)
        if context.settings.audit_fraction and context.book.rules:
            await inquiry.audit(self._nodes.rows(offered))
        if not any(map(self._nodes.uids.__contains__, offered)):
            # The scheduler may be ahead of our watch. It retries an error without waiting for an event.
            raise Unavailable(f"eqclass knows none of the offered nodes, such as {offered[0][:253]!r}")
        self._pods.adopt_scheduler(pod.spec.scheduler_name)
        if is_gang_member(pod):
            await self._gate.prepare(pod, offered, placing=placing)
        result, call = await inquiry.decide(lambda: self._attempt(inquiry, offered, placing))
        if call is not None and call.eviction_helps and context.settings.preempt:
            state = self._pods.pending[pod.uid]
            await self._evictor.make_room(state, inquiry, None if _may_evict_anywhere(call) else offered)
        return result

    def _attempt(
        self, inquiry: Inquiry, offered: Sequence[str], placing: bool
    ) -> tuple[FilterResult, _Call | None]:
        state = self._pods.from_call(inquiry.pod)
        if state is None:
            call = self._evaluate(inquiry, offered, placing)
            return self._answer_without_holding(call), call
        if state.bind_unsettled:
            raise Unavailable("an earlier bind of the pod is not settled yet")
        state.assumption, state.passed, state.told = None, False, ""
        with self._pods.deciding(state):
            if self._gate.reason(state):
                return self._hold_back(state, inquiry, offered, placing), None
            call = self._evaluate(inquiry, offered, placing)
            if state.seat is not None:
                return self._take_seat(state, state.seat, call, inquiry), None
            return self._decide(state, call), call

    def _take_seat(self, state: Pending, seat: Seat, call: _Call, inquiry: Inquiry) -> FilterResult:
        fits = bool(call.verdicts.fits(self._nodes.rows([seat.node]))[0])
        node = self._gate.claim(state, call.pod, call.offered, fits=fits)
        if node is not None:
            self._assumptions.make(state, call.pod, node)
            self._steering.drop_target(state)
            return FilterResult([node])
        if state.seat is not None:
            return refusals.steered(call.offered)
        return self._hold_back(state, inquiry, call.offered, call.placing)

    def _hold_back(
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
        verdicts = context.classes.peek(context.book.key_of(state.pod), bypass=inquiry.bypass)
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

    def _evaluate(self, inquiry: Inquiry, offered: Sequence[str], placing: bool) -> _Call:
        """Reads every verdict that the decision will need, so that it does not have to stop halfway."""
        context, pod, rows = self._context, inquiry.pod, self._nodes.rows(offered)
        context.ledger.view_as(pod.spec.priority)
        key = context.book.key_of(pod)
        verdicts = inquiry.verdicts(key)
        windowed = is_window(len(offered), len(self._nodes))
        fitting = rows[verdicts.fits(rows)]
        looks_further = placing and windowed and context.settings.config.scoring.steer_margin is not None
        if key.rules and (looks_further or not len(fitting)):
            verdicts.fits()
        return _Call(pod, offered, rows, fitting, placing, inquiry.bypass, key, verdicts, windowed)

    def _answer_without_holding(self, call: _Call) -> FilterResult:
        if len(call.fitting):
            return self._passing(call)
        return Refusal(self._nodes, call.verdicts, placing=call.placing).node_by_node(call.offered, call.rows)

    def _decide(self, state: Pending, call: _Call) -> FilterResult:
        trial = self._steering.begin_call(state, call.pod, call.offered)
        if not len(call.fitting):
            return self._miss(state, call, trial)
        if call.placing and call.windowed and self._steer_for_score(state, call):
            return refusals.steered(call.offered)
        result = self._passing(call)
        # A steered pod takes over its reservation in assist mode too, or a second pod would be sent there.
        if call.placing or (state.target is not None and result.nodes == [state.target.node]):
            self._assumptions.make(state, call.pod, result.nodes[0])
        else:
            state.passed = True
        self._steering.drop_target(state)
        if state.search is not None:
            state.search = Search(steered_for_score=state.search.steered_for_score)
        return result

    def _passing(self, call: _Call) -> FilterResult:
        fitting = call.fitting
        if call.placing:
            return FilterResult(
                [self._nodes.names[self._context.best_of(call.pod, fitting, bypass=call.bypass)]]
            )
        if len(fitting) == len(call.rows):
            return FilterResult(list(call.offered))
        result = Refusal(self._nodes, call.verdicts, placing=False).node_by_node(call.offered, call.rows)
        result.nodes = self._nodes.names_of(fitting)
        return result

    def _steer_for_score(self, state: Pending, call: _Call) -> bool:
        """At most once per pod, so that it cannot keep a pod from a node that fits."""
        margin = self._context.settings.config.scoring.steer_margin
        if margin is None or not self._pods.leading:
            return False
        feasible = call.verdicts.fits()
        if state.search is not None and state.search.steered_for_score:
            target = state.target
            return (
                target is not None
                and target.node not in call.offered
                and bool(feasible[self._nodes.row(target.node)])
            )
        rows = self._steering.candidates(state.search, feasible)
        scores = np.zeros(self._nodes.capacity, np.int64)
        if len(rows):
            scores[rows] = self._context.scores.totals(call.pod, rows, bypass=call.bypass)
        if scores.max() - scores[call.rows].max() < margin:
            return False
        search = self._pods.search_of(state)
        search.steered_for_score = search.refused = True
        self._steer(state, int(scores.argmax()))
        return True

    def _miss(self, state: Pending, call: _Call, trial: bool) -> FilterResult:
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
        self._steer(state, self._context.best_of(call.pod, candidates, bypass=call.bypass))
        return refusals.steered(call.offered)

    def _steer(self, state: Pending, row: int) -> None:
        self._context.totals.steered += 1
        self._steering.steer(state, self._nodes.names[row])

    def _preemption_note(self, state: Pending, call: _Call, trial: bool) -> str:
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
        call.eviction_helps = any(search.plans(None if _may_evict_anywhere(call) else call.offered))
        return refusals.PREEMPTION_HINT if call.eviction_helps and not context.settings.preempt else ""

    def _refuse(self, state: Pending, call: _Call, note: str) -> FilterResult:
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


def _may_evict_anywhere(call: _Call) -> bool:
    """Otherwise only an offered node is known to pass the filters that the scheduler keeps."""
    return call.windowed and not call.pod.uses_disks_or_devices
