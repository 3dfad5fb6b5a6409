"""Binds the scheduler's backlog while its call waits.

The scheduler places one pod at a time, so it does nothing until we answer. It then sees the binds on its
watch and drops those pods from its queue. One cycle thus serves a whole backlog.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from heapq import nsmallest
from itertools import filterfalse, groupby, islice
from operator import attrgetter

import numpy as np

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.cache.rule_query import RuleQuery
from extender.cache.rule_verdicts import Unanswered
from extender.cluster.arrays import Mask
from extender.gangs.gang import Gang
from extender.gangs.gangs import Gangs
from extender.model.errors import Unavailable
from extender.model.gangs import gang_of
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.pods.pending import PendingPod
from extender.pods.phases import Assumed, Binding, Bound, Passed, Phase, Queued, Refused
from extender.pods.queue import GroupKey, Queue, Stage
from extender.pods.tracker import PodTracker
from extender.predicates.coverage import why_scheduler_only
from extender.scheduling.choices import Choices
from extender.scheduling.gang_binds import GangBinds
from extender.scheduling.sending import Sender
from extender.scheduling.settings import Settings
from extender.scheduling.steering import Steering
from extender.solver.commit import commit
from extender.solver.demands import likenesses
from extender.solver.plan import Demand, Plan, Ranking
from extender.solver.solve import best_of, solve, solve_in_slices
from extender.solver.view import View

# How long the scheduler's call is held, apart from the last binds.
HOLD_SECONDS = 1.0
# More make a plan cheaper for each pod, but no bind is sent while it is made.
PLANNED_AT_ONCE = 512
# With fewer replicas of each workload, a plan is no quicker than placing them one by one.
_REPLICAS_PER_PLAN = 48
# Pods placed one by one with nothing else in between, which keeps the columns in the CPU's caches.
_PLACED_PER_TURN = 16
_SORTED_AT_ONCE = 100
# A rule that takes longer goes on being asked in the background, and its pods wait for a later call.
_RULE_WAIT_SECONDS = 0.25
# The rules of a pod that opted out are asked about this many of its best nodes.
_NODES_ASKED_AFRESH = 100
# How long the binds of pods that the scheduler placed without us must have stopped.
_QUIET_SECONDS = 2.0
# Looking for parked pods that fit again takes at most this share of the time.
_PARKED_SHARE = 0.05
# The scheduler does not try such a pod, or we would refuse it, so it is ahead of nobody.
_STANDING_ASIDE = ("gated", "terminating", "check", "gang")

Placement = tuple[Pod, str, RuleQuery, Ranking | None, int]


class Batch:
    def __init__(
        self,
        cache: Cache,
        pods: PodTracker,
        gangs: Gangs,
        steering: Steering,
        sender: Sender,
        choices: Choices,
        settings: Settings,
    ) -> None:
        self.sender = sender
        self.queue = Queue(pods, cache, self._why_not)
        self.skipped = Counter[str]()
        """By reason, the pods that the scheduler placed one at a time."""
        self.runs = 0
        """The calls during which it sent binds."""
        self._cache, self._pods, self._gangs = cache, pods, gangs
        self._steering, self._choices = steering, choices
        scheduler = settings.scheduler
        usable = settings.batch and settings.live and scheduler is not None and scheduler.places
        self._off = "" if usable else "no_scheduler_config" if scheduler is None else "turned_off"
        # Otherwise the scheduler can bind a pod that we did not place, or that we placed before a restart.
        self._sees_every_bind = scheduler is not None and scheduler.binds and not scheduler.fails_open
        self._fails_open = scheduler is not None and scheduler.fails_open
        self._quiet_at = self._look_at_parked_at = float("-inf")
        self._turn = asyncio.Lock()
        self._deadline = 0.0
        self._per_second = PLANNED_AT_ONCE / HOLD_SECONDS
        """How many pods were sent, in the last call that ran out of time."""
        self._priority = 0
        """That of the pods being bound."""
        self._overtaken = False
        self._gang_binds = GangBinds(pods, gangs, sender, choices)
        gangs.reservations.can_batch = lambda state: not self._why_scheduler(state)
        pods.listeners.append(self._follow)

    @property
    def is_running(self) -> bool:
        return self._turn.locked()

    def why_not(self, pod: Pod) -> str:
        """Why a batch would not bind the pod, as a label for metrics. Empty if it would."""
        state = self._pods.pending.get(pod.uid)
        return self._why_not(state or PendingPod(pod, 0)) or self.sender.why_not

    def count_call(self, pod: Pod) -> str:
        """Returns why no batch took the pod. Empty for a retry, which is not counted."""
        if pod.is_unschedulable:
            return ""
        self.skipped[reason := self.why_not(pod) or "asked_first"] += 1
        return reason

    def note_unseen_placements(self) -> None:
        """The scheduler may hold room that we do not know of, for pods whose binds are still to come."""
        if not self._sees_every_bind:
            self._quiet_at = self._pods.clock() + _QUIET_SECONDS

    async def run(self, called: Pod) -> None:
        """Binds other pods for up to about a second."""
        if self._off or self.sender.why_not:
            return
        state = self._pods.pending.get(called.uid)
        if self._fails_open and state and not (state.is_placed or isinstance(state.phase, Passed)):
            # `place` failed, and the scheduler goes on without it.
            self.note_unseen_placements()
        async with self._turn:
            self._deadline = time.monotonic() + HOLD_SECONDS
            # Each pod is tried once in a call.
            tried, gangs_tried = {state} if state else set(), set[Gang]()
            try:
                while self._may_go_on():
                    gangs = [each for each in await self._gangs.ready_for_batch() if each not in gangs_tried]
                    chosen = await self._next_pods(called, tried)
                    if gangs := [each for each in gangs if self._goes_first(each, chosen, called)]:
                        gangs_tried.update(gangs)
                        await self._gang_binds.send(gangs, called.uid, self._deadline, self._may_bind)
                    elif chosen:
                        await self._place(chosen, tried)
                    else:
                        break
                if time.monotonic() >= self._deadline:
                    self._per_second = self.sender.sent / HOLD_SECONDS
                sent = await self.sender.finish()
            except asyncio.CancelledError:
                # The scheduler has hung up. If it is exiting, it has also given up its lease.
                self.sender.abandon()
                raise
            finally:
                self._steering.last_call_at = self._pods.clock()
        self.runs += sent

    async def _next_pods(self, called: Pod, tried: set[PendingPod]) -> list[PendingPod]:
        """The oldest pods of the highest priority that fits somewhere, unless the scheduler is due first."""
        queue, pace = self.queue, Pace(started=True)
        while queue.sort_in(_SORTED_AT_ONCE):
            await pace()
        started, self._overtaken = time.monotonic(), False
        # Parked pods are many, and seldom fit. They matter when others would pass them, or may fit like this.
        untried = [key.priority for key in queue.batchable if key.stage is Stage.UNTRIED]
        lowest, everyone = min(untried, default=None), started >= self._look_at_parked_at
        own = self._cache.key_of(called) if queue.batchable and not everyone else None
        keys = [
            key
            for key in queue.batchable
            if everyone or (lowest is not None and key.priority >= lowest) or key.key == own
        ]
        chosen: list[PendingPod] = []
        for priority, level in groupby(
            sorted(keys, key=attrgetter("priority"), reverse=True), attrgetter("priority")
        ):
            view, waiting = View(self._cache, priority), list[PendingPod]()
            for key in level:
                if pace.is_due:
                    await pace()
                    view = View(self._cache, priority)
                if key in queue.batchable and self._may_fit(view, key):
                    waiting += filterfalse(tried.__contains__, queue.batchable[key])
            if chosen := nsmallest(PLANNED_AT_ONCE, waiting, key=attrgetter("order")):
                self._priority = priority
                break
        if everyone:
            self._look_at_parked_at = started + (time.monotonic() - started) / _PARKED_SHARE * (not chosen)
        return [] if not chosen or self._is_scheduler_due(called, self._priority) else chosen

    def _goes_first(self, gang: Gang, chosen: list[PendingPod], called: Pod) -> bool:
        if gang.committed:
            return True
        ahead = not chosen or (-gang.priority, gang.created) <= chosen[0].order[:2]
        return ahead and not self._is_scheduler_due(called, gang.priority)

    def _may_fit(self, view: View, group: GroupKey) -> bool:
        """A pod that was not tried yet gets its plan in any case, since other pods may make it fit."""
        if group.stage is Stage.UNTRIED and len(self.queue.batchable[group]) == 1:
            return True
        rules = self._cache.rules.so_far(group.key)
        return bool(view.verdicts(group.key).with_rules(rules).fits().any())

    def _is_scheduler_due(self, called: Pod, priority: int) -> bool:
        """Whether a pod of a higher priority needs the scheduler, to be placed, bound or to preempt."""
        own = self._pods.pending.get(called.uid)
        if own is not None and own.is_placed and called.spec.priority > priority:
            return True
        for key, group in (*self.queue.batchable.items(), *self.queue.others.items()):
            if key.priority > priority and key.not_batched not in _STANDING_ASIDE:
                for state in islice(group, 2) if key.stage is Stage.UNTRIED else ():
                    # The scheduler is not about to take one that is backing off after an error.
                    if state.pod.uid != called.uid and state.pod.status.condition("PodScheduled") is None:
                        return True
        # Its victims may be gone before its nomination shows and holds their room.
        return any(each.pod.spec.priority > priority for each in self._steering.about_to_be_nominated())

    async def _place(self, chosen: list[PendingPod], tried: set[PendingPod]) -> None:
        if unsure := [each for each in chosen if self._cache.opt_outs.check(each.pod.metadata)]:
            # Until its owners have been read, a pod counts as opted out.
            with suppress(TimeoutError):
                async with asyncio.timeout(_RULE_WAIT_SECONDS):
                    for state in unsure:
                        await self._cache.opt_outs.resolve(state.pod.metadata)
        # What is planned and not sent in this call is lost.
        placements, sendable = None, int(self._per_second * (self._deadline - time.monotonic()))
        if sendable > 0 and self._is_worth_a_plan(first := chosen[:sendable]):
            chosen, placements = first, await self._plan([each.pod for each in first])
        tried.update(chosen)
        if placements is None:
            await self._place_one_by_one(chosen)
        else:
            while await self._has_turn() and (some := list(islice(placements, self.sender.free_slots))):
                self._send(some)
        if self._overtaken:
            tried.difference_update(chosen)

    def _is_worth_a_plan(self, chosen: list[PendingPod]) -> bool:
        workloads = {(each.pod.metadata.controller, each.pod.demand.amounts) for each in chosen}
        return len(chosen) >= _REPLICAS_PER_PLAN * len(workloads) and not any(
            self._has_counting_rule(each) or self._cache.opt_outs.check(each.pod.metadata) for each in chosen
        )

    def _has_counting_rule(self, state: PendingPod) -> bool:
        """Whether it has a rule that must see each pod placed before the next."""
        rules = self._cache.rules.by_name
        return bool(rules) and any(
            rules[name].depends_on_pods for name, _ in self._pods.class_of(state).rules
        )

    async def _plan(self, pods: list[Pod]) -> Iterator[Placement] | None:
        """Class by class. None if room is short, since the queue's order then decides who gets it."""
        classes: dict[int, list[Pod]] = {}
        for pod, likeness in zip(pods, likenesses(View(self._cache), pods), strict=True):
            classes.setdefault(likeness, []).append(pod)
        queries = [RuleQuery(self._cache, members[0], fresh=False) for members in classes.values()]
        if self._cache.rules.by_name:
            await self._ask_rules(queries)
        demands = {
            Demand(query.pod, len(members), self._allowed(query), members=members): query
            for query, members in zip(queries, classes.values(), strict=True)
        }
        plan = await solve_in_slices(self._view_behind(self._parked_ahead()), list(demands))
        return _placements(plan, demands) if plan.is_complete or len(demands) == 1 else None

    async def _place_one_by_one(self, chosen: list[PendingPod]) -> None:
        """On the live cluster, so that binds are under way while the next pods are placed."""
        cache, ahead, unanswered = self._cache, self._parked_ahead(), set[ClassKey]()
        slots = 0
        for state in chosen:
            if not slots:
                if not await self._has_turn():
                    return
                slots = min(self.sender.free_slots, _PLACED_PER_TURN)
            slots -= 1
            if not self._pods.is_current(state):
                continue
            query = RuleQuery(cache, state.pod, fresh=cache.opt_outs.check(state.pod.metadata))
            attempt, key = partial(self._place_one, state, query, ahead), self._pods.class_of(state)
            if not key.rules:
                attempt()
            elif key not in unanswered:
                try:
                    async with asyncio.timeout(_RULE_WAIT_SECONDS):
                        await query.decide(attempt)
                except (Unavailable, TimeoutError):
                    unanswered.add(key)

    def _place_one(self, state: PendingPod, query: RuleQuery, ahead: list[Demand]) -> None:
        pod, view, key = query.pod, self._view_behind(ahead), self._pods.class_of(state)
        # Kept until the commit, which then finds a new class's results ready.
        verdicts = view.verdicts(key, fresh=query.fresh)
        rows = np.flatnonzero(verdicts.fits())
        if query.fresh and key.rules and len(rows) > _NODES_ASKED_AFRESH:
            scores = view.scores.totals(pod, rows, bypass=True)
            rows = rows[np.argsort(-scores, kind="stable")[:_NODES_ASKED_AFRESH]]
        if len(rows := query.verdicts(key).passing(rows)) and self._may_bind():
            node, ranking = best_of(view, pod, rows, fresh=query.fresh)
            self._send([(pod, node, query, ranking, 0)])

    def _parked_ahead(self) -> list[Demand]:
        """The parked pods of higher priority that fit somewhere, and that only the scheduler may place."""
        ahead = [
            Demand(next(iter(group)).pod, len(group))
            for key, group in self.queue.others.items()
            if key.priority > self._priority and key.not_batched not in (*_STANDING_ASIDE, "nominated")
        ]
        return list(filter(solve(View(self._cache, self._priority), ahead, scored=False).placed, ahead))

    def _view_behind(self, ahead: list[Demand]) -> View:
        view = View(self._cache, self._priority)
        if ahead:
            solve(view, ahead, scored=False)
        return view

    async def _ask_rules(self, queries: list[RuleQuery]) -> None:
        async def ask(query: RuleQuery) -> None:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(_RULE_WAIT_SECONDS):
                    await query.decide(lambda: self._ruled(query))

        await asyncio.gather(*map(ask, queries))

    def _ruled(self, query: RuleQuery) -> Mask | None:
        """The nodes that the user's rules allow, of those that could take the pod. Can raise Unanswered."""
        if not self._cache.rules.by_name or not (key := self._cache.key_of(query.pod)).rules:
            return None
        return query.allowed(key, View(self._cache, self._priority).verdicts(key).offerable())

    def _allowed(self, query: RuleQuery) -> Mask | None:
        try:
            return self._ruled(query)
        except Unanswered:
            return np.zeros(self._cache.cluster.nodes.capacity, np.bool_)

    def _send(self, placements: Sequence[Placement]) -> None:
        by_uid = {each[0].uid: each for each in placements}
        # A pod may have come to need the scheduler since it was sorted into the queue.
        checked = [each[:3] for each in placements if not self.why_not(each[0])]
        for state in commit(self._cache, self._pods, checked, lambda node: Binding(node, batched=True)):
            pod, node, _, ranking, index = by_uid[state.pod.uid]
            self._choices.record(pod.uid, node, ranking, index, batched=True)
            self._cache.classes.count_batched(self._pods.class_of(state))
            self.sender.send(state, pod, node)

    async def _has_turn(self) -> bool:
        """Waits until more binds may be sent."""
        return await self.sender.wait_for_slots(self._deadline) and self._may_go_on() and not self._overtaken

    def _may_go_on(self) -> bool:
        return self._may_bind() and time.monotonic() < self._deadline

    def _may_bind(self) -> bool:
        pods = self._pods
        # A pod that the scheduler is choosing a node for holds room that we cannot see.
        in_the_dark = pods.in_phase[Passed] or pods.clock() < self._quiet_at
        current = self._cache.cluster.synced and pods.leading and not in_the_dark
        return current and not self.sender.why_not

    def _why_not(self, state: PendingPod) -> str:
        pod = state.pod
        if pod.metadata.deletion_timestamp:
            return "terminating"
        if state in self._gangs.checks.open:
            return "check"
        if pod.spec.scheduling_gates:
            return "gated"
        if gang_of(pod) is not None and state.planned is None and not self._gangs.is_like_any_pod(state):
            return "gang"
        if self._pods.is_nominated_by_scheduler(state):
            return "nominated"
        return self._why_scheduler(state)

    def _why_scheduler(self, state: PendingPod) -> str:
        if self._off or state.failed_binds:
            return self._off or "bind_refused"
        # A gang's plan cannot show such a rule each member before the next.
        if self._cache.rules.by_name and gang_of(state.pod) and self._has_counting_rule(state):
            return "gang"
        return why_scheduler_only(state.pod, self._cache.cluster)

    def _follow(self, state: PendingPod, before: Phase) -> None:
        if isinstance(state.phase, (Queued, Refused)):
            ahead = state.pod.spec.priority > self._priority and self._pods.is_ours(state.pod)
            self._overtaken |= ahead and self.is_running and self._why_not(state) not in _STANDING_ASIDE
        elif isinstance(state.phase, Bound):
            ours = self._choices.node_of(state.pod.uid) == state.phase.node
            answered = ours or isinstance(before, (Passed, Assumed, Binding))
            if answered and (occupant := self._cache.cluster.ledger.get(state.pod.uid)):
                occupant.chosen_by_us = ours
            if isinstance(before, (Queued, Refused)) and self._pods.is_ours(state.pod):
                self.note_unseen_placements()


def _placements(plan: Plan, queries: dict[Demand, RuleQuery]) -> Iterator[Placement]:
    members = {demand: iter(demand.members) for demand in queries}
    for step in plan.steps:
        for index, node in enumerate(step.nodes):
            yield next(members[step.demand]), node, queries[step.demand], step.ranking, index
