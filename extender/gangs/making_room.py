"""Gets room for a complete gang that does not fit: by preemption, or by keeping what frees up."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable
from math import inf
from typing import Protocol

import numpy as np

from extender.cache.cache import Cache
from extender.cluster.arrays import Integers, Rows
from extender.cluster.ledger import Occupant
from extender.gangs import planner, topology
from extender.gangs.gang import Gang, KeptRoom, Wait
from extender.gangs.planner import Attempt
from extender.gangs.quorum import Quorum
from extender.gangs.roles import Role
from extender.gangs.roster import Roster
from extender.gangs.victims import find_room
from extender.model.background import Tasks, doubled
from extender.model.budget import DisruptionBudget
from extender.model.quantity import counted
from extender.model.rule_config import seconds
from extender.pods.phases import Collecting, Refused
from extender.pods.tracker import PodTracker
from extender.solver.victims import VICTIM_PATIENCE_SECONDS, covered_by
from extender.solver.view import View

# Each round of a search looks at every node once for each.
MAX_ROLES = 64
_EVICTIONS_IN_FLIGHT = 16
_BUDGET_ROUNDS = 4
# For changes that move no version of the cluster, such as a budget that allows more.
_LOOK_AGAIN_SECONDS = 5.0
_REFUSAL_SECONDS = 60.0
_LEAVING = -(2**40)


class Evictions(Protocol):
    enabled: bool

    async def evict(self, victim: Occupant, scheduler_name: str, reason: str, note: str) -> bool: ...


class MakingRoom:
    def __init__(
        self, cache: Cache, pods: PodTracker, roster: Roster, evictions: Evictions, tasks: Tasks
    ) -> None:
        self._cache, self._pods, self._roster, self._evictions = cache, pods, roster, evictions
        self._tasks, self._clock, self._ledger = tasks, pods.clock, cache.cluster.ledger
        self._slots = asyncio.Semaphore(_EVICTIONS_IN_FLIGHT)
        self._evicted: set[str] = set()
        """The watch may not show yet that they are leaving."""

    def update(self, gang: Gang, quorum: Quorum, roles: list[Role]) -> bool:
        """For a gang whose plan has just failed. Returns whether it searched for pods that could leave."""
        now = self._clock()
        wait = gang.wait = gang.wait or Wait(now)
        if len(roles) > MAX_ROLES:
            wait.room = None
            self._hold(
                gang, wait, quorum, f"with over {MAX_ROLES} kinds of member it neither preempts nor collects"
            )
            return False
        self._end_if_overdue(wait)
        searched = False
        if wait.room and wait.room.preempts and not self._still_helps(wait.room, quorum, roles):
            wait.room, wait.search_at = None, 0.0
        if wait.room and wait.room.preempts:
            gang.due_at = wait.room.until
        elif now < wait.search_at and wait.candidates == quorum.candidates:
            gang.due_at = wait.search_at
        else:
            searched, wait.candidates = True, quorum.candidates
            wait.room = self._preempt(gang, wait, quorum, roles) or self._collect(wait, quorum, roles)
            # With nobody to wait for, it has found an arrangement that the plan missed and will now follow.
            unsettled = wait.budget or (wait.room and not wait.room.leaving)
            moments = [wait.collect_at, wait.evict_at, wait.room.until if wait.room else inf]
            moments += [now + _LOOK_AGAIN_SECONDS if unsettled else inf, *wait.spared.values()]
            gang.due_at = min(each for each in moments if each > now)
        blocked = f"the disruption budget {wait.budget} keeps it from preempting"
        self._hold(gang, wait, quorum, blocked if wait.budget else "")
        return searched

    def cheapest_victims(
        self, quorum: Quorum, roles: list[Role], spared: Collection[str] = ()
    ) -> tuple[Attempt | None, str]:
        """A plan with victims of lower priority. Or else the disruption budget that is in the way, if any."""
        self._evicted = {uid for uid in self._evicted if self._ledger.get(uid)}
        kept, budget, priority = set(spared), "", quorum.priority

        def may_leave(pods: list[Occupant]) -> list[Occupant]:
            return [
                each
                for each in pods
                if (each.traits.priority < priority or each.terminating) and each.uid not in kept
            ]

        for _ in range(_BUDGET_ROUNDS):
            found = find_room(self._cache, quorum, roles, may_leave, self._costs, self._promised(quorum))
            staying = [each for each in found.victims if not self._is_leaving(each)] if found else []
            if not (exceeded := self._exceeded(staying)):
                return found, "" if found else budget
            for each, covered in exceeded:
                # It gets to keep as many of the chosen victims as it allows, and no others.
                budget = f"{each.metadata.namespace}/{each.metadata.name}"
                allowed = set(covered[: max(0, each.status.disruptions_allowed)])
                everyone = (
                    pod for name in self._cache.cluster.nodes.uids for pod in self._ledger.on_node(name)
                )
                kept.update(
                    pod.uid
                    for pod in covered_by(each, everyone)
                    if not (pod in allowed or self._is_leaving(pod))
                )
        return None, budget

    def _end_if_overdue(self, wait: Wait) -> None:
        now, room = self._clock(), wait.room
        wait.spared = {uid: end for uid, end in wait.spared.items() if now < end and self._ledger.get(uid)}
        if room is not None and now >= room.until:
            wait.spared |= dict.fromkeys(room.leaving, inf)
            # The pods that it has kept waiting get their turn.
            wait.room, wait.search_at = None, 0.0
            wait.collect_at = now + seconds(self._cache.config.gangs.timeout)

    def _still_helps(self, room: KeptRoom, quorum: Quorum, roles: list[Role]) -> bool:
        gone, hints = list(filter(None, map(self._ledger.get, room.leaving))), room.nodes

        def search(part: Quorum, confined: list[Role]) -> Attempt:
            return planner.search(self._cache, part, confined, hints, gone)

        def held_domain(view: View, roles: list[Role], domain_of: Rows, needed: int) -> list[int]:
            return [
                each
                for each in set(domain_of[view.cluster.nodes.rows(list(hints.values()))].tolist())
                if each
            ]

        found = topology.within_domains(
            self._cache, topology.without_preferences(quorum), roles, search, held_domain
        )
        if not isinstance(found, str):
            room.nodes = found.plan
        return not isinstance(found, str)

    def _preempt(self, gang: Gang, wait: Wait, quorum: Quorum, roles: list[Role]) -> KeptRoom | None:
        wait.budget = ""
        if self._clock() < wait.evict_at or not self._may_preempt(quorum):
            return None
        found, wait.budget = self.cheapest_victims(quorum, roles, wait.spared.keys() | gang.bound.keys())
        if found is None:
            return None
        uids = [each.uid for each in found.victims]
        room = KeptRoom(found.plan, uids, preempts=True, until=self._clock() + VICTIM_PATIENCE_SECONDS)
        for uid in uids:
            self._tasks.start(self._evict(gang, wait, room, uid))
        return room

    def _may_preempt(self, quorum: Quorum) -> bool:
        if not (self._evictions.enabled and self._ledger.has_priority_below(quorum.priority)):
            return False
        for state in quorum.candidates:
            spec, profile = state.pod.spec, self._cache.cluster.profile_of(state.pod)
            # Only the scheduler knows where devices are, so we cannot tell that the gang would then fit.
            if (
                spec.preemption_policy == "Never"
                or spec.resource_claims
                or (profile and not profile.preempts)
            ):
                return False
        return True

    def _collect(self, wait: Wait, quorum: Quorum, roles: list[Role]) -> KeptRoom | None:
        longest = seconds(self._cache.config.gangs.collect_for)
        if not longest or self._clock() < wait.collect_at:
            return None

        def may_leave(pods: list[Occupant]) -> list[Occupant]:
            return [each for each in pods if each.uid not in quorum.bound] if quorum.bound else pods

        def costs(pods: list[Occupant]) -> tuple[Integers, Integers]:
            # One that has outlasted a whole wait may never end.
            levels = [1 + (each.uid in wait.spared) - each.terminating for each in pods]
            return np.array(levels, np.int64), np.zeros(len(pods), np.int64)

        found = find_room(self._cache, quorum, roles, may_leave, costs, self._promised(quorum))
        if found is None:
            return None
        nodes, until = found.plan, wait.room.until if wait.room else self._clock() + longest
        if wait.room and Counter(wait.room.nodes.values()) == Counter(nodes.values()):
            # Members that only trade places would have every other waiting gang planned again.
            nodes = wait.room.nodes if wait.room.nodes.keys() == nodes.keys() else nodes
        return KeptRoom(nodes, [each.uid for each in found.victims], preempts=False, until=until)

    def _hold(self, gang: Gang, wait: Wait, quorum: Quorum, hindrance: str) -> None:
        room, notes = wait.room, [gang.standing.reason]
        yields, firm_at = False, wait.since + seconds(self._cache.config.gangs.collect_after)
        if room is not None:
            if room.preempts:
                notes.append(f"waiting for {counted(len(room.leaving), 'victim')} to leave")
            else:
                notes.append(f"collecting room on {counted(len(set(room.nodes.values())), 'node')}")
                early = self._clock() < firm_at and not gang.bound
                yields = early or self._keeps_older_pod_waiting(gang, quorum)
                if yields:
                    gang.due_at = min(gang.due_at, firm_at if early else self._clock() + _LOOK_AGAIN_SECONDS)
        gang.standing = gang.standing._replace(reason="; ".join(filter(None, [*notes, hindrance])))
        for state in gang.pending:
            node = room.nodes.get(state) if room else None
            self._pods.collect(state, None if node is None else Collecting(node, yields))

    def _keeps_older_pod_waiting(self, gang: Gang, quorum: Quorum) -> bool:
        own = min(state.order for state in gang.pending)
        older = {
            self._pods.class_of(state)
            for state in self._pods.in_phase[Refused]
            if state.pod.spec.priority == quorum.priority and state.order < own
            if self._roster.waits_for_room_alone(state)
        }
        view = planner.view_for(self._cache, quorum) if older else None
        rules = self._cache.rules
        return view is not None and any(
            view.verdicts(key).with_rules(rules.so_far(key)).fits().any() for key in older
        )

    def _promised(self, quorum: Quorum) -> set[str]:
        """Nodes with room reserved for others. A second reservation there would keep both from starting."""
        own = {state.pod.uid for state in quorum.candidates}.union(quorum.outranks)
        reserved = self._ledger.reservations_below(2**31)
        return {each.node for each in reserved if each.rank >= quorum.priority and each.uid not in own}

    def _is_leaving(self, pod: Occupant) -> bool:
        return pod.terminating or pod.uid in self._evicted

    def _costs(self, pods: list[Occupant]) -> tuple[Integers, Integers]:
        """By priority, and then those whose gang can spare them. One gang is used up before the next."""
        levels = np.array([each.traits.priority for each in pods], np.int64) * 2
        ranks, taken = np.zeros(len(pods), np.int64), Counter[Gang | None]()
        for index in [index for index, each in enumerate(pods) if each.in_gang]:
            taken[gang := self._roster.gang_of(pods[index].uid)] += 1
            if self._roster.breaks_gang(pods[index], taken[gang]):
                levels[index] += 1
                ranks[index] = 0 if gang is None else gang.arrival % 2**31
        evicted = self._evicted
        levels[[index for index, each in enumerate(pods) if each.terminating or each.uid in evicted]] = (
            _LEAVING
        )
        return levels, ranks

    def _exceeded(self, victims: Iterable[Occupant]) -> list[tuple[DisruptionBudget, list[Occupant]]]:
        by_namespace: dict[str, list[Occupant]] = {}
        for victim in victims:
            by_namespace.setdefault(victim.namespace, []).append(victim)
        return [
            (budget, covered)
            for namespace, pods in by_namespace.items()
            for budget in self._cache.cluster.budgets.in_namespace(namespace)
            if len(covered := covered_by(budget, pods)) > max(0, budget.status.disruptions_allowed)
        ]

    async def _evict(self, gang: Gang, wait: Wait, room: KeptRoom, uid: str) -> None:
        async with self._slots:
            victim = self._ledger.get(uid)
            if gang.wait is not wait or wait.room is not room or victim is None or self._is_leaving(victim):
                return
            if not self._cache.cluster.synced:
                wait.room, gang.changed = None, True
                return
            note = f"Preempted by the gang {gang.key.namespace}/{gang.key.name} on node {victim.node}"
            self._evicted.add(uid)
            if await self._evictions.evict(
                victim, wait.candidates[0].pod.spec.scheduler_name, "Preempted", note
            ):
                return
            self._evicted.discard(uid)
            wait.spared[uid] = self._clock() + _REFUSAL_SECONDS
            if wait.room is room:
                wait.evict_backoff = doubled(wait.evict_backoff, _REFUSAL_SECONDS)
                wait.room, wait.evict_at, gang.changed = None, self._clock() + wait.evict_backoff, True
                wait.search_at = 0.0
