"""What operators ask about gangs. It changes no state, and asks no rule."""

import asyncio
import time

from extender.cache.cache import Cache
from extender.checks.checks import Checks
from extender.checks.policy import described
from extender.gangs import planner, topology
from extender.gangs.gang import Gang, GangState, Standing, of_gang
from extender.gangs.member_rules import MemberRules
from extender.gangs.quorum import RUNNING, Quorum, count_members, missing_group
from extender.gangs.reports import GangSummary
from extender.gangs.roles import roles_of
from extender.gangs.roster import Roster
from extender.gangs.succeeded import SucceededMembers
from extender.model.gangs import gang_of
from extender.model.pod import Pod
from extender.pods.tracker import PodTracker

# A smaller gang is planned within milliseconds.
_LARGE = 100


class Listing:
    def __init__(
        self,
        cache: Cache,
        pods: PodTracker,
        roster: Roster,
        checks: Checks,
        succeeded: SucceededMembers | None,
    ) -> None:
        """`succeeded` is for a snapshot, where the timers that otherwise look for them may never run."""
        self._cache, self._pods, self._roster, self._checks = cache, pods, roster, checks
        self._succeeded = succeeded
        self._recent = dict[Gang, tuple[Quorum, Standing, float]]()

    async def count_succeeded(self) -> None:
        if self._succeeded is not None:
            await self._succeeded.look_now()

    async def list_gangs(self) -> list[GangSummary]:
        self._cache.cluster.require_sync()
        await self.count_succeeded()
        summaries = []
        for key in sorted(self._roster.gangs, key=lambda key: (key.namespace, key.name)):
            if (gang := self._roster.gangs.get(key)) is not None:
                summaries.append(self._summary(gang))
                await asyncio.sleep(0)
        return summaries

    def standing_of(self, gang: Gang) -> Standing:
        if gang.running and not gang.pending:
            return RUNNING
        if gang.changed or not gang.pending:
            quorum = count_members(gang).outcome
            if isinstance(quorum, Standing):
                return quorum
            if not (gang.planned or gang.released or gang.wait):
                return self._outcome(gang, quorum)
        return gang.standing

    def why_waiting(self, pod: Pod) -> list[str]:
        checks = self._checks.policy.open_checks(pod, self._roster.queue_of(pod))
        reasons = [described((check,)) for check in checks]
        key = gang_of(pod)
        if key is None:
            return reasons
        gang, state = self._roster.gangs.get(key), self._pods.pending.get(pod.uid)
        if gang is None:
            needs_group = not key.convention.sizes and self._roster.group_of(key) is None
            reason = (
                missing_group(key) if needs_group else "it is placed only together with its other members"
            )
        elif state in gang.pending and gang.pending[state].problem:
            reason = gang.pending[state].problem
        else:
            reason = self.standing_of(gang).reason
        return reasons if reason in ("", described(checks)) else [*reasons, of_gang(key, reason)]

    def _summary(self, gang: Gang) -> GangSummary:
        size = count_members(gang).size if gang.changed else gang.size
        return GangSummary(
            gang.key.namespace,
            gang.key.name,
            gang.key.convention.name,
            gang.queue_name,
            *self.standing_of(gang),
            minimum=gang.minimum_for(size) or 0,
            bound=len(gang.bound),
            succeeded=len(gang.succeeded),
            pending_pods=sorted(state.pod.metadata.name for state in gang.pending),
        )

    def _outcome(self, gang: Gang, quorum: Quorum) -> Standing:
        """How a plan would come out. That of a large gang is reused for a moment."""
        clock, started = self._pods.clock, time.perf_counter()
        self._recent = {each: recent for each, recent in self._recent.items() if clock() < recent[2]}
        if (recent := self._recent.get(gang)) is not None and recent[0] == quorum:
            return recent[1]
        roles = roles_of(self._cache, quorum.candidates, MemberRules(self._cache).so_far)
        found = topology.plan(self._cache, quorum, roles)
        standing = Standing(GangState.NO_ROOM, found) if isinstance(found, str) else Standing(GangState.FITS)
        if len(quorum.candidates) >= _LARGE:
            pause = planner.PAUSE_PER_PLANNING_SECOND * (time.perf_counter() - started)
            self._recent[gang] = quorum, standing, clock() + pause
        return standing
