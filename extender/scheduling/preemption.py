"""The preempt verb: the last word on the victims that the scheduler has chosen."""

from collections.abc import Sequence

import numpy as np

from extender.cluster.arrays import Mask
from extender.cluster.ledger import Ledger
from extender.model.budget import DisruptionBudget
from extender.model.pod import Pod
from extender.scheduling.admission.gate import Gate
from extender.scheduling.answers import Victims
from extender.scheduling.context import Context
from extender.scheduling.eviction import read_budgets
from extender.scheduling.inquiry import Inquiry
from extender.scheduling.pending import Pending
from extender.scheduling.steering import Steering
from extender.scheduling.victims import VictimSearch

Candidates = dict[str, Victims]


class Preemption:
    def __init__(self, context: Context, steering: Steering, gate: Gate) -> None:
        self._context = context
        self._pods = context.pods
        self._steering = steering
        self._gate = gate

    async def answer(self, pod: Pod, candidates: Candidates) -> Candidates:
        context = self._context
        inquiry = Inquiry(context, pod, bypass=await context.receive(pod))
        kept = await inquiry.decide(lambda: self._judge(inquiry, candidates, ()))
        added = any(len(victims.uids) > len(candidates[node].uids) for node, victims in kept.items())
        if added and (budgets := await read_budgets(context)):
            context.require_sync()
            kept = await inquiry.decide(lambda: self._judge(inquiry, candidates, budgets))
        return kept

    def _judge(
        self, inquiry: Inquiry, candidates: Candidates, budgets: Sequence[DisruptionBudget]
    ) -> Candidates:
        context, pod = self._context, inquiry.pod
        state = self._pods.from_call(pod)
        if state is None or state.bind_unsettled:
            return {}
        state.assumption, state.passed = None, False
        self._gate.refresh(state)
        with self._pods.deciding(state):
            if state.seat is not None or self._gate.reason(state):
                context.totals.preemption_vetoes += 1
                self._gate.note_veto(state, pod, candidates)
                return {}
            self._pods.search_of(state).would_preempt_on = ""
            key = context.cache.key_of(pod)
            verdicts = inquiry.verdicts(key)
            if self._needs_no_victims(state, pod, verdicts.fits()):
                context.totals.preemption_vetoes += 1
                return {}
            kept = _narrow(
                VictimSearch(context.cluster, pod, key, verdicts.rules, budgets), candidates, context.ledger
            )
            search = self._pods.search_of(state)
            # The scheduler retries the pod as its victims go. Waking it too would overwrite its nomination.
            search.refused = not kept
            if kept:
                # Whatever is nominated next is the scheduler's.
                self._steering.drop_target(state)
                state.our_nomination, search.preempted_at = "", context.clock()
            elif candidates and context.ledger.reserved:
                # The end of a reservation is no event to the scheduler.
                self._steering.back_off(state, exhausted=True)
            return kept

    def _needs_no_victims(self, state: Pending, pod: Pod, feasible: Mask) -> bool:
        context, steering = self._context, self._steering
        if state.target is not None and state.target.victims:
            return True
        steering.note_refused_at(state, pod.status.nominated_node_name)
        search = self._pods.search_of(state)
        window_missed = search.window_missed_as == pod.metadata.resource_version
        search.window_missed_as = None
        if search.refused and steering.just_preempted(search):
            # Any event retries a pod that we refused, so this attempt may have overtaken the deletions.
            steering.back_off(state, exhausted=False)
            return True
        rows = steering.candidates(search, feasible)
        if not len(rows):
            # The scheduler may have refused our node only for a nomination that another pod had outgrown.
            doubtful = window_missed and search.retry_at is not None and not search.second_round
            return doubtful and bool(feasible[context.nodes.rows(search.excluded)].any())
        if not window_missed and self._scheduler_may_know_better(pod):
            # It found no node at all. A veto would be final: our writes wake only pods that we refused.
            search.passed_over = frozenset(context.nodes.names_of(np.flatnonzero(feasible)))
            return False
        if state.target is None:
            if not window_missed:
                # It lags behind us, and the event that it has yet to see will wake the pod.
                search.doubted = frozenset(context.nodes.names_of(rows))
            steering.back_off(state, exhausted=False)
        return True

    def _scheduler_may_know_better(self, pod: Pod) -> bool:
        return pod.uses_disks_or_devices or any(each.passed for each in self._pods.pending.values())


def _narrow(search: VictimSearch, candidates: Candidates, ledger: Ledger) -> Candidates:
    kept = {}
    for node in search.permitted(list(candidates)):
        victims = candidates[node]
        given = [each for each in ledger.on_node(node) if each.uid in victims.uids]
        further = search.further_victims(node, given)
        if further:
            everyone = [*given, *further]
            priorities = {each.uid: each.priority for each in everyone}
            # The scheduler ranks candidates by their first victim.
            uids = [*victims.uids, *(each.uid for each in further)]
            uids.sort(key=lambda uid: -priorities.get(uid, -(2**31)))
            violations = search.budget_violations(everyone) - search.budget_violations(given)
            kept[node] = Victims(uids, victims.budget_violations + violations)
        elif further is not None and victims.uids:
            kept[node] = victims
    return kept
