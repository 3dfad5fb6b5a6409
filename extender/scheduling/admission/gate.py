"""What the verbs ask about a pod that has a gang or a check."""

from collections.abc import Sequence

import numpy as np

from extender.model.gangs import GangKey
from extender.model.pod import Pod
from extender.model.window import is_window
from extender.scheduling.admission.gang import Gang, GangState
from extender.scheduling.admission.policy import described
from extender.scheduling.admission.seating import Seating
from extender.scheduling.context import Context
from extender.scheduling.pending import Pending
from extender.scheduling.steering import Steering


class Gate:
    def __init__(self, context: Context, steering: Steering, seating: Seating) -> None:
        self._context = context
        self._pods = context.pods
        self._roster = context.pods.roster
        self._steering = steering
        self._seating = seating

    def reason(self, state: Pending) -> str:
        """Why the pod may hold no room now. Empty if it may."""
        return "; ".join(self.reasons(state))

    def reasons(self, state: Pending) -> list[str]:
        checks = self._roster.unchecked.get(state)
        reasons = [described(checks)] if checks else []
        gang = self._roster.gang_of(state.pod.uid)
        if gang is not None and (waiting_for := _waiting_for(gang, state)) not in ("", *reasons):
            reasons.append(of_gang(gang.key, waiting_for))
        return reasons

    def reason_not_to_bind(self, state: Pending, node: str) -> str:
        if state.assumption is not None and state.assumption.node == node:
            return described(self._roster.unchecked.get(state, ()))
        self.refresh(state)
        return self.reason(state)

    def refresh(self, state: Pending) -> None:
        gang = self._roster.gang_of(state.pod.uid)
        if gang is not None and gang.changed:
            self._seating.advance(gang)

    async def prepare(self, pod: Pod, offered: Sequence[str], *, placing: bool) -> None:
        """Brings the plan of the pod's gang up to date before the pod is judged."""
        state = self._pods.from_call(pod)
        gang = self._roster.gang_of(pod.uid)
        if state is None or gang is None:
            return
        if pod.uses_disks_or_devices and not gang.running:
            self._note_passed_over(gang, state, pod, offered)
        # A seated member's claim checks the plan anyway.
        if gang.changed or (state.seat is None and self._seating.is_due(gang)):
            await self._seating.advance_asking(gang)
            self._context.require_sync()
        if gang.seated and not placing:
            self._seating.release(gang)

    def claim(self, state: Pending, pod: Pod, offered: Sequence[str], *, fits: bool) -> str | None:
        """The seated member's node, if it may be placed there now. It may instead have lost its seat."""
        gang, target = self._roster.gang_of(pod.uid), state.target
        assert gang is not None
        assert state.seat is not None
        self._steering.begin_call(state, pod, offered)
        refused = target is not None and state.target is None
        # The first member placed commits the gang, so the whole plan must still stand.
        if refused or not fits or (not gang.committed and state.seat.node in offered):
            gang.changed = True
            self._seating.advance(gang)
        seat = state.seat
        if seat is None:
            return None
        if seat.node in offered and not gang.changed:
            self._seating.commit(gang)
            return seat.node
        self._seating.nudge(state, seat)
        return None

    def note_unplaced(self, state: Pending, pod: Pod) -> None:
        """The scheduler has found no node for a pod that may not preempt."""
        gang, target = self._roster.gang_of(pod.uid), state.target
        if gang is not None and state.seat is not None:
            self._steering.note_refused_at(state, pod.status.nominated_node_name)
            gang.changed |= target is not state.target

    def adopt(self, state: Pending) -> None:
        """For a waiting pod that an earlier process refused."""
        scheduled, reason = state.pod.status.condition("PodScheduled"), self.reason(state)
        state.told = reason if scheduled is None or reason in scheduled.message else scheduled.message

    def _note_passed_over(self, gang: Gang, state: Pending, pod: Pod, offered: Sequence[str]) -> None:
        """Only the scheduler knows all about disks and devices. A full pass shows its verdict."""
        context = self._context
        if is_window(len(offered), len(context.nodes)) or list(offered) == [pod.status.nominated_node_name]:
            return
        context.ledger.view_as(pod.spec.priority)
        own = context.ledger.get(pod.uid)
        with context.ledger.without([own] if own else []):
            fitting = context.classes.peek(context.book.key_of(pod), bypass=True).offerable()
        passed_over = frozenset(context.nodes.names_of(np.flatnonzero(fitting))).difference(offered)
        search = self._pods.search_of(state)
        gang.changed |= passed_over != search.passed_over
        search.passed_over = passed_over


def of_gang(key: GangKey, reason: str) -> str:
    return f"gang {key.name[:253]}: {reason}"


def _waiting_for(gang: Gang, state: Pending) -> str:
    member, standing = gang.pending[state], gang.standing
    if member.problem:
        return member.problem
    if standing.state is GangState.RUNNING or gang.released_until or state.seat is not None:
        return ""
    return standing.reason or "its minimum is being placed first"
