"""The engine: cluster events in, the scheduler's answers out."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict

from extender.cache.classes import Scope
from extender.checks.policy import CheckPolicy
from extender.cluster.ledger import Hold
from extender.model.api_server import ClusterApi
from extender.model.config import Config
from extender.model.kinds import GROUP_KINDS, POD, Kind, KubeObject
from extender.model.pod import Pod
from extender.model.pod_group import PodGroup
from extender.rules.base import RuleTotals
from extender.rules.build import build_rules
from extender.scheduling.admin import Admin
from extender.scheduling.admission.admission import Admission
from extender.scheduling.answers import (
    Classification,
    FilterResult,
    Invalidation,
    Selection,
    Stats,
    Victims,
)
from extender.scheduling.assumptions import Assumptions
from extender.scheduling.binding import Binder
from extender.scheduling.context import Context
from extender.scheduling.eviction import Evictor
from extender.scheduling.foresight import Foresight
from extender.scheduling.placement import Placement
from extender.scheduling.preemption import Preemption
from extender.scheduling.settings import Settings
from extender.scheduling.steering import Steering
from extender.scheduling.waking import Waker
from extender.scheduling.writer import Writer

MAX_PRIORITY = 10
# Timers take a twentieth of the time, or half while they have pods to nominate, and run every second.
_SHORTEST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 1.0
_PAUSE_PER_BUSY_SECOND = 20
_SWEEP_SECONDS = 1.0
_DEFAULT_SETTINGS = Settings()


class Engine:
    """Not thread-safe: one event loop makes every call."""

    def __init__(
        self,
        api: ClusterApi,
        settings: Settings = _DEFAULT_SETTINGS,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.context = context = Context(api, settings, clock)
        self._pods = self.pods = context.pods
        self.api, self.cluster, self.cache, self.clock = api, context.cluster, context.cache, clock
        writer = Writer(context)
        self._assumptions = Assumptions(context)
        self._steering = Steering(context, writer)
        self.admission = Admission(context, self._steering, writer)
        gate = self.admission.gate
        self._waker = Waker(context, self._steering, gate)
        self._foresight = Foresight(context, self._steering, gate)
        self._placement = Placement(
            context, self._assumptions, self._steering, Evictor(context, self._steering), gate
        )
        self._preemption = Preemption(context, self._steering, gate)
        self._binder = Binder(context, self._assumptions, self._steering, gate)
        self._admin = Admin(context, self._waker)
        self._sweep_at = clock()
        self.watch_age_seconds = 0.0
        """How long ago the source of state last knew itself to be current."""

    @property
    def settings(self) -> Settings:
        return self.context.settings

    @property
    def synced(self) -> bool:
        return self.context.synced

    def set_synced(self, synced: bool) -> None:
        regained, self.cluster.synced = synced and not self.context.synced, synced
        if regained:
            self._waker.adopt_soon()
            self._pods.roster.inherit()
            self.admission.resume()

    def set_leading(self, leading: bool) -> None:
        """Whether our scheduler holds its lease. Without it we reserve and write nothing."""
        if leading == self._pods.leading:
            return
        self._pods.leading = leading
        self.admission.note_new_leader()
        if leading:
            self._waker.adopt_soon()
        else:
            self._pods.waiting.clear()
        for state in self._pods.pending.values():
            if not leading:
                state.target = state.search = state.write = None
                state.our_nomination = ""
            self._pods.settle(state)
        self.admission.resume()

    def put(self, obj: KubeObject) -> None:
        if isinstance(obj, PodGroup):
            self._pods.roster.put_group(obj)
            return
        if not isinstance(obj, Pod):
            self.context.cluster.put(obj)
            return
        if obj.spec.node_name:
            self._assumptions.note_bound(obj.uid)
        first_seen = obj.uid not in self._pods.pending
        state = self._pods.from_watch(obj)
        if state is not None:
            if state.pod is obj:
                self._steering.follow_watch(state)
            if first_seen and obj.spec.scheduler_name in self._pods.scheduler_names:
                self.context.opt_outs.check(obj.metadata)
                self._foresight.note_arrival(state)

    def remove(self, obj: KubeObject) -> None:
        if isinstance(obj, Pod):
            self._pods.forget(obj.uid)
        elif isinstance(obj, PodGroup):
            self._pods.roster.remove_group(obj)
        else:
            self.context.cluster.remove(obj)

    def begin_list(self, kind: Kind[KubeObject]) -> None:
        if kind is POD:
            self._pods.begin_list()

    def retain(self, kind: Kind[KubeObject], uids: set[str]) -> None:
        """After a full list: whatever it lacks was deleted."""
        if kind is POD:
            self._pods.retain(uids)
        elif kind.name in GROUP_KINDS:
            self._pods.roster.retain_groups(kind.name, uids)
        else:
            self.context.cluster.retain(kind, uids)

    async def run(self) -> None:
        try:
            while True:
                started = time.monotonic()
                work_left = self.run_timers()
                busy = time.monotonic() - started
                pause = max(_SHORTEST_PAUSE_SECONDS, busy * _PAUSE_PER_BUSY_SECOND)
                await asyncio.sleep(busy if work_left else min(_LONGEST_PAUSE_SECONDS, pause))
        finally:
            self.context.tasks.cancel()
            for rule in self.context.book.by_name.values():
                await rule.close()

    async def reconfigure(self, config: Config) -> None:
        """Raises BadField, and then changes nothing. Rules that are unchanged keep their results."""
        checks = CheckPolicy(config.checks)
        running = tuple(self.context.book.by_name.values())
        rules = await asyncio.to_thread(build_rules, config, running)
        retired = self.context.configure(config, rules, checks)
        if rules != running:
            self._admin.wake(Scope())
        for rule in retired:
            await rule.close()

    def rule_totals(self) -> dict[str, RuleTotals]:
        return {name: rule.totals for name, rule in self.context.book.by_name.items()}

    def run_timers(self) -> bool:
        """Returns whether there is more work than one round takes."""
        work_left = self._waker.run_round() | self.admission.run_round() | self._foresight.run_round()
        if (now := self.context.clock()) >= self._sweep_at:
            self._sweep_at = now + _SWEEP_SECONDS
            self._assumptions.check_overdue()
            self.context.opt_outs.forget_unused()
        return work_left

    async def filter(self, pod: Pod, offered: Sequence[str]) -> FilterResult:
        return await self._placement.answer(pod, offered, placing=False)

    async def place(self, pod: Pod, offered: Sequence[str]) -> FilterResult:
        return await self._placement.answer(pod, offered, placing=True)

    async def prioritize(self, pod: Pod, offered: Sequence[str]) -> dict[str, int]:
        """The weighted total of `place`, as a share of the highest possible one. Unknown nodes get 0."""
        context = self.context
        bypass = await context.receive(pod)
        scores = dict.fromkeys(offered, 0)
        rows = context.nodes.rows([name for name in scores if name in context.nodes])
        if len(rows) and (highest := context.scores.highest_total(pod)):
            context.ledger.view_as(pod.spec.priority)
            own = context.ledger.get(pod.uid)
            with context.ledger.without([own] if own else []):
                totals = context.scores.totals(pod, rows, bypass=bypass)
            rounded = (totals * MAX_PRIORITY + highest // 2) // highest
            scores.update(zip(context.nodes.names_of(rows), rounded.tolist(), strict=True))
        return scores

    async def preempt(self, pod: Pod, candidates: dict[str, Victims]) -> dict[str, Victims]:
        return await self._preemption.answer(pod, candidates)

    async def bind(self, namespace: str, name: str, uid: str, node: str) -> None:
        await self._binder.bind(namespace, name, uid, node)

    async def classify(self, pod: Pod) -> Classification:
        return await self._admin.classify(pod)

    def why_waiting(self, pod: Pod) -> list[str]:
        """What its gang and its checks hold it back for. The pod need not exist."""
        return self.admission.why_waiting(pod)

    def invalidate(self, selection: Selection) -> Invalidation:
        return self._admin.invalidate(selection)

    def stats(self) -> Stats:
        context = self.context
        classes, holds = context.classes, context.ledger.counts
        return Stats(
            synced=context.synced,
            generation=classes.generation,
            classes=len(classes),
            nodes=len(context.nodes),
            bound_pods=holds[Hold.BOUND],
            pending_pods=len(self._pods.pending),
            assumed_pods=holds[Hold.ASSUMED],
            reserved_pods=context.ledger.reserved,
            refused_pods=sum(
                bool(each.search and each.search.refused) for each in self._pods.waiting.values()
            ),
            hits=classes.hits,
            misses=classes.misses,
            bypasses=classes.bypasses,
            evicted_classes=classes.evictions,
            audits=classes.audits,
            audit_mismatches=classes.audit_mismatches,
            invalid_opt_outs=context.opt_outs.invalid_values,
            **asdict(context.totals),
        )
