"""The engine: cluster events in, the scheduler's answers out. It only connects the parts."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from extender.cache.cache import Cache
from extender.cache.classes import Scope
from extender.cache.opt_out import OptOuts
from extender.checks.policy import CheckPolicy
from extender.cluster.cluster import Cluster
from extender.cluster.ledger import Hold
from extender.gangs.gangs import Gangs
from extender.model.api_server import ClusterApi
from extender.model.background import Tasks, WarnOnce
from extender.model.config import Config
from extender.model.kinds import GROUP_KINDS, POD, Kind, KubeObject
from extender.model.pod import Pod
from extender.model.pod_group import PodGroup
from extender.pods.pending import Attempts
from extender.pods.phases import Collecting, Evicting, Refused, Steered
from extender.pods.tracker import PodTracker
from extender.rules.base import RuleTotals
from extender.rules.build import build_rules
from extender.scheduling.answers import (
    Classification,
    FilterResult,
    Invalidation,
    Selection,
    Stats,
    Totals,
    Victims,
)
from extender.scheduling.assumptions import Assumptions
from extender.scheduling.batch import Batch
from extender.scheduling.binding import Binder
from extender.scheduling.choices import Choices
from extender.scheduling.cycle import Cycle
from extender.scheduling.events import Events
from extender.scheduling.eviction import Evictions, Evictor
from extender.scheduling.gang_events import GangEvents
from extender.scheduling.held_back import HeldBack
from extender.scheduling.invalidation import scope_of
from extender.scheduling.preemption import Preemption
from extender.scheduling.sending import Sender
from extender.scheduling.settings import Settings
from extender.scheduling.steering import Steering
from extender.scheduling.waking import Waker
from extender.scheduling.writer import Writer
from extender.solver.view import View

MAX_PRIORITY = 10
# Timers take a twentieth of the time, or half while they have work left, and run every second.
_SHORTEST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 1.0
_PAUSE_PER_BUSY_SECOND = 20
_SWEEP_SECONDS = 1.0
_SORTED_PER_ROUND = 300
# Seldom, since every pending pod is then classified again.
_FORGET_SECONDS = 3600.0
_DEFAULT_SETTINGS = Settings()


class Engine:
    """Not thread-safe: one event loop makes every call."""

    def __init__(
        self,
        api: ClusterApi,
        settings: Settings = _DEFAULT_SETTINGS,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.api, self.settings, self.clock = api, settings, clock
        self.watch_age_seconds = 0.0
        """How long ago the source of state last knew itself to be current."""
        self.tasks, self._totals = tasks, totals = Tasks(), Totals()
        self.cluster = cluster = Cluster(settings.scheduler)
        opt_outs = OptOuts(api, tasks, clock)
        self.cache = cache = Cache(cluster, opt_outs, settings.config, settings.audit_fraction, clock)
        cache.configure(settings.config, build_rules(settings.config))
        self.pods = pods = PodTracker(cache, settings.scheduler_names, clock)
        self.events = Events(api, tasks, settings.scheduler)
        evictions = Evictions(api, self.events, totals, settings.preempt)
        self.gangs = gangs = Gangs(api, cache, pods, evictions, tasks, live=settings.live)
        self.checks = gangs.checks
        self.choices = Choices()
        writer = Writer(api, tasks, clock)
        self._assumptions = assumptions = Assumptions(api, cluster, pods, tasks, live=settings.live)
        self._steering = steering = Steering(cluster, pods, writer, totals)
        self._held_back = held_back = HeldBack(cluster, pods, gangs, steering, writer)
        self._evictor = evictor = Evictor(api, cache, pods, gangs.roster, steering, evictions, tasks)
        self._binder = Binder(api, cache, pods, gangs, assumptions)
        sender = Sender(api, pods, self._binder, self.events, tasks, totals, settings.scheduler)
        self.batch = batch = Batch(cache, pods, gangs, steering, sender, self.choices, settings)
        self._waker = Waker(cache, pods, batch.queue, gangs, steering, held_back, tasks, totals)
        self._preemption = Preemption(cache, pods, gangs, assumptions, steering, held_back, evictor, totals)
        self._cycle = Cycle(
            cache, pods, gangs, assumptions, steering, held_back, evictor, batch, self.choices, totals
        )
        self._gang_events = GangEvents(gangs.roster, self.events)
        self._sweep_at, self._forget_at = clock(), clock() + _FORGET_SECONDS
        self._warn_once = WarnOnce()

    # What the watches report.

    @property
    def synced(self) -> bool:
        return self.cluster.synced

    def set_synced(self, synced: bool) -> None:
        regained, self.cluster.synced = synced and not self.synced, synced
        if regained:
            self._waker.adopt_soon()
            self.batch.note_unseen_placements()
            self.gangs.note_synced()

    def set_leading(self, leading: bool) -> None:
        """Whether our scheduler holds its lease. Without it we reserve and write nothing."""
        if leading != self.pods.leading:
            self.gangs.stand_down()
            self.pods.set_leading(leading)
            self.batch.sender.note_leading()
            self._waker.adopt_soon()
            self.gangs.resume()

    def put(self, obj: KubeObject) -> None:
        if isinstance(obj, PodGroup):
            self.gangs.roster.put_group(obj)
        elif not isinstance(obj, Pod):
            self.cluster.put(obj)
        elif obj.spec.node_name:
            self.pods.from_watch(obj)
            self.batch.sender.note_watched(obj)
        else:
            if obj.uid not in self.pods.pending and obj.spec.scheduler_name in self.pods.scheduler_names:
                # Its owners are read now, and not while the scheduler waits.
                self.cache.opt_outs.check(obj.metadata)
            self.pods.from_watch(obj)

    def remove(self, obj: KubeObject) -> None:
        if isinstance(obj, Pod):
            self.pods.forget(obj.uid)
            self.batch.sender.note_gone(obj.uid)
        elif isinstance(obj, PodGroup):
            self.gangs.roster.remove_group(obj)
        else:
            self.cluster.remove(obj)

    def begin_list(self, kind: Kind[KubeObject]) -> None:
        if kind is POD:
            self.pods.begin_list()

    def retain(self, kind: Kind[KubeObject], uids: set[str]) -> None:
        """After a full list: whatever it lacks was deleted."""
        if kind is POD:
            self.pods.retain(uids)
        elif kind.name in GROUP_KINDS:
            self.gangs.roster.retain_groups(kind.name, uids)
        else:
            self.cluster.retain(kind, uids)

    # The scheduler's verbs.

    async def place(self, pod: Pod, offered: Sequence[str]) -> FilterResult:
        fresh, scheduler = await self._receive_call(pod), self.settings.scheduler
        skipped = self.batch.count_call(pod)
        # When failing open, the scheduler must have its one node before a call is held.
        batching = not (scheduler and scheduler.fails_open)
        answer = await self._cycle.answer(pod, offered, placing=True, fresh=fresh, batching=batching)
        # Only now, since the answer may be what caches the class.
        if skipped and (state := self.pods.pending.get(pod.uid)):
            self.cache.classes.note_skipped(self.pods.class_of(state), skipped)
        return answer

    async def hold_for_batch(self, pod: Pod, offered: Sequence[str]) -> FilterResult:
        """The `batch` verb, which follows `place` when failing open. It passes what it is offered."""
        await self.batch.run(pod)
        return FilterResult(list(offered))

    async def filter(self, pod: Pod, offered: Sequence[str]) -> FilterResult:
        fresh = await self._receive_call(pod)
        return await self._cycle.answer(pod, offered, placing=False, fresh=fresh, batching=False)

    async def prioritize(self, pod: Pod, offered: Sequence[str]) -> dict[str, int]:
        """The weighted total of `place`, as a share of the highest possible one. Unknown nodes get 0."""
        fresh, nodes, scores = await self.receive(pod), self.cluster.nodes, dict.fromkeys(offered, 0)
        rows = nodes.rows([name for name in scores if name in nodes])
        if len(rows) and (highest := self.cache.scores.highest_total(pod)):
            totals = View.for_pod(self.cache, pod).scores.totals(pod, rows, bypass=fresh)
            rounded = (totals * MAX_PRIORITY + highest // 2) // highest
            scores.update(zip(nodes.names_of(rows), rounded.tolist(), strict=True))
        return scores

    async def preempt(self, pod: Pod, candidates: dict[str, Victims]) -> dict[str, Victims]:
        return await self._preemption.answer(pod, candidates, fresh=await self.receive(pod))

    async def bind(self, namespace: str, name: str, uid: str, node: str) -> None:
        await self._binder.bind(namespace, name, uid, node)

    async def receive(self, pod: Pod) -> bool:
        """The start of every verb that carries a pod. Returns whether the pod has opted out of the cache."""
        self.cluster.require_sync()
        self._steering.last_call_at = self.clock()
        for name in (*dict(pod.unknown_fields), *pod.unknown_parts):
            self._totals.unknown_spec_fields += 1
            message = (
                "pods have the spec field %.64r, which eqclass does not know: it is hashed but not evaluated"
            )
            self._warn_once(name[:64], message, name)
        fresh = await self.cache.opt_outs.resolve(pod.metadata)
        self.cluster.require_sync()
        return fresh

    async def _receive_call(self, pod: Pod) -> bool:
        fresh = await self.receive(pod)
        if self.pods.adopt_scheduler(pod.spec.scheduler_name):
            self._waker.adopt_soon()
        return fresh

    # Timers.

    async def run(self) -> None:
        try:
            while True:
                started = time.monotonic()
                work_left = self.run_timers()
                busy = time.monotonic() - started
                pause = max(_SHORTEST_PAUSE_SECONDS, busy * _PAUSE_PER_BUSY_SECOND)
                await asyncio.sleep(busy if work_left else min(_LONGEST_PAUSE_SECONDS, pause))
        finally:
            await self.events.finish()
            self.tasks.cancel()
            for rule in self.cache.rules.by_name.values():
                await rule.close()

    def run_timers(self) -> bool:
        """Returns whether there is more work than one round takes."""
        work_left = False
        if self.synced and self.pods.leading:
            self._steering.run_timers()
            self._evictor.end_overdue()
            if self.settings.live and not self.batch.is_running:
                self._waker.adopt_if_due()
                self.batch.queue.check_groups(_SORTED_PER_ROUND)
                work_left = self.batch.queue.sort_in(_SORTED_PER_ROUND) or self._waker.run_round()
            work_left |= self.gangs.run_round(batching=self.batch.is_running)
            self._held_back.run_round()
            self._gang_events.run_round(self.clock())
        if (now := self.clock()) >= self._sweep_at:
            self._sweep_at = now + _SWEEP_SECONDS
            self._assumptions.check_overdue()
            self.cache.opt_outs.forget_unused()
        if now >= self._forget_at:
            self._forget_at = now + _FORGET_SECONDS
            self.cluster.forget_readings()
        return work_left

    # What operators ask.

    async def reconfigure(self, config: Config) -> None:
        """Raises BadField, and then changes nothing. Rules that are unchanged keep their results."""
        policy, running = CheckPolicy(config.checks), tuple(self.cache.rules.by_name.values())
        rules = await asyncio.to_thread(build_rules, config, running)
        self.settings, self.checks.policy = replace(self.settings, config=config), policy
        retired = self.cache.configure(config, rules)
        self.pods.review()
        if rules != running:
            self._retry_refused(Scope())
        for rule in retired:
            await rule.close()

    async def classify(self, pod: Pod) -> Classification:
        self.cluster.require_sync()
        opted_out = await self.cache.opt_outs.resolve(pod.metadata)
        return Classification(self.cache.key_of(pod).id, opted_out)

    def why_waiting(self, pod: Pod) -> list[str]:
        """What its gang and its checks hold it back for. The pod need not exist."""
        return self.gangs.listing.why_waiting(pod)

    def invalidate(self, selection: Selection) -> Invalidation:
        self.cluster.require_sync()
        scope = scope_of(selection, self.cache)
        invalidated = self.cache.invalidate(scope)
        if scope.nodes is None or scope.nodes.any():
            self._retry_refused(scope)
        unknown = [name for name in dict.fromkeys(selection.nodes) if name not in self.cluster.nodes]
        return Invalidation(invalidated, self.cache.classes.generation, unknown)

    def _retry_refused(self, scope: Scope) -> None:
        """Refused pods forget what was tried. Those that fit are woken, and so is one of each class."""
        covered = {}
        for state in self.pods.in_phase[Refused]:
            key = self.pods.class_of(state)
            if first := key not in covered:
                covered[key] = scope.covers(key.id, key)
            if covered[key]:
                state.attempts = Attempts()
                if first:
                    self._steering.wake_after(state, 0)
        self._waker.look_again()

    @property
    def seconds_since_last_call(self) -> float:
        return self.clock() - self._steering.last_call_at

    def rule_totals(self) -> dict[str, RuleTotals]:
        return {name: rule.totals for name, rule in self.cache.rules.by_name.items()}

    def stats(self) -> Stats:
        classes, ledger = self.cache.classes, self.cluster.ledger
        return Stats(
            synced=self.synced,
            generation=classes.generation,
            classes=len(classes),
            nodes=len(self.cluster.nodes),
            bound_pods=ledger.counts[Hold.BOUND],
            pending_pods=len(self.pods.pending),
            assumed_pods=ledger.counts[Hold.ASSUMED],
            reserved_pods=ledger.reserved,
            refused_pods=sum(
                len(self.pods.in_phase[phase]) for phase in (Refused, Steered, Evicting, Collecting)
            ),
            hits=classes.hits,
            misses=classes.misses,
            bypasses=classes.bypasses,
            evicted_classes=classes.evictions,
            audits=classes.audits,
            audit_mismatches=classes.audit_mismatches,
            invalid_opt_outs=self.cache.opt_outs.invalid_values,
            **asdict(self._totals),
        )
