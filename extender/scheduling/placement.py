"""The filter and place verbs."""

from collections.abc import Sequence

import numpy as np

from extender.model.errors import Unavailable
from extender.model.gangs import is_gang_member
from extender.model.pod import Pod
from extender.model.window import is_window
from extender.scheduling import refusals
from extender.scheduling.admission.gate import Gate
from extender.scheduling.answers import FilterResult
from extender.scheduling.assumptions import Assumptions
from extender.scheduling.call import Call
from extender.scheduling.context import Context
from extender.scheduling.eviction import Evictor
from extender.scheduling.inquiry import Inquiry
from extender.scheduling.misses import Misses
from extender.scheduling.pending import Pending, Search, Seat
from extender.scheduling.refusals import Refusal
from extender.scheduling.steering import Steering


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
        self._misses = Misses(context, steering, gate)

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
        if context.settings.audit_fraction and context.book.by_name:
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
            await self._evictor.make_room(state, inquiry, None if call.may_evict_anywhere else offered)
        return result

    def _attempt(
        self, inquiry: Inquiry, offered: Sequence[str], placing: bool
    ) -> tuple[FilterResult, Call | None]:
        state = self._pods.from_call(inquiry.pod)
        if state is None:
            call = self._evaluate(inquiry, offered, placing)
            return self._answer_without_holding(call), call
        if state.bind_unsettled:
            raise Unavailable("an earlier bind of the pod is not settled yet")
        state.assumption, state.passed, state.told = None, False, ""
        with self._pods.deciding(state):
            if self._gate.reason(state):
                return self._misses.hold_back(state, inquiry, offered, placing), None
            call = self._evaluate(inquiry, offered, placing)
            if state.seat is not None:
                return self._take_seat(state, state.seat, call, inquiry), None
            return self._decide(state, call), call

    def _take_seat(self, state: Pending, seat: Seat, call: Call, inquiry: Inquiry) -> FilterResult:
        fits = bool(call.verdicts.fits(self._nodes.rows([seat.node]))[0])
        node = self._gate.claim(state, call.pod, call.offered, fits=fits)
        if node is not None:
            self._assumptions.make(state, call.pod, node)
            self._steering.drop_target(state)
            return FilterResult([node])
        if state.seat is not None:
            return refusals.steered(call.offered)
        return self._misses.hold_back(state, inquiry, call.offered, call.placing)

    def _evaluate(self, inquiry: Inquiry, offered: Sequence[str], placing: bool) -> Call:
        """Reads every verdict that the decision will need, so that it does not have to stop halfway."""
        context, pod, rows = self._context, inquiry.pod, self._nodes.rows(offered)
        context.ledger.view_as(pod.spec.priority)
        key = context.cache.key_of(pod)
        verdicts = inquiry.verdicts(key)
        windowed = is_window(len(offered), len(self._nodes))
        fitting = rows[verdicts.fits(rows)]
        looks_further = placing and windowed and context.settings.config.scoring.steer_margin is not None
        if key.rules and (looks_further or not len(fitting)):
            verdicts.fits()
        return Call(pod, offered, rows, fitting, placing, inquiry.bypass, key, verdicts, windowed)

    def _answer_without_holding(self, call: Call) -> FilterResult:
        if len(call.fitting):
            return self._passing(call)
        return Refusal(self._nodes, call.verdicts, placing=call.placing).node_by_node(call.offered, call.rows)

    def _decide(self, state: Pending, call: Call) -> FilterResult:
        trial = self._steering.begin_call(state, call.pod, call.offered)
        if not len(call.fitting):
            return self._misses.answer(state, call, trial)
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

    def _passing(self, call: Call) -> FilterResult:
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

    def _steer_for_score(self, state: Pending, call: Call) -> bool:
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
        self._misses.steer(state, int(scores.argmax()))
        return True
