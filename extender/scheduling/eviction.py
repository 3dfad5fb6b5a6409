"""`--preempt`: evicts for pods that only spread or anti-affinity blocks, which the scheduler cannot see."""

import asyncio
import logging
from collections.abc import Sequence
from itertools import islice

from extender.cluster.ledger import Occupant
from extender.model.api_server import ApiError
from extender.model.budget import DisruptionBudget
from extender.model.meta import ObjectMeta
from extender.scheduling.context import Context
from extender.scheduling.inquiry import Inquiry
from extender.scheduling.pending import Pending, Target
from extender.scheduling.steering import Steering
from extender.scheduling.victims import VictimSearch, cost

log = logging.getLogger(__name__)

EVICTIONS_PER_SECOND = 10
# As many as the scheduler's own preemption compares at the least.
_PLANS_COMPARED = 100
_BUDGET_TIMEOUT_SECONDS = 2.0


async def read_budgets(context: Context) -> list[DisruptionBudget] | None:
    """None if they cannot be read now."""
    try:
        async with asyncio.timeout(_BUDGET_TIMEOUT_SECONDS):
            return await context.api.list_budgets()
    except (ApiError, TimeoutError) as error:
        context.warn_once(("budgets", type(error).__name__), "cannot list pod disruption budgets: %r", error)
        return None


class Evictor:
    def __init__(self, context: Context, steering: Steering) -> None:
        self._context = context
        self._pods = context.pods
        self._steering = steering
        self._turn = asyncio.Lock()

    async def make_room(self, state: Pending, inquiry: Inquiry, among: Sequence[str] | None) -> None:
        """Reserve the cheapest node, then evict in the background."""
        budgets = await read_budgets(self._context)
        await inquiry.decide(lambda: self._start(state, inquiry, among, budgets))

    def _start(
        self,
        state: Pending,
        inquiry: Inquiry,
        among: Sequence[str] | None,
        budgets: Sequence[DisruptionBudget] | None,
    ) -> None:
        context = self._context
        if not (context.synced and self._pods.is_current(state) and self._pods.is_ours(state.pod)):
            return
        if state.target is not None or state.assumption is not None:
            return
        with self._pods.deciding(state):
            plan = None if budgets is None else self._cheapest_plan(state, inquiry, among, budgets)
            if plan is None:
                # A budget that allows more is no event to the scheduler.
                self._steering.back_off(state, exhausted=True)
            else:
                node, victims = plan
                state.target = Target(node, context.clock(), victims=frozenset(each.uid for each in victims))
                context.tasks.start(self._evict(state, state.target, victims))

    def _cheapest_plan(
        self,
        state: Pending,
        inquiry: Inquiry,
        among: Sequence[str] | None,
        budgets: Sequence[DisruptionBudget],
    ) -> tuple[str, list[Occupant]] | None:
        context, pod = self._context, inquiry.pod
        key = context.cache.key_of(pod)
        tried, verdicts = self._pods.search_of(state), inquiry.verdicts(key)
        if len(self._steering.candidates(tried, verdicts.fits())):
            return None
        search = VictimSearch(context.cluster, pod, key, verdicts.rules, budgets)
        allowed = (
            (node, victims)
            for node, victims in search.plans(among)
            if node not in tried.excluded and not search.budget_violations(victims)
        )
        return min(islice(allowed, _PLANS_COMPARED), key=lambda plan: cost(plan[1]), default=None)

    async def _evict(self, state: Pending, target: Target, victims: list[Occupant]) -> None:
        for victim in victims:
            async with self._turn:
                if state.target is not target:
                    return
                current = self._context.ledger.get(victim.uid)
                if current is None or current.terminating:
                    continue
                evicted = await self._evict_one(state, victim)
                if not evicted and state.target is target:
                    self._steering.drop_target(state)
                    self._steering.back_off(state, exhausted=True)
                    self._pods.settle(state)
                await asyncio.sleep(1 / EVICTIONS_PER_SECOND)

    async def _evict_one(self, state: Pending, victim: Occupant) -> bool:
        name = f"{victim.namespace}/{victim.name}"
        try:
            await self._context.api.evict(ObjectMeta(victim.name, victim.namespace, victim.uid))
        except ApiError as error:
            if error.status in (404, 409):
                return True
            log.warning("cannot evict %r for %r: %r", name, state.pod.full_name, str(error))
            return False
        self._context.totals.evictions += 1
        log.info("evicted %r from %r for %r", name, victim.node, state.pod.full_name)
        return True
