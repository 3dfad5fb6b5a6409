"""Keeps a gang from starting in part: its binds wait for each other, and a start that fails is undone."""

import asyncio
from contextlib import suppress
from math import inf

from extender.cluster.cluster import Cluster
from extender.gangs.gang import Gang, GangPlan, GangState, of_gang
from extender.gangs.making_room import Evictions
from extender.gangs.reservations import Reservations
from extender.model.api_server import ApiError, ClusterApi
from extender.model.background import Tasks, WarnOnce
from extender.model.pod import Pod
from extender.pods.pending import PendingPod
from extender.pods.phases import Assumed, Passed, Steered
from extender.pods.tracker import PodTracker

# Inside the httpTimeout that scheduler-config writes.
BIND_WAIT_SECONDS = 8.0
# So many members the scheduler can surely prepare in that time.
_COME_WITHIN_ONE_CALL = 32
# The scheduler takes a pod off its claims after the failed bind, within the limit on its requests.
_RELEASE_AFTER_SECONDS = (1.0, 4.0, 15.0)


class Starting:
    def __init__(
        self,
        api: ClusterApi,
        cluster: Cluster,
        pods: PodTracker,
        reservations: Reservations,
        evictions: Evictions,
        tasks: Tasks,
    ) -> None:
        self._api, self._cluster, self._pods, self._reservations = api, cluster, pods, reservations
        self._evictions, self._tasks = evictions, tasks
        self._warn_once = WarnOnce()
        reservations.on_failure = self._give_up_devices

    async def wait_for_the_others(self, gang: Gang, state: PendingPod, node: str) -> str:
        """For the bind verb. Returns why the member may not be bound now, or nothing.

        A member that has to give up its call still counts as having come: its room stays held, and the
        scheduler has shown that it can prepare it. So a gang may take longer to come than one call lasts.
        """
        start, pods = gang.start, self._pods
        if start is None:
            return of_gang(gang.key, gang.standing.reason or "it has no plan")
        if start.came.get(state) != node:
            start.came[state], start.progress_at = node, pods.clock()
        start.away.discard(state)
        if isinstance(state.phase, Passed):
            pods.move(state, Assumed(node, state.pod, pods.clock()), "the scheduler has chosen this node")
        self._reservations.open_if_all_came(gang)
        with suppress(TimeoutError):
            async with asyncio.timeout(BIND_WAIT_SECONDS):
                await start.decided.wait()
        if gang.running or (gang.start is start and start.decided.is_set()):
            return ""
        if gang.start is not start:
            return of_gang(gang.key, gang.standing.reason or "its plan was dropped")
        if state.pod.spec.resource_claims and gang.unbound_minimum <= _COME_WITHIN_ONE_CALL:
            # The scheduler may give its devices to another pod meanwhile, even to another member.
            start.away.add(state)
        if gang.released and isinstance(state.phase, Assumed):
            pods.move(state, Steered(node), "it has to come again for its bind")
        return of_gang(gang.key, "its other members are not ready to be bound yet")

    def undo_if_overdue(self, gang: Gang) -> None:
        """Evicts the bound members of a gang that was begun by this process and could not be completed."""
        timeout = self._reservations.timeout(gang)
        if self._pods.clock() - gang.last_bound_at <= timeout or not self._evictions.enabled:
            return
        # Otherwise its owner has yet to act, or it is about to be completed.
        stuck = gang.standing.state is GangState.NO_ROOM and not gang.changed
        if not stuck or (gang.wait and gang.wait.room and gang.wait.room.preempts):
            return
        gang.last_bound_at = inf
        if gang.running or not all(each.of_attempt for each in gang.bound.values()):
            return
        name = next(iter(gang.pending)).pod.spec.scheduler_name
        why = f"only {len(gang.bound)} of {gang.minimum} members could be started in {timeout:g}s"
        note = of_gang(gang.key, f"{why}: {gang.standing.reason}")
        recreated = [uid for uid, each in gang.bound.items() if each.controller is not None]
        if recreated:
            self._reservations.back_off(gang, why)
            self._tasks.start(self._undo(gang, recreated, name, note))

    async def _undo(self, gang: Gang, uids: list[str], scheduler_name: str, note: str) -> None:
        for uid in uids:
            member = self._cluster.ledger.get(uid)
            if gang.running or not (self._pods.leading and self._cluster.synced):
                break
            # No new start may count on members that are about to go.
            gang.paused_until = max(gang.paused_until, self._pods.clock() + 1)
            if member and not await self._evictions.evict(member, scheduler_name, "GangIncomplete", note):
                gang.last_bound_at = self._pods.clock()

    def _give_up_devices(self, came: GangPlan) -> None:
        """The scheduler leaves a claim allocated when a bind fails, and nobody else gets its devices."""
        if members := [each for each in came if each.pod.spec.resource_claims]:
            self._tasks.start(self._release(members))

    async def _release(self, members: list[PendingPod]) -> None:
        for pause in _RELEASE_AFTER_SECONDS:
            await asyncio.sleep(pause)
            for state in members:
                if self._pods.is_current(state) and not (state.planned or state.is_placed):
                    await self._release_claims(state.pod)

    async def _release_claims(self, pod: Pod) -> None:
        claims = (*pod.spec.resource_claims, *pod.status.resource_claim_statuses)
        for name in filter(None, (each.resource_claim_name for each in claims)):
            try:
                await self._api.deallocate_claim(pod.metadata.namespace, name)
            except ApiError as error:
                if error.status not in (404, 409):
                    self._warn_once(error.status, "cannot give up the device claim %r: %r", name, str(error))
