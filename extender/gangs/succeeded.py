"""Finds the members that have already succeeded, so that a replacement does not wait for them for ever."""

from collections.abc import Callable

from extender.gangs.gang import Gang, GangState
from extender.gangs.quorum import RUNNING, count_members
from extender.gangs.roster import Roster
from extender.model.api_server import ApiError, ClusterApi
from extender.model.background import Tasks, WarnOnce
from extender.model.gangs import gang_of, role_of
from extender.model.pod import Pod

# A new gang's members arrive within this time, and it then needs no look.
_DELAY_SECONDS = 1.0
# A look lists the namespace's succeeded pods, of which there may be many.
_PAUSE_SECONDS = 5.0


class SucceededMembers:
    def __init__(self, api: ClusterApi, roster: Roster, tasks: Tasks, clock: Callable[[], float]) -> None:
        self._api, self._roster, self._tasks, self._clock = api, roster, tasks, clock
        self._warn_once = WarnOnce()
        self._next_look: dict[str, float] = {}

    def run_round(self) -> None:
        now = self._clock()
        self._next_look = {namespace: at for namespace, at in self._next_look.items() if at > now}
        due: dict[str, list[Gang]] = {}
        for gang in self._roster.unfinished:
            if gang.knows_succeeded or gang.standing.state not in (GangState.INCOMPLETE, GangState.NO_ROOM):
                continue
            gang.find_succeeded_at = gang.find_succeeded_at or now + _DELAY_SECONDS
            if now >= gang.find_succeeded_at and gang.key.namespace not in self._next_look:
                due.setdefault(gang.key.namespace, []).append(gang)
        for namespace, gangs in due.items():
            self._next_look[namespace] = float("inf")
            self._tasks.start(self._look(namespace, gangs))

    async def look_now(self) -> None:
        due: dict[str, list[Gang]] = {}
        for gang in self._roster.unfinished:
            if not gang.knows_succeeded and count_members(gang).outcome is not RUNNING:
                due.setdefault(gang.key.namespace, []).append(gang)
        for namespace, gangs in due.items():
            await self._look(namespace, gangs)

    async def _look(self, namespace: str, gangs: list[Gang]) -> None:
        for gang in gangs:
            gang.knows_succeeded, gang.find_succeeded_at = True, None
        try:
            pods = await self._api.list_succeeded(namespace)
        except ApiError as error:
            self._warn_once(error.status, "cannot list succeeded pods: %r", str(error))
            for gang in gangs:
                gang.knows_succeeded = False
            return
        finally:
            self._next_look[namespace] = self._clock() + _PAUSE_SECONDS
        by_gang: dict[object, list[Pod]] = {gang.key: [] for gang in gangs}
        for pod in pods:
            by_gang.get(gang_of(pod), []).append(pod)
        for gang in gangs:
            succeeded = _of_this_run(gang, by_gang[gang.key])
            gang.changed |= succeeded != gang.succeeded
            gang.succeeded = succeeded


def _of_this_run(gang: Gang, pods: list[Pod]) -> dict[str, str]:
    """Those of an earlier run under the same name have another controller, or are older than the PodGroup."""
    controllers = {state.pod.metadata.controller for state in gang.pending}
    if len(gang.pending) >= (gang.minimum_for(count_members(gang).size) or 0):
        # Nothing ties bare pods to a run, and this one is complete without them.
        controllers.discard(None)
    since = (gang.group.metadata.creation_timestamp if gang.group else None) or ""
    return {
        pod.uid: role_of(pod)
        for pod in pods
        if pod.metadata.controller in controllers
        and (pod.metadata.creation_timestamp or since) >= since
        and pod.uid not in gang.bound
    }
