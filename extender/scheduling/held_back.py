"""Pods that wait for their gang or a check: keeps their message true, and lets them preempt afterwards."""

from collections.abc import Iterable
from dataclasses import dataclass

from extender.cluster.cluster import Cluster
from extender.gangs.gangs import Gangs
from extender.model.pod import Pod
from extender.pods.pending import PendingPod
from extender.pods.phases import REFUSED, Collecting, Phase, Queued, Refused
from extender.pods.tracker import PodTracker
from extender.scheduling.steering import Steering
from extender.scheduling.writer import Writer

# A reason changes with each member that arrives, and each rewording costs an attempt for every member.
_REWORD_SECONDS = 1.0
# So the reason of a large gang must stand for longer.
_REWORDED_PER_SECOND = 50


@dataclass(slots=True)
class _Told:
    reason: str
    version: str | None = None
    """The pod's resource version in the attempt in which it was told."""
    newer: tuple[str, float] | None = None
    """What the reason has changed to, and when."""


class HeldBack:
    def __init__(
        self, cluster: Cluster, pods: PodTracker, gangs: Gangs, steering: Steering, writer: Writer
    ) -> None:
        self._cluster, self._pods, self._gangs, self._steering, self._writer = (
            cluster,
            pods,
            gangs,
            steering,
            writer,
        )
        self._told: dict[PendingPod, _Told] = {}
        self._would_preempt_on: dict[PendingPod, str] = {}
        """Pods that only the scheduler's filters refused, and whose preemption we vetoed."""
        pods.listeners.append(self._follow)

    def refuse(self, state: PendingPod, pod: Pod) -> str:
        """Returns the reason to give the scheduler."""
        self._told[state] = told = _Told(self._gangs.why_held(state), pod.metadata.resource_version)
        self._pods.vacate(state)
        if state.planned is None and not isinstance(state.phase, Collecting):
            self._pods.move(state, REFUSED, told.reason)
        return told.reason

    def forget(self, state: PendingPod) -> None:
        self._told.pop(state, None)
        self._would_preempt_on.pop(state, None)

    def note_veto(self, state: PendingPod, pod: Pod, candidates: Iterable[str]) -> None:
        """The scheduler would have preempted on these nodes."""
        told, node = self._told.get(state), next(iter(candidates), "")
        self._would_preempt_on.pop(state, None)
        if node and state.planned is None and not (told and told.version == pod.metadata.resource_version):
            self._would_preempt_on[state] = node

    def adopt(self, state: PendingPod) -> None:
        """For a waiting pod that an earlier process refused."""
        scheduled, reason = state.pod.status.condition("PodScheduled"), self._gangs.why_held(state)
        said = reason if scheduled is None or reason in scheduled.message else scheduled.message
        self._told[state] = _Told(said)
        if said != reason and self._cluster.ledger.has_priority_below(state.pod.spec.priority):
            self.note_veto(state, state.pod, self._cluster.nodes.uids)

    def run_round(self) -> None:
        for state, node in list(self._would_preempt_on.items()):
            if not self._gangs.why_held(state):
                del self._would_preempt_on[state]
                if isinstance(state.phase, (Queued, Refused)) and not state.nominated:
                    self._steering.wake_by_nomination(state, node)
        now = self._pods.clock()
        for state, told in self._told.items():
            if isinstance(state.phase, (Queued, Refused, Collecting)):
                self._reword(state, told, now)

    def _reword(self, state: PendingPod, told: _Told, now: float) -> None:
        """Has the scheduler try again a pod whose message no longer says what it waits for."""
        reason = self._gangs.why_held(state)
        if reason == told.reason:
            told.newer = None
        elif told.newer is None or told.newer[0] != reason:
            told.newer = reason, now
        else:
            gang = self._gangs.roster.gang_of(state.pod.uid)
            if now - told.newer[1] >= max(
                _REWORD_SECONDS, len(gang.pending) / _REWORDED_PER_SECOND if gang else 0
            ):
                told.reason, told.newer = reason, None
                self._writer.wake(state)

    def _follow(self, state: PendingPod, _: Phase) -> None:
        if not self._pods.is_current(state) or not self._pods.leading:
            self.forget(state)
