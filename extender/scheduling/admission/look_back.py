"""Finds the members that have already succeeded, so that a replacement does not wait for them for ever."""

from extender.model.api_server import ApiError
from extender.model.gangs import gang_of, role_of
from extender.model.pod import Pod
from extender.scheduling.admission.gang import Gang, GangState
from extender.scheduling.admission.quorum import RUNNING, quorum_of
from extender.scheduling.context import Context

# A new gang's members arrive within this time, and it then needs no look.
_DELAY_SECONDS = 1.0
# A look lists the namespace's succeeded pods, of which there may be many.
_PAUSE_SECONDS = 5.0


class LookBack:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._roster = context.pods.roster
        self._next_look: dict[str, float] = {}

    def run_round(self) -> None:
        now = self._context.clock()
        self._next_look = {namespace: at for namespace, at in self._next_look.items() if at > now}
        due: dict[str, list[Gang]] = {}
        for gang in self._roster.unfinished:
            if gang.has_looked_back or gang.standing.state not in (GangState.INCOMPLETE, GangState.NO_ROOM):
                continue
            gang.look_back_at = gang.look_back_at or now + _DELAY_SECONDS
            if now >= gang.look_back_at and gang.key.namespace not in self._next_look:
                due.setdefault(gang.key.namespace, []).append(gang)
        for namespace, gangs in due.items():
            self._next_look[namespace] = float("inf")
            self._context.tasks.start(self._look(namespace, gangs))

    async def look_now(self) -> None:
        due: dict[str, list[Gang]] = {}
        for gang in self._roster.unfinished:
            if not gang.has_looked_back and quorum_of(gang) is not RUNNING:
                due.setdefault(gang.key.namespace, []).append(gang)
        for namespace, gangs in due.items():
            await self._look(namespace, gangs)

    async def _look(self, namespace: str, gangs: list[Gang]) -> None:
        context = self._context
        for gang in gangs:
            gang.has_looked_back, gang.look_back_at = True, None
        try:
            pods = await context.api.list_succeeded(namespace)
        except ApiError as error:
            context.warn_once(("succeeded", error.status), "cannot list succeeded pods: %r", str(error))
            for gang in gangs:
                gang.has_looked_back = False
            return
        finally:
            self._next_look[namespace] = context.clock() + _PAUSE_SECONDS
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
    if len(gang.pending) >= (gang.minimum or 0):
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
