"""Removes our scheduling gate from the pods that no longer wait for a check or for their gang's members."""

import asyncio
from math import inf

from extender.checks.checks import Checks
from extender.gangs.gang import GangState
from extender.gangs.roster import Roster
from extender.model.api_server import ApiError, ClusterApi
from extender.model.background import Tasks, WarnOnce
from extender.pods.pending import PendingPod
from extender.pods.phases import Phase
from extender.pods.tracker import PodTracker

_MAX_IN_FLIGHT = 32
_AGAIN_SECONDS = 5.0
_WAITING = (GangState.INVALID, GangState.MISSING_GROUP, GangState.INCOMPLETE, GangState.CHECKS)


class Gates:
    def __init__(
        self, api: ClusterApi, pods: PodTracker, roster: Roster, checks: Checks, tasks: Tasks
    ) -> None:
        self._api, self._pods, self._roster, self._checks, self._tasks = api, pods, roster, checks, tasks
        self._gated: dict[PendingPod, float] = {}
        """Each with the earliest time for the next write."""
        self._slots = asyncio.Semaphore(_MAX_IN_FLIGHT)
        self._warn_once = WarnOnce()
        pods.listeners.append(self._follow)

    def run_round(self) -> None:
        now = self._pods.clock()
        for state, due_at in self._gated.items():
            if now >= due_at and self._may_go(state):
                self._gated[state] = inf
                self._tasks.start(self._remove(state))

    def _may_go(self, state: PendingPod) -> bool:
        gang = self._roster.gang_of(state.pod.uid)
        if state in self._checks.open or not self._pods.is_ours(state.pod):
            return False
        return gang is None or not (gang.standing.state in _WAITING or gang.pending[state].problem)

    async def _remove(self, state: PendingPod) -> None:
        again_in = 0.0
        try:
            async with self._slots:
                if state in self._gated and self._may_go(state):
                    again_in = _AGAIN_SECONDS
                    await self._api.remove_gate(state.pod.metadata)
        except ApiError as error:
            if error.status not in (404, 409):
                message = "cannot remove the scheduling gate of the pod %r: %r"
                self._warn_once(error.status, message, state.pod.full_name, str(error))
        finally:
            if state in self._gated:
                self._gated[state] = self._pods.clock() + again_in

    def _follow(self, state: PendingPod, _: Phase) -> None:
        if state.pod.spec.scheduling_gates and state.pod.has_our_gate and self._pods.is_current(state):
            self._gated.setdefault(state, -inf)
        elif self._gated:
            self._gated.pop(state, None)
