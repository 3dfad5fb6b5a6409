"""Keeps each gang's list of members in step with the pods."""

from collections import Counter
from collections.abc import Iterable
from itertools import count
from math import inf

from msgspec.structs import replace

from extender.cache.cache import Cache
from extender.checks.checks import Checks
from extender.cluster.ledger import Occupant
from extender.gangs.gang import BoundMember, Gang, GangState, Member
from extender.model.gangs import SCHEDULING_GROUP, GangKey, gang_of, role_of, stated_queue, stated_size
from extender.model.meta import ObjectMeta
from extender.model.pod import Pod
from extender.model.pod_group import PodGroup
from extender.model.topology import pod_set_of, topology_of
from extender.pods.pending import PendingPod
from extender.pods.tracker import PodTracker

_MAX_SIZE_DIGITS = 9

_GroupName = tuple[str, str]


class Roster:
    def __init__(self, cache: Cache, pods: PodTracker, checks: Checks) -> None:
        self.gangs: dict[GangKey, Gang] = {}
        self.unfinished: dict[Gang, None] = {}
        """Those with a pending member."""
        self.version = 0
        """Moves when a pod may no longer have to wait."""
        self._cache, self._cluster, self._pods, self._checks = cache, cache.cluster, pods, checks
        self._gang_of: dict[str, Gang] = {}
        self._groups: dict[_GroupName, dict[str, PodGroup]] = {}
        self._named: dict[_GroupName, set[Gang]] = {}
        self._arrivals = count()

    def gang_of(self, uid: str) -> Gang | None:
        return self._gang_of.get(uid)

    def group_of(self, key: GangKey) -> PodGroup | None:
        by_source = self._groups.get((key.namespace, key.group), {})
        return next((by_source[source] for source in key.convention.sources if source in by_source), None)

    def queue_of(self, pod: Pod) -> str:
        key = gang_of(pod)
        group = self.group_of(key) if key else None
        return (group.queue if group else "") or stated_queue(pod)

    def waits_for_room_alone(self, state: PendingPod) -> bool:
        """Whether the pod would start if a node had room for it, as far as we know."""
        doubtful = state.attempts.passed_over or state.attempts.excluded
        return not (doubtful or state.pod.uid in self._gang_of or state in self._checks.open)

    def breaks_gang(self, pod: Occupant, lost: int) -> bool:
        """Whether this bound pod's gang is below its minimum once it has lost so many members."""
        gang = self._gang_of.get(pod.uid)
        if gang is None:
            return pod.in_gang and not pod.terminating
        needed = gang.minimum is None or (gang.minimum > 1 and gang.unbound_minimum + lost > 0)
        return needed and pod.uid in gang.bound

    def gangs_broken(self, victims: Iterable[Occupant]) -> int:
        lost, broken = Counter[Gang | None](), set[Gang | None]()
        for victim in victims:
            lost[gang := self._gang_of.get(victim.uid)] += 1
            if self.breaks_gang(victim, lost[gang]):
                broken.add(gang)
        return len(broken)

    def note_pending(self, state: PendingPod) -> None:
        pod = state.pod
        ours, was_open = pod.spec.scheduler_name in self._pods.scheduler_names, state in self._checks.open
        checks = self._checks.update(state)
        self.version += was_open and not checks
        gang = self._join(pod, state)
        if gang is not None:
            size, problem = _size(pod, gang.key)
            schedulable = ours and len(pod.spec.scheduling_gates) == pod.has_our_gate
            labels, role, queue = pod.metadata.labels, role_of(pod), stated_queue(pod)
            config = self._cache.config.gangs
            topology = topology_of(pod, gang.key, gang.group, config.network_tiers)
            member = Member(pod.spec, labels, role, queue, size, problem, checks, schedulable, topology)
            left = gang.key.convention is SCHEDULING_GROUP and config.upstream_groups == "Scheduler"
            gang.left_to_scheduler, gang.changed = left, gang.changed or left != gang.left_to_scheduler
            if (before := gang.pending.get(state)) != member:
                gang.pending[state], gang.queue = member, queue or gang.queue
                self._part_from_earlier_run(gang)
                if not _is_spare(gang, before, member):
                    gang.changed = True
                elif gang.standing.state is GangState.NO_ROOM:
                    gang.planned_for = ()
                self.unfinished[gang] = None

    def note_bound(self, pod: Pod, state: PendingPod | None) -> None:
        gang = self._join(pod, state)
        if gang is None or pod.uid in gang.bound or pod.uid in gang.stragglers:
            return
        of_attempt = state is not None and not gang.running and (state.planned is not None or gang.released)
        held = self._cluster.ledger.get(pod.uid)
        node, controller = held.node if held else "", pod.metadata.controller
        gang.bound[pod.uid] = BoundMember(node, role_of(pod), pod_set_of(pod), controller, of_attempt)
        if of_attempt and gang.start is not None:
            gang.last_bound_at = gang.start.progress_at = self._pods.clock()
        gang.changed |= state is None or state.planned is None or not state.planned.firm
        if state is not None:
            self._drop_pending(gang, state)
        if gang.size is None:
            gang.size = _size(pod, gang.key)[0]
        gang.queue = gang.queue or stated_queue(pod)
        self.note_progress(gang)

    def note_progress(self, gang: Gang) -> None:
        if not gang.running and gang.bound and gang.minimum is not None and gang.unbound_minimum <= 0:
            gang.running = gang.changed = True
            gang.controllers = {each.controller for each in gang.bound.values()}
            gang.last_bound_at, gang.backoff, gang.forgive_backoff = inf, 0.0, 0.0

    def note_gone(self, uid: str, state: PendingPod | None) -> None:
        self._leave(uid, state)

    def note_synced(self) -> None:
        for gang in self.gangs.values():
            self.note_progress(gang)
            self._part_from_earlier_run(gang)
            gang.inherited &= bool(gang.bound) and not gang.running

    def members_of(self, namespace: str, name: str) -> list[str] | None:
        """The names of the pending members. None if there is no such gang."""
        gangs = [gang for key, gang in self.gangs.items() if (key.namespace, key.name) == (namespace, name)]
        return sorted(state.pod.metadata.name for gang in gangs for state in gang.pending) if gangs else None

    def put_group(self, group: PodGroup) -> None:
        name = (group.metadata.namespace, group.metadata.name)
        self._groups.setdefault(name, {})[group.source] = group
        self._regroup(name)

    def remove_group(self, group: PodGroup) -> None:
        name = (group.metadata.namespace, group.metadata.name)
        if self._groups.get(name, {}).pop(group.source, None) is not None:
            if not self._groups[name]:
                del self._groups[name]
            self._regroup(name)

    def retain_groups(self, source: str, uids: set[str]) -> None:
        for group in [each[source] for each in self._groups.values() if source in each]:
            if group.metadata.uid not in uids:
                self.remove_group(group)

    def _part_from_earlier_run(self, gang: Gang) -> None:
        """What is left of a run must not count for the next, whose pods have another controller."""
        if not (self._cluster.synced and gang.bound and (gang.running or gang.inherited)):
            return
        if len(gang.bound) >= (minimum := gang.minimum or 0):
            return
        earlier = gang.controllers.union((each.controller for each in gang.bound.values()), [None])
        # A Deployment's next ReplicaSet continues the same run.
        controllers = (state.pod.metadata.controller for state in gang.pending)
        new = [each for each in controllers if each and each not in earlier and each.kind != "ReplicaSet"]
        # Where the run had several controllers, a new one may only replace one of them.
        kinds = [each and each.kind for each in gang.controllers]
        if len(new) >= minimum or (new and kinds == [new[0].kind]):
            gang.stragglers.update(gang.bound)
            gang.bound, gang.succeeded, gang.controllers = {}, {}, set()
            gang.running = gang.inherited = gang.knows_succeeded = False
            gang.created = min(state.pod.metadata.creation_timestamp or "" for state in gang.pending)
            gang.changed = True

    def _regroup(self, name: _GroupName) -> None:
        for gang in self._named.get(name, ()):
            before, gang.group = gang.group, self.group_of(gang.key)
            if _terms(before) != _terms(gang.group):
                gang.changed = True
                self.note_progress(gang)
                for state in list(gang.pending):
                    self._pods.review(state)

    def _join(self, pod: Pod, state: PendingPod | None) -> Gang | None:
        # A pod that is leaving must not count towards the next gang of the same name.
        key = None if pod.metadata.deletion_timestamp else gang_of(pod)
        gang = self._gang_of.get(pod.uid)
        if gang is not None and gang.key != key:
            self._leave(pod.uid, state)
        if key is None:
            return None
        created = pod.metadata.creation_timestamp or ""
        gang = self.gangs.get(key)
        if gang is None:
            gang = self.gangs[key] = Gang(key, next(self._arrivals), created, self.group_of(key))
            gang.inherited = not self._cluster.synced
            self._named.setdefault((key.namespace, key.group), set()).add(gang)
        gang.created = min(gang.created, created)
        self._gang_of[pod.uid] = gang
        return gang

    def _leave(self, uid: str, state: PendingPod | None) -> None:
        gang = self._gang_of.pop(uid, None)
        if gang is None:
            return
        gang.changed = True
        self.version += 1
        if state is not None:
            self._drop_pending(gang, state)
        if gang.bound.pop(uid, None) is not None:
            gang.knows_succeeded = False
            if not gang.bound:
                gang.running = gang.inherited = False
        gang.stragglers.discard(uid)
        if not (gang.bound or gang.pending or gang.stragglers):
            name = (gang.key.namespace, gang.key.group)
            del self.gangs[gang.key]
            self._named[name].remove(gang)
            if not self._named[name]:
                del self._named[name]

    def _drop_pending(self, gang: Gang, state: PendingPod) -> None:
        gang.pending.pop(state, None)
        gang.planned.pop(state, None)
        if state.planned is not None:
            self._pods.plan(state, None, "it has left its gang")
        self._pods.collect(state, None)
        self._cluster.confine(state.pod.uid, None)
        if gang.start is not None:
            gang.start.came.pop(state, None)
        if gang.wait is not None and gang.wait.room is not None and state in gang.wait.room.nodes:
            # Nobody else is evicted until a new search has shown that it still helps.
            gang.wait.room = None
        if not gang.pending:
            self.unfinished.pop(gang, None)
            gang.committed, gang.wait = False, None
            gang.end_start()


def _is_spare(gang: Gang, before: Member | None, member: Member) -> bool:
    """Whether it only joins a gang that is complete without it. A plan for each would take too long."""
    return (
        gang.standing.state in (GangState.NO_ROOM, GangState.RESERVED)
        and not (before and before.schedulable)
        and not member.open_checks
        and member.size in (None, gang.size)
        and member.topology == next(iter(gang.pending.values())).topology
    )


def _size(pod: Pod, key: GangKey) -> tuple[int | None, str]:
    """As the pod states it, or what is wrong with that."""
    stated = stated_size(pod, key.convention)
    if stated is None:
        return None, "" if key.convention.sources else f"{key.convention.sizes[0]} is missing"
    name, text = stated
    if text.isascii() and text.isdecimal() and len(text) <= _MAX_SIZE_DIGITS and int(text):
        return int(text), ""
    return None, f"{name} is {text[:32]!r}, not a whole number from 1 up"


def _terms(group: PodGroup | None) -> object:
    """Without what its controller keeps updating."""
    return group and replace(group, metadata=ObjectMeta(annotations=group.metadata.annotations))
