"""The preempt verb: the last word on the victims that the scheduler has chosen."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from extender.cache.cache import Cache
from extender.cache.rule_query import RuleQuery
from extender.cluster.arrays import Mask
from extender.gangs.gangs import Gangs
from extender.gangs.member_rules import MemberRules, Unasked
from extender.gangs.quorum import Quorum
from extender.gangs.roles import roles_of
from extender.model.budget import DisruptionBudget
from extender.model.pod import Pod
from extender.pods.pending import PendingPod
from extender.pods.phases import REFUSED, Binding, Evicting, Passed, Queued, Refused, Steered
from extender.pods.tracker import PodTracker
from extender.predicates.coverage import why_scheduler_only
from extender.scheduling.answers import Totals, Victims
from extender.scheduling.assumptions import Assumptions
from extender.scheduling.eviction import Evictor
from extender.scheduling.held_back import HeldBack
from extender.scheduling.refusals import filters_left_to_us
from extender.scheduling.steering import Steering
from extender.solver.victims import VictimSearch, cost
from extender.solver.view import View

Candidates = dict[str, Victims]


@dataclass
class Preemption:
    cache: Cache
    pods: PodTracker
    gangs: Gangs
    assumptions: Assumptions
    steering: Steering
    held_back: HeldBack
    evictor: Evictor
    totals: Totals

    async def answer(self, pod: Pod, candidates: Candidates, *, fresh: bool) -> Candidates:
        await self.assumptions.settle_earlier_bind(pod)
        query = RuleQuery(self.cache, pod, fresh=fresh)
        kept = await query.decide(lambda: self._judge(query, candidates, ()))
        added = any(len(each.uids) > len(candidates.get(node, each).uids) for node, each in kept.items())
        if added and (budgets := await self.evictor.read_budgets()):
            self.cache.cluster.require_sync()
            kept = await query.decide(lambda: self._judge(query, candidates, budgets))
        return kept

    def _judge(
        self, query: RuleQuery, candidates: Candidates, budgets: Sequence[DisruptionBudget]
    ) -> Candidates:
        cache, pod = self.cache, query.pod
        state = self.pods.from_call(pod)
        if state is None or isinstance(state.phase, Binding):
            return {}
        self.assumptions.forget_last_answer(state)
        self.gangs.refresh(state)
        if state.planned is not None or self.gangs.why_held(state):
            self.totals.preemption_vetoes += 1
            self.held_back.note_veto(state, pod, candidates)
            if state.planned is not None and self.steering.note_refused_at(
                state, pod.status.nominated_node_name
            ):
                self.gangs.plan_again(state)
            return {}
        self.held_back.note_veto(state, pod, ())
        key = cache.key_of(pod)
        verdicts = View.for_pod(cache, pod).verdicts(key, fresh=query.fresh).with_rules(query.verdicts(key))
        if self._needs_no_victims(state, pod, verdicts.fits()):
            self.totals.preemption_vetoes += 1
            return {}
        kept = self._narrow(VictimSearch(cache, pod, verdicts.rules, budgets), pod, candidates)
        if kept:
            kept = self._sparing_gangs(state, kept)
            self.steering.note_preemption(state)
        else:
            if isinstance(state.phase, Queued):
                self.pods.move(state, REFUSED, "no candidate for preemption is left")
            if candidates and cache.cluster.ledger.reserved:
                # The end of a reservation is no event to the scheduler.
                self.steering.back_off(state, exhausted=True)
        return kept

    def _sparing_gangs(self, state: PendingPod, candidates: Candidates) -> Candidates:
        """Of the candidates whose victims have the lowest priority, those that break the fewest gangs."""
        ledger, broken = self.cache.cluster.ledger, self.gangs.roster.gangs_broken
        victims = {node: list(filter(None, map(ledger.get, each.uids))) for node, each in candidates.items()}
        if not any(each.in_gang for own in victims.values() for each in own):
            return candidates
        harm = {
            node: (candidates[node].budget_violations, *cost(own, broken(own))[:2])
            for node, own in victims.items()
        }
        least = min(harm.values())
        if least[2] and not self._scheduler_may_know_better(state.pod):
            # The scheduler has tried only some nodes, and on each it has chosen without regard to gangs.
            quorum = Quorum([state], 1, Counter(), state.pod.spec.priority, [])
            with suppress(Unasked):
                roles = roles_of(self.cache, [state], MemberRules(self.cache).permission)
                found, _ = self.gangs.making_room.cheapest_victims(quorum, roles)
                own = sorted(found.victims, key=lambda each: -each.priority) if found else []
                if found and own and (0, *cost(own, broken(own))[:2]) < least:
                    return {found.plan[state]: Victims([each.uid for each in own])}
        return {node: each for node, each in candidates.items() if harm[node] == least}

    def _needs_no_victims(self, state: PendingPod, pod: Pod, feasible: Mask) -> bool:
        steering, attempts, nodes = self.steering, state.attempts, self.cache.cluster.nodes
        if isinstance(state.phase, Evicting):
            return True
        steering.note_refused_at(state, pod.status.nominated_node_name)
        window_missed = attempts.window_missed_as == pod.metadata.resource_version
        attempts.window_missed_as = None
        if isinstance(state.phase, (Refused, Steered)) and steering.just_preempted(state):
            # Any event retries a pod that we refused, so this attempt may have overtaken the deletions.
            steering.back_off(state, exhausted=False)
            return True
        rows = steering.candidates(state, feasible)
        if not len(rows):
            # The scheduler may have refused our node only for a nomination that another pod had outgrown.
            doubtful = window_missed and attempts.retry_at is not None and not attempts.second_round
            return doubtful and bool(feasible[nodes.rows(list(attempts.excluded))].any())
        if not window_missed and self._scheduler_may_know_better(pod):
            # It found no node at all. A veto would be final: our writes wake only pods that we refused.
            attempts.passed_over = frozenset(nodes.names_of(np.flatnonzero(feasible)))
            return False
        if not isinstance(state.phase, Steered):
            if not window_missed:
                # It lags behind us, and the event that it has yet to see will wake the pod.
                attempts.doubted = frozenset(nodes.names_of(rows))
            steering.back_off(state, exhausted=False)
        return True

    def _scheduler_may_know_better(self, pod: Pod) -> bool:
        cluster = self.cache.cluster
        unseen = why_scheduler_only(pod, cluster) if cluster.scheduler else pod.uses_disks_or_devices
        return bool(unseen or self.pods.in_phase[Passed])

    def _narrow(self, search: VictimSearch, pod: Pod, candidates: Candidates) -> Candidates:
        cluster, kept = self.cache.cluster, {}
        permitted = search.permitted(list(candidates))
        if not filters_left_to_us(pod, cluster, placing=True) and not cluster.ledger.planned:
            # The scheduler has run every filter with the victims gone, and knows of all other holds.
            return {node: candidates[node] for node in permitted}
        for node in permitted:
            victims = candidates[node]
            given = [each for each in cluster.ledger.on_node(node) if each.uid in victims.uids]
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
