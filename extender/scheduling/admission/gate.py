"""What the verbs ask about a pod that has a gang or a check."""

from collections.abc import Iterable, Sequence

import numpy as np

from extender.checks.policy import described
from extender.model.gangs import GangKey
from extender.model.pod import Pod
from extender.model.window import is_window
from extender.scheduling.admission.gang import Gang, GangState
from extender.scheduling.admission.rulings import Rulings
from extender.scheduling.admission.seating import Seating
from extender.scheduling.admission.seats import Seats
from extender.scheduling.context import Context
from extender.scheduling.pending import Pending
from extender.scheduling.steering import Steering


class Gate:
    def __init__(self, context: Context, steering: Steering, seating: Seating, seats: Seats) -> None:
        self._context = context
        self._pods = context.pods
        self._roster = context.pods.roster
        self._steering = steering
        self._seating = seating
        self._seats = seats
        self._rulings = Rulings(context)
        """Those of the latest call for a member. The scheduler makes one at a time."""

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
        gang = self._roster.gang_of(state.pod.uid)
        # The node was chosen before a restart, or by the scheduler.
        if gang is not None and state.seat is not None and not self._take(gang, state, [node], None):
            return self.reason(state) or of_gang(gang.key, "its plan does not have the pod on this node")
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
        self._rulings = Rulings(self._context)
        if state.seat is None:
            due = self._seating.is_due(gang)
        else:
            # Its claim checks the plan, but cannot wait for a rule.
            due = gang.changed or (not gang.committed and bool(self._context.book.by_name))
        if due:
            await self._seating.advance_asking(gang, self._rulings)
            self._context.require_sync()
        if gang.seated and not placing:
            self._seats.release(gang)

    def claim(self, state: Pending, pod: Pod, offered: Sequence[str], *, fits: bool) -> str | None:
        """The seated member's node, if it may be placed there now. It may instead have lost its seat."""
        gang, target = self._roster.gang_of(pod.uid), state.target
        assert gang is not None
        assert state.seat is not None
        self._steering.begin_call(state, pod, offered)
        if not fits or (target is not None and state.target is None):
            gang.changed = True
        taken = self._take(gang, state, offered, self._rulings)
        if state.seat is not None and not taken:
            self._seats.nudge(state, state.seat)
        return state.seat.node if state.seat is not None and taken else None

    def note_veto(self, state: Pending, pod: Pod, candidates: Iterable[str]) -> None:
        """The scheduler would have preempted on these nodes."""
        search = self._pods.search_of(state)
        unasked = search.held_back_as != pod.metadata.resource_version and state.seat is None
        search.would_preempt_on = next(iter(candidates), "") if unasked else ""
        gang, target = self._roster.gang_of(pod.uid), state.target
        if gang is not None and state.seat is not None:
            self._steering.note_refused_at(state, pod.status.nominated_node_name)
            gang.changed |= target is not state.target

    def adopt(self, state: Pending) -> None:
        """For a waiting pod that an earlier process refused."""
        scheduled, reason = state.pod.status.condition("PodScheduled"), self.reason(state)
        state.told = reason if scheduled is None or reason in scheduled.message else scheduled.message
        if state.told != reason and self._context.ledger.has_priority_below(state.pod.spec.priority):
            self._pods.search_of(state).would_preempt_on = next(iter(self._context.nodes.uids), "")

    def _take(self, gang: Gang, state: Pending, nodes: Sequence[str], rulings: Rulings | None) -> bool:
        """Commits the gang if the member's seat is one of the nodes, and the whole plan still stands."""
        if not gang.committed and state.seat is not None and state.seat.node in nodes:
            gang.changed = True
        if gang.changed:
            self._seating.advance(gang, rulings)
        if state.seat is None or state.seat.node not in nodes or gang.changed:
            return False
        self._seats.commit(gang)
        return True

    def _note_passed_over(self, gang: Gang, state: Pending, pod: Pod, offered: Sequence[str]) -> None:
        """Only the scheduler knows all about disks and devices. A full pass shows its verdict."""
        context = self._context
        if is_window(len(offered), len(context.nodes)) or list(offered) == [pod.status.nominated_node_name]:
            return
        context.ledger.view_as(pod.spec.priority)
        own = context.ledger.get(pod.uid)
        with context.ledger.without([own] if own else []):
            fitting = context.classes.peek(context.cache.key_of(pod), bypass=True).offerable()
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
    # The standing lags while a rule is asked.
    singly = standing.state is GangState.RUNNING and (gang.running or (gang.minimum or 0) <= 1)
    if singly or gang.released_until or state.seat is not None:
        return ""
    return standing.reason or "its minimum is being placed first"
