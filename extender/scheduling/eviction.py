"""Evicts pods, and preempts for the filters that the scheduler has left to us and so cannot see."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from extender.cache.cache import Cache
from extender.cache.rule_query import RuleQuery
from extender.cluster.ledger import Hold, Occupant
from extender.gangs.roster import Roster
from extender.model.api_server import ApiError, ClusterApi, Event
from extender.model.background import Tasks, WarnOnce
from extender.model.budget import DisruptionBudget
from extender.model.meta import ObjectMeta
from extender.pods.pending import PendingPod
from extender.pods.phases import REFUSED, Evicting, Refused
from extender.pods.tracker import PodTracker
from extender.scheduling.answers import Totals
from extender.scheduling.events import Events
from extender.scheduling.refusals import filters_left_to_us
from extender.scheduling.steering import Steering
from extender.solver.victims import VICTIM_PATIENCE_SECONDS, VictimSearch, cost
from extender.solver.view import View

log = logging.getLogger(__name__)

EVICTIONS_PER_SECOND = 10
# As many as the scheduler's own preemption compares at the least.
_PLANS_COMPARED = 100
_BUDGET_TIMEOUT_SECONDS = 2.0


@dataclass
class Evictions:
    api: ClusterApi
    events: Events
    totals: Totals
    enabled: bool
    _warn_once: WarnOnce = field(default_factory=WarnOnce)

    async def evict(self, victim: Occupant, scheduler_name: str, reason: str, note: str) -> bool:
        """Returns whether the pod is leaving or gone. It gets an event with this reason and note.

        The API server holds the eviction to the pod's budget, and sets its DisruptionTarget condition.
        """
        name, metadata = (
            f"{victim.namespace}/{victim.name}",
            ObjectMeta(victim.name, victim.namespace, victim.uid),
        )
        try:
            await self.api.evict(metadata)
        except ApiError as error:
            if error.status in (404, 409):
                return True
            key = error.status if error.status == 403 else (victim.uid, error.status)
            self._warn_once(key, "cannot evict %r: %r", name, str(error))
            return False
        self.totals.evictions += 1
        action = "Preempting" if reason == "Preempted" else "Evicting"
        self.events.add(Event.about(metadata, scheduler_name, reason, action, note))
        log.info("evicted %r from %r: %r", name, victim.node, note)
        return True


@dataclass
class Evictor:
    api: ClusterApi
    cache: Cache
    pods: PodTracker
    roster: Roster
    steering: Steering
    evictions: Evictions
    tasks: Tasks
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _warn_once: WarnOnce = field(default_factory=WarnOnce)

    @property
    def enabled(self) -> bool:
        return self.evictions.enabled

    async def read_budgets(self) -> list[DisruptionBudget] | None:
        """None if they cannot be read now."""
        try:
            async with asyncio.timeout(_BUDGET_TIMEOUT_SECONDS):
                return await self.api.list_budgets()
        except (ApiError, TimeoutError) as error:
            self._warn_once(type(error).__name__, "cannot list pod disruption budgets: %r", error)
            return None

    async def make_room(self, state: PendingPod, query: RuleQuery, among: Sequence[str] | None) -> None:
        """Reserves the cheapest node, then evicts in the background."""
        budgets = await self.read_budgets()
        await query.decide(lambda: self._start(state, query, among, budgets))

    def end_overdue(self) -> None:
        for state in list(self.pods.in_phase[Evicting]):
            if isinstance(state.phase, Evicting) and self.pods.clock() >= state.phase.until:
                state.stuck_victims |= state.phase.victims
                self._give_up(state, "its victims did not leave in time")

    def _start(
        self,
        state: PendingPod,
        query: RuleQuery,
        among: Sequence[str] | None,
        budgets: Sequence[DisruptionBudget] | None,
    ) -> None:
        if not (
            self.cache.cluster.synced and isinstance(state.phase, Refused) and self.pods.is_ours(state.pod)
        ):
            return
        plan = None if budgets is None else self._cheapest_plan(state, query, among, budgets)
        if plan is None:
            # Neither a budget that allows more nor the end of a bind makes the scheduler retry it.
            self.steering.back_off(state, exhausted=True)
            return
        node, victims = plan
        until = self.pods.clock() + VICTIM_PATIENCE_SECONDS
        phase = Evicting(node, frozenset(each.uid for each in victims), until)
        self.pods.move(state, phase, "evicting would make room")
        self.tasks.start(self._evict(state, phase, victims))

    def _cheapest_plan(
        self,
        state: PendingPod,
        query: RuleQuery,
        among: Sequence[str] | None,
        budgets: Sequence[DisruptionBudget],
    ) -> tuple[str, list[Occupant]] | None:
        cache, pod = self.cache, query.pod
        key = cache.key_of(pod)
        verdicts = View.for_pod(cache, pod).verdicts(key, fresh=query.fresh).with_rules(query.verdicts(key))
        if len(self.steering.candidates(state, verdicts.fits())):
            return None
        search = VictimSearch(cache, pod, verdicts.rules, budgets, state.stuck_victims)
        allowed = (
            (node, victims)
            for node, victims in search.plans(filters_left_to_us(pod, cache.cluster, placing=True), among)
            if node not in state.attempts.excluded and not search.budget_violations(victims)
            # A bind may yet fail, and the eviction would then delete a pod that was in nobody's way.
            if all(each.hold is Hold.BOUND for each in victims)
        )
        compared, broken = islice(allowed, _PLANS_COMPARED), self.roster.gangs_broken
        return min(compared, key=lambda plan: cost(plan[1], broken(plan[1])), default=None)

    async def _evict(self, state: PendingPod, phase: Evicting, victims: list[Occupant]) -> None:
        for victim in victims:
            async with self._turn:
                if state.phase is not phase:
                    return
                current = self.cache.cluster.ledger.get(victim.uid)
                if current is None or current.terminating:
                    continue
                note = f"Preempted by pod {state.pod.uid} on node {victim.node}"
                left = await self.evictions.evict(victim, state.pod.spec.scheduler_name, "Preempted", note)
                if not left and state.phase is phase:
                    self._give_up(state, "an eviction was refused")
                await asyncio.sleep(1 / EVICTIONS_PER_SECOND)

    def _give_up(self, state: PendingPod, why: str) -> None:
        self.pods.move(state, REFUSED, why)
        self.steering.back_off(state, exhausted=True)
