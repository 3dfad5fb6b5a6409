"""What the scheduling verbs ask about a pod that has a gang or a check."""

import time
from collections import deque
from collections.abc import Sequence

import numpy as np

from extender.cache.cache import Cache
from extender.checks.checks import Checks
from extender.checks.policy import CheckPolicy, described
from extender.gangs.gang import Gang, GangPlan, GangState, of_gang
from extender.gangs.gates import Gates
from extender.gangs.listing import Listing
from extender.gangs.making_room import Evictions, MakingRoom
from extender.gangs.member_rules import MemberRules
from extender.gangs.planning import Planning, turn
from extender.gangs.quorum import PLACED_SINGLY
from extender.gangs.reservations import Reservations
from extender.gangs.roster import Roster
from extender.gangs.starting import Starting
from extender.gangs.succeeded import SucceededMembers
from extender.model.api_server import ClusterApi
from extender.model.background import Tasks
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.model.window import is_window
from extender.pods.pending import PendingPod
from extender.pods.phases import Assumed, Binding, Phase, Planned, Queued, Refused
from extender.pods.tracker import PodTracker
from extender.solver.view import View

# No new plan is begun after this long, so that the verbs are served in between.
_ROUND_SECONDS = 0.02


class Gangs:
    def __init__(
        self,
        api: ClusterApi,
        cache: Cache,
        pods: PodTracker,
        evictions: Evictions,
        tasks: Tasks,
        *,
        live: bool,
    ) -> None:
        self.checks = Checks(api, cache.cluster, pods, tasks, CheckPolicy(cache.config.checks))
        self.roster = pods.membership = self.checks.groups = Roster(cache, pods, self.checks)
        self.reservations = Reservations(cache, pods)
        self.making_room = MakingRoom(cache, pods, self.roster, evictions, tasks)
        self.planning = Planning(
            cache, pods, self.roster, self.reservations, self.making_room if live else None, tasks
        )
        self._starting = Starting(api, cache.cluster, pods, self.reservations, evictions, tasks)
        self._gates = Gates(api, pods, self.roster, self.checks, tasks)
        self._succeeded = SucceededMembers(api, self.roster, tasks, pods.clock)
        self.listing = Listing(cache, pods, self.roster, self.checks, None if live else self._succeeded)
        self._cache, self._pods, self._live = cache, pods, live
        self._config = cache.config.gangs
        self._turns = deque[Gang]()
        self._rules = MemberRules(cache)
        """Those of the latest call for a member. The scheduler makes one at a time."""
        pods.listeners.append(self._follow)

    def why_held(self, state: PendingPod) -> str:
        """Why the pod may hold no room now. Empty if it may."""
        checks, gang = self.checks.open.get(state), self.roster.gang_of(state.pod.uid)
        reasons = [described(checks)] if checks else []
        if gang is not None and (waiting_for := _waiting_for(gang, state)) not in ("", *reasons):
            reasons.append(of_gang(gang.key, waiting_for))
        return "; ".join(reasons)

    def why_not_bind(self, state: PendingPod, node: str) -> str:
        if isinstance(state.phase, Assumed) and state.phase.node == node:
            return described(self.checks.open.get(state, ()))
        self.refresh(state)
        gang = self.roster.gang_of(state.pod.uid)
        # The node was chosen before a restart, or by the scheduler.
        if gang is not None and state.planned is not None and not self._take(gang, state, [node], None):
            return self.why_held(state) or of_gang(gang.key, "its plan does not have the pod on this node")
        return self.why_held(state)

    def binds_with_others(self, state: PendingPod) -> bool:
        """Whether the pod is needed for its gang's minimum, so that its bind must wait for theirs."""
        self.refresh(state)
        gang = self.roster.gang_of(state.pod.uid)
        return self._live and gang is not None and not (gang.running or gang.standing.state in PLACED_SINGLY)

    async def wait_for_the_others(self, state: PendingPod, node: str) -> str:
        """Returns why the member may not be bound now, or nothing."""
        gang = self.roster.gang_of(state.pod.uid)
        return "" if gang is None else await self._starting.wait_for_the_others(gang, state, node)

    def is_like_any_pod(self, state: PendingPod) -> bool:
        """Whether the member is placed singly, and where it goes is nothing to its gang."""
        gang = self.roster.gang_of(state.pod.uid)
        if gang is None or gang.standing.state is not GangState.RUNNING:
            return False
        return not (gang.pending[state].topology or _waiting_for(gang, state))

    def is_left_to_scheduler(self, pod: Pod) -> bool:
        """Whether the scheduler tries the pod's whole group in one cycle, and may undo our answers."""
        gang = self.roster.gang_of(pod.uid)
        return gang is not None and gang.left_to_scheduler

    async def ready_for_batch(self) -> list[Gang]:
        """In their order, the gangs whose binds may be sent. Those that are due get their plan first."""
        pace = Pace(started=True)
        for gang in sorted(filter(self._is_due, self.roster.unfinished), key=turn):
            if gang in self.roster.unfinished and self._cache.cluster.synced and self._is_due(gang):
                self.planning.advance(gang)
                await pace()
        ready = (each for each in self.roster.unfinished if each.start and each.start.decided.is_set())
        return sorted(ready, key=turn)

    def take_for_batch(self, gang: Gang, members: list[PendingPod]) -> GangPlan:
        """Commits the gang, and returns the nodes of those of the members that may be bound now."""
        # No plan has looked at the node of a member while it was placed.
        came_back = gang.start is not None and not gang.start.taken.isdisjoint(members)
        gang.changed |= came_back or (bool(gang.planned) and self.planning.is_outdated(gang))
        if gang.changed:
            self.planning.advance(gang)
        if gang.changed or gang.start is None or not gang.start.decided.is_set():
            return {}
        unsent = [each for each in members if each in gang.planned and self.reservations.can_batch(each)]
        taken = {each: each.phase.node for each in unsent if isinstance(each.phase, Planned)}
        if taken:
            self.reservations.commit(gang, taken)
        return taken

    def refresh(self, state: PendingPod) -> None:
        gang = self.roster.gang_of(state.pod.uid)
        if gang is not None and gang.changed:
            self.planning.advance(gang)

    def plan_again(self, state: PendingPod) -> None:
        if (gang := self.roster.gang_of(state.pod.uid)) is not None:
            gang.changed = True

    async def prepare(self, pod: Pod, offered: Sequence[str], *, placing: bool) -> None:
        """Brings the plan of the pod's gang up to date before the pod is judged."""
        state = self._pods.from_call(pod)
        gang = self.roster.gang_of(pod.uid)
        if state is None or gang is None:
            return
        if pod.uses_disks_or_devices and not gang.running:
            self._note_passed_over(gang, state, pod, offered)
        self._rules = MemberRules(self._cache)
        if state.planned is None:
            due = self.planning.is_due(gang)
        else:
            # Its claim checks the plan, but cannot wait for a rule.
            due = gang.changed or (not gang.committed and bool(self._cache.rules.by_name))
        if due:
            await self.planning.advance_asking(gang, self._rules)
            self._cache.cluster.require_sync()
        if gang.planned and not placing:
            self.reservations.leave_to_scheduler(gang)

    def claim(self, state: PendingPod, offered: Sequence[str], *, plan_holds: bool) -> str | None:
        """The planned member's node, if it may be placed there now. It may instead have lost its place."""
        gang = self.roster.gang_of(state.pod.uid)
        assert gang is not None
        # Until the gang is committed, the member's mates count only as reserved, and `_take` checks anyway.
        gang.changed |= not plan_holds
        taken = self._take(gang, state, offered, self._rules)
        if not taken:
            self.reservations.nominate(state)
        return state.planned.node if state.planned is not None and taken else None

    def note_synced(self) -> None:
        self.roster.note_synced()
        self.resume()

    def stand_down(self) -> None:
        """The leader changes."""
        for gang in self.roster.unfinished:
            self.reservations.drop(gang)
            gang.changed = True

    def resume(self) -> None:
        """On becoming synced or leader, and before any call can take the room of a partly placed gang."""
        if not (self._cache.cluster.synced and self._pods.leading and self._live):
            return
        for gang in self.roster.unfinished:
            # An outage counts towards no timeout.
            if gang.start is not None:
                gang.start.progress_at = self._pods.clock()
            gang.last_bound_at = max(gang.last_bound_at, self._pods.clock())
        for gang in sorted(
            (each for each in self.roster.unfinished if each.bound and not each.running), key=turn
        ):
            if gang.changed:
                self.planning.advance(gang)

    def run_round(self, *, batching: bool) -> bool:
        """Returns whether it stopped with work left."""
        reconfigured, self._config = self._config != self._cache.config.gangs, self._cache.config.gangs
        for gang in self.roster.unfinished:
            gang.changed |= reconfigured
            self.reservations.run_timers(gang)
            self._starting.undo_if_overdue(gang)
        if not self._turns:
            self._turns.extend(sorted(filter(self._is_due, self.roster.unfinished), key=turn))
        deadline = time.perf_counter() + _ROUND_SECONDS
        while self._turns and time.perf_counter() < deadline:
            gang = self._turns.popleft()
            if gang in self.roster.unfinished and self._is_due(gang):
                self.planning.advance(gang)
        for gang in () if batching else self.roster.unfinished:
            self.reservations.call_for_batch(gang)
        if self._live:
            self._gates.run_round()
        self._succeeded.run_round()
        self.checks.run_round()
        return bool(self._turns)

    def _follow(self, state: PendingPod, before: Phase) -> None:
        """A placed member comes back, and has no place in the plan, or one that it may no longer hold."""
        if isinstance(before, (Assumed, Binding)) and (
            isinstance(state.phase, (Queued, Refused))
            or (isinstance(state.phase, Planned) and self.why_held(state))
        ):
            self.plan_again(state)

    def _is_due(self, gang: Gang) -> bool:
        # With a snapshot no scheduler will come for the room, so only a call takes it.
        return (self._live or bool(gang.planned)) and self.planning.is_due(gang)

    def _take(self, gang: Gang, state: PendingPod, nodes: Sequence[str], rules: MemberRules | None) -> bool:
        """Commits the gang if the member's node is one of these, and the whole plan still stands."""
        if not gang.committed and state.planned is not None and state.planned.node in nodes:
            gang.changed |= self.planning.is_outdated(gang) or bool(self._cache.rules.by_name)
        if gang.changed:
            self.planning.advance(gang, rules)
        if state.planned is None or state.planned.node not in nodes or gang.changed:
            return False
        self.reservations.commit(gang, [state])
        return True

    def _note_passed_over(self, gang: Gang, state: PendingPod, pod: Pod, offered: Sequence[str]) -> None:
        """Only the scheduler knows all about disks and devices. A full pass shows its verdict."""
        nodes = self._cache.cluster.nodes
        if is_window(len(offered), len(nodes)) or list(offered) == [pod.status.nominated_node_name]:
            return
        fitting = View.for_pod(self._cache, pod).verdicts(self._cache.key_of(pod), fresh=True).offerable()
        passed_over = frozenset(nodes.names_of(np.flatnonzero(fitting))).difference(offered)
        gang.changed |= passed_over != state.attempts.passed_over
        state.attempts.passed_over = passed_over


def _waiting_for(gang: Gang, state: PendingPod) -> str:
    member, standing = gang.pending[state], gang.standing
    if member.problem:
        return member.problem
    # The standing lags while a rule is asked.
    singly = standing.state is GangState.RUNNING and (gang.running or (gang.minimum or 0) <= 1)
    if singly or gang.left_to_scheduler or gang.released or state.planned is not None:
        return ""
    return standing.reason or "its minimum is being placed first"
