"""When gangs are planned, and in which order."""

import time
from contextlib import suppress

from extender.model.errors import Unavailable
from extender.scheduling.admission.gang import Gang, GangState, Shortage, Standing
from extender.scheduling.admission.planner import PAUSE_PER_PLANNING_SECOND, Plan, plan
from extender.scheduling.admission.quorum import Quorum, quorum_of
from extender.scheduling.admission.roles import Role, most_copies, roles_of
from extender.scheduling.admission.rulings import Rulings, Unasked
from extender.scheduling.admission.seats import Seats
from extender.scheduling.context import Context
from extender.scheduling.inquiry import RuleFailed

# A plan that cannot succeed only brings the gang's reason up to date, so it is made this much less often.
_HOPELESS_SLOWDOWN = 10
# With more, counting the room for each is no quicker than a plan.
_MAX_COUNTED_ROLES = 8
_ASK_AGAIN_SECONDS = 1.0


class Seating:
    def __init__(self, context: Context, seats: Seats) -> None:
        self._context = context
        self._pods = context.pods
        self._roster = context.pods.roster
        self._seats = seats

    def is_due(self, gang: Gang) -> bool:
        """Whether a plan might now come out differently."""
        if gang.changed:
            return True
        now, shortage = self._context.clock(), gang.shortage
        if gang.standing.state not in (GangState.NO_ROOM, GangState.RESERVED) or now < gang.plan_again_at:
            return False
        # Nothing but the loss of a node takes the room of a committed gang.
        compared = 1 if gang.committed else None
        if gang.planned_for[:compared] == self._cluster_state()[:compared]:
            return False
        return shortage is None or now >= shortage.outdated_at or not self._is_hopeless(gang)

    def advance(self, gang: Gang, rulings: Rulings | None = None) -> None:
        """If a rule has to be asked first, the gang stays as it is until the answer is in."""
        try:
            self._advance(gang, rulings or Rulings(self._context))
        except Unasked:
            self._ask_in_background(gang)

    async def advance_asking(self, gang: Gang, rulings: Rulings) -> None:
        try:
            while self._context.synced:
                try:
                    return self._advance(gang, rulings)
                except Unasked as unasked:
                    pod = unasked.pod
                await rulings.ask(pod)
        except RuleFailed as error:
            if gang.committed:
                gang.plan_again_at, gang.planned_for = self._context.clock() + _ASK_AGAIN_SECONDS, ()
            else:
                self._seats.pause(gang, _ASK_AGAIN_SECONDS, str(error))
            # What has changed meanwhile may need no rule, such as a member that went.
            gang.changed = isinstance(quorum_of(gang), Standing)

    def _ask_in_background(self, gang: Gang) -> None:
        async def ask() -> None:
            try:
                with suppress(Unavailable):
                    await self.advance_asking(gang, Rulings(self._context))
            finally:
                gang.asking = False

        if not gang.asking:
            gang.asking = self._context.tasks.start(ask()) is not None

    def _advance(self, gang: Gang, rulings: Rulings) -> None:
        found = self._plan(gang, rulings)
        if found and not gang.seated and (rivals := self._rivals(gang)):
            # They go first, so they must see the cluster without this plan.
            with self._context.ledger.unnoticed():
                self._pods.lift_holds(found)
            for rival in rivals:
                try:
                    if rival.changed or not self._is_hopeless(rival):
                        self._conclude(rival, self._plan(rival, rulings))
                except Unasked:
                    self._ask_in_background(rival)
            found = self._plan(gang, rulings)
        self._conclude(gang, found)

    def _rivals(self, gang: Gang) -> list[Gang]:
        """Those ahead of it that have not been tried on the cluster as it is."""
        rank, now = turn(gang), self._context.clock()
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
            self._context.ledger.view_as(shortage.priority)
            room = (min(count, most_copies(self._context, pod).sum()) for pod, count in shortage.roles)
            if sum(room) >= shortage.wanted:
                return False
            shortage.confirmed_for = cluster_state
        return True

    def _plan(self, gang: Gang, rulings: Rulings) -> Plan | None:
        """Sets the gang's standing. The ledger holds the room of the plan returned. None changes no seat."""
        context, started = self._context, time.perf_counter()
        quorum, gang.shortage = quorum_of(gang), None
        if isinstance(quorum, Standing):
            self._roster.version += quorum.state is GangState.RUNNING
            gang.standing, gang.changed, gang.released_until = quorum, False, 0.0
            return {}
        if context.clock() < max(gang.paused_until, gang.released_until) or not self._pods.leading:
            gang.changed, gang.planned_for = False, ()
            if not gang.released_until and gang.standing.state is not GangState.NO_ROOM:
                gang.standing = Standing(GangState.NO_ROOM, "its next plan is not due yet")
            return None
        priority = gang.priority
        context.ledger.view_as(priority)
        roles = roles_of(context, quorum.candidates, rulings.permission)
        gang.changed, gang.planned_for = False, self._cluster_state()
        with context.ledger.unnoticed():
            found = self._search(gang, quorum, roles)
        now, pause = context.clock(), PAUSE_PER_PLANNING_SECOND * (time.perf_counter() - started)
        gang.plan_again_at = now + pause
        if not isinstance(found, str):
            gang.standing = Standing(GangState.RESERVED)
            return found
        gang.standing = Standing(GangState.NO_ROOM, found)
        if len(roles) <= _MAX_COUNTED_ROLES:
            counts = [(role.pod, len(role.members)) for role in roles]
            gang.shortage = Shortage(counts, quorum.wanted, priority, now + _HOPELESS_SLOWDOWN * pause)
        return {}

    def _search(self, gang: Gang, quorum: Quorum, roles: list[Role]) -> Plan | str:
        self._pods.lift_holds(quorum.candidates)
        found = plan(self._context, quorum, roles, heed_scheduler=True)
        if isinstance(found, str) and any(each.search and each.search.excluded for each in quorum.candidates):
            # The scheduler may only have lagged. A gang that is partly placed must not lose its room to that.
            if gang.committed:
                found = plan(self._context, quorum, roles, heed_scheduler=False)
            self._seats.forgive_later(gang)
        return found

    def _conclude(self, gang: Gang, found: Plan | None) -> None:
        if found is not None:
            self._seats.assign(gang, found)
        if found:
            gang.planned_for = self._cluster_state()

    def _cluster_state(self) -> tuple[int, ...]:
        """Unlike `Cluster.version`, it stays as it is over a plan that is undone."""
        context = self._context
        cluster, nodes = context.cluster, context.nodes
        return (
            nodes.shape_changes.position,
            nodes.view_stamps.version,
            cluster.ledger.version,
            cluster.namespaces.version + cluster.storage.version,
            context.classes.generation,
            # A rule's answers also end with time. Without one, this tells that the last was taken out.
            int(context.clock()) if context.book.by_name else -1,
        )


def turn(gang: Gang) -> tuple[bool, int, str, int]:
    """Lower goes first. One that is partly placed already holds room, which it gives up only by finishing."""
    return not (gang.bound or gang.committed), -gang.priority, gang.created, gang.arrival
