"""When gangs are planned, and in which order."""

import time
from contextlib import suppress

from extender.cache.cache import Cache
from extender.cache.rule_query import RuleFailed
from extender.cluster.ledger import Hold
from extender.gangs import topology
from extender.gangs.gang import Gang, GangPlan, GangState, Shortage, Standing
from extender.gangs.making_room import MakingRoom
from extender.gangs.member_rules import MemberRules, Unasked
from extender.gangs.planner import PAUSE_PER_PLANNING_SECOND, Attempt
from extender.gangs.quorum import PLACED_SINGLY, RUNNING, Quorum, count_members
from extender.gangs.reservations import Reservations
from extender.gangs.roles import Role, most_copies, roles_of
from extender.gangs.roster import Roster
from extender.model.background import Tasks
from extender.model.errors import Unavailable
from extender.pods.phases import Collecting
from extender.pods.tracker import PodTracker
from extender.solver.view import View

# A plan that cannot succeed only brings the gang's reason up to date, so it is made this much less often.
_HOPELESS_SLOWDOWN = 10
# With more, counting the room for each is no quicker than a plan.
_MAX_COUNTED_ROLES = 8
_ASK_AGAIN_SECONDS = 1.0


class Planning:
    def __init__(
        self,
        cache: Cache,
        pods: PodTracker,
        roster: Roster,
        reservations: Reservations,
        making_room: MakingRoom | None,
        tasks: Tasks,
    ) -> None:
        """`making_room` is None for a snapshot, in which no pod ever leaves."""
        self._cache, self._pods, self._roster, self._reservations = cache, pods, roster, reservations
        self._making_room, self._tasks, self._clock = making_room, tasks, pods.clock

    def is_due(self, gang: Gang) -> bool:
        """Whether a plan might now come out differently."""
        if gang.changed:
            return True
        now, shortage = self._clock(), gang.shortage
        if gang.standing.state not in (GangState.NO_ROOM, GangState.RESERVED) or now < gang.plan_again_at:
            return False
        if not self.is_outdated(gang):
            return False
        return shortage is None or now >= shortage.outdated_at or not self._is_hopeless(gang)

    def is_outdated(self, gang: Gang) -> bool:
        """No other pod takes the room of a committed gang, so only nodes and invalidations matter to it."""
        compared = 2 if gang.committed else None
        return gang.planned_for[:compared] != self._cluster_state()[:compared]

    def advance(self, gang: Gang, rules: MemberRules | None = None) -> None:
        """If a rule has to be asked first, the gang stays as it is until the answer is in."""
        try:
            self._advance(gang, rules or MemberRules(self._cache))
        except Unasked:
            self._ask_in_background(gang)

    async def advance_asking(self, gang: Gang, rules: MemberRules) -> None:
        try:
            while self._cache.cluster.synced:
                try:
                    return self._advance(gang, rules)
                except Unasked as unasked:
                    pod = unasked.pod
                await rules.ask(pod)
        except RuleFailed as error:
            if gang.committed:
                gang.plan_again_at, gang.planned_for = self._clock() + _ASK_AGAIN_SECONDS, ()
            else:
                self._reservations.pause(gang, _ASK_AGAIN_SECONDS, str(error))
            # What has changed meanwhile may need no rule, such as a member that went.
            gang.changed = isinstance(count_members(gang).outcome, Standing)

    def _ask_in_background(self, gang: Gang) -> None:
        async def ask() -> None:
            try:
                with suppress(Unavailable):
                    await self.advance_asking(gang, MemberRules(self._cache))
            finally:
                gang.asking = False

        if not gang.asking:
            gang.asking = self._tasks.start(ask()) is not None

    def _advance(self, gang: Gang, rules: MemberRules) -> None:
        found = self._plan(gang, rules)
        if found and not gang.planned and (rivals := self._rivals(gang)):
            for rival in rivals:
                try:
                    if rival.changed or not self._is_hopeless(rival):
                        self._conclude(rival, self._plan(rival, rules))
                except Unasked:
                    self._ask_in_background(rival)
            found = self._plan(gang, rules)
        self._conclude(gang, found)

    def _rivals(self, gang: Gang) -> list[Gang]:
        """Those ahead of it that have not been tried on the cluster as it is."""
        rank, now = turn(gang), self._clock()
        waiting = (
            each
            for each in self._roster.unfinished
            if each.changed or (each.standing.state is GangState.NO_ROOM and now >= each.paused_until)
        )
        stale = (each for each in waiting if each.changed or each.planned_for != gang.planned_for)
        return sorted((each for each in stale if each is not gang and turn(each) < rank), key=turn)

    def _is_hopeless(self, gang: Gang) -> bool:
        """Whether an unchanged gang that did not fit still lacks the bare resources."""
        shortage, cluster_state = gang.shortage, self._cluster_state()
        if shortage is None or not gang.planned_for:
            return False
        if shortage.confirmed_for != cluster_state:
            view = View(self._cache, shortage.priority, [state.pod.uid for state in gang.pending])
            room = (min(count, most_copies(view, pod).sum()) for pod, count in shortage.roles)
            if sum(room) >= shortage.wanted:
                return False
            shortage.confirmed_for = cluster_state
        return True

    def _plan(self, gang: Gang, rules: MemberRules) -> GangPlan | None:
        """Sets the gang's standing. The caller takes a plan's room; None leaves nothing for it to do."""
        started, gang.shortage = time.perf_counter(), None
        quorum, gang.size, gang.running = count_members(gang)
        gang.inherited &= gang.minimum is None
        if isinstance(quorum, Standing) or not gang.released:
            topology.keep_in_domains(self._cache.cluster, gang, placed_singly=quorum is RUNNING)
        if isinstance(quorum, Standing):
            self._roster.version += quorum.state in PLACED_SINGLY
            before, gang.standing, gang.changed = gang.standing, quorum, False
            for state in gang.pending if quorum is RUNNING and before is not RUNNING else ():
                # The queue sorts it in anew, since a batch may now take it.
                self._pods.move(state, state.phase, "its gang is running")
            return {}
        if self._clock() < gang.paused_until or gang.released or not self._pods.leading:
            gang.changed, gang.planned_for = False, ()
            if not gang.released and gang.standing.state is not GangState.NO_ROOM:
                gang.standing = Standing(GangState.NO_ROOM, "its next plan is not due yet")
            return None
        if gang.bound or gang.committed:
            others = self._pods.in_phase[Collecting]
            quorum = quorum._replace(outranks=[each.pod.uid for each in others if each not in gang.pending])
        roles = roles_of(self._cache, quorum.candidates, rules.permission)
        gang.changed, gang.planned_for = False, self._cluster_state()
        found = self._search(gang, quorum, roles)
        now, pause = self._clock(), PAUSE_PER_PLANNING_SECOND * (time.perf_counter() - started)
        gang.plan_again_at = now + pause
        if not isinstance(found, str):
            gang.standing = Standing(GangState.RESERVED)
            return found.plan
        gang.standing = Standing(GangState.NO_ROOM, found)
        if len(roles) <= _MAX_COUNTED_ROLES:
            counts = [(role.pod, len(role.members)) for role in roles]
            gang.shortage = Shortage(counts, quorum.wanted, quorum.priority, now + _HOPELESS_SLOWDOWN * pause)
        self._reservations.assign(gang, {})
        self._make_room(gang, quorum, roles)
        return None

    def _search(self, gang: Gang, quorum: Quorum, roles: list[Role]) -> Attempt | str:
        found = topology.plan(self._cache, quorum, roles)
        if isinstance(found, str) and any(each.attempts.excluded for each in quorum.candidates):
            # The scheduler may only have lagged. A gang that is partly placed must not lose its room to that.
            if gang.committed:
                found = topology.plan(self._cache, quorum._replace(heeds_scheduler=False), roles)
            self._reservations.forgive_later(gang)
        return found

    def _make_room(self, gang: Gang, quorum: Quorum, roles: list[Role]) -> None:
        started = time.perf_counter()
        if self._making_room is not None and self._making_room.update(gang, quorum, roles) and gang.wait:
            # All waiting gangs together get the share of the time that one plan has.
            waiting = sum(each.wait is not None for each in self._roster.unfinished)
            pause = PAUSE_PER_PLANNING_SECOND * (time.perf_counter() - started)
            gang.wait.search_at = self._clock() + waiting * pause
        gang.planned_for = self._cluster_state()

    def _conclude(self, gang: Gang, found: GangPlan | None) -> None:
        if found is not None:
            self._reservations.assign(gang, found)
            self._reservations.stop_waiting(gang)
            gang.planned_for = self._cluster_state()

    def _cluster_state(self) -> tuple[int, ...]:
        cache = self._cache
        return (
            cache.cluster.nodes.shape_changes.position,
            cache.classes.generation,
            cache.cluster.version,
            # A bind that ends moves no version, but only a bound pod can be evicted or waited for.
            cache.cluster.ledger.counts[Hold.BOUND],
            # A rule's answers also end with time. Without one, this tells that the last was taken out.
            int(self._clock()) if cache.rules.by_name else -1,
        )


def turn(gang: Gang) -> tuple[bool, int, str, int]:
    """Lower goes first. One that is partly placed already holds room, which it gives up only by finishing."""
    return not (gang.bound or gang.committed), -gang.priority, gang.created, gang.arrival
