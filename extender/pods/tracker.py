"""The one owner of a pod's life. It follows each pod from pending to gone, and keeps the ledger in step."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from typing import Protocol

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.cluster.ledger import Hold
from extender.model.meta import is_older
from extender.model.pod import Pod
from extender.pods.pending import Attempts, PendingPod
from extender.pods.phases import (
    GONE,
    QUEUED,
    REFUSED,
    Assumed,
    Binding,
    Bound,
    Collecting,
    Evicting,
    Gone,
    Passed,
    Phase,
    Planned,
    Queued,
    Steered,
)

log = logging.getLogger(__name__)

# A call can arrive after the watch has reported its pod as deleted.
_MAX_TOMBSTONES = 20_000
# Pods that calls have named and the watch has not.
_MAX_UNWATCHED = 20_000


class Membership(Protocol):
    """Keeps track of which pods belong together, whether they are pending or bound."""

    def note_pending(self, state: PendingPod) -> None: ...
    def note_bound(self, pod: Pod, state: PendingPod | None) -> None: ...
    def note_gone(self, uid: str, state: PendingPod | None) -> None: ...


class PodTracker:
    membership: Membership

    def __init__(self, cache: Cache, scheduler_names: Iterable[str], clock: Callable[[], float]) -> None:
        self.scheduler_names = set(scheduler_names)
        self.clock = clock
        self.leading = True
        """Whether our scheduler holds its lease. Without it we reserve and write nothing."""
        self.pending: dict[str, PendingPod] = {}
        self.in_phase = defaultdict[type[Phase], dict[PendingPod, None]](dict)
        self.listeners: list[Callable[[PendingPod, Phase], None]] = []
        """Each is told, with the phase before, when a pending pod has moved or has a new version."""
        self._cache = cache
        self._ledger = cache.cluster.ledger
        self._arrivals = count()
        self._last_class: tuple[Pod, int, ClassKey] | None = None
        self._unwatched: dict[str, None] = {}
        self._unlisted: dict[str, object] | None = None
        self._tombstones: dict[str, None] = {}

    def move(self, state: PendingPod, phase: Phase, why: str) -> None:
        """The only way to change a pod's phase, and so the room that is held for it."""
        before, state.phase, uid = state.phase, phase, state.pod.uid
        assert not isinstance(before, (Bound, Gone)), state
        if phase is not before and log.isEnabledFor(logging.DEBUG):
            log.debug("%r: %s -> %s: %s", state.pod.full_name, _described(before), _described(phase), why)
        if type(phase) is not type(before):
            del self.in_phase[type(before)][state]
            if isinstance(phase, (Bound, Gone)):
                del self.pending[uid]
                self._unwatched.pop(uid, None)
            else:
                self.in_phase[type(phase)][state] = None
        if held := self.room_due(state):
            self._ledger.hold(state.pod, *held)
        else:
            self._ledger.release(uid)
        for listener in self.listeners:
            listener(state, before)

    def room_due(self, state: PendingPod) -> tuple[str, Hold] | None:
        """The node on which the pod's phase holds room, and how."""
        match state.phase:
            case Queued() if not state.nominated:
                return None
            case Assumed(node) | Binding(node):
                return node, Hold.ASSUMED
            case Bound(node):
                return node, Hold.BOUND
            case Planned(node, firm):
                return node, Hold.COMMITTED if firm else Hold.PLANNED
            case Collecting(node, yields):
                return node, Hold.YIELDING if yields else Hold.PLANNED
            case Steered(node) | Evicting(node):
                return node, Hold.RESERVED
            case Gone():
                return None
        return (state.nominated, Hold.RESERVED) if self.is_nominated_by_scheduler(state) else None

    def release(self, state: PendingPod, why: str) -> None:
        """For a pod whose placement came to nothing."""
        parked = isinstance(state.phase, Binding) and state.phase.batched and state.pod.is_unschedulable
        self.move(state, state.planned or (REFUSED if parked else QUEUED), why)

    def plan(self, state: PendingPod, planned: Planned | None, why: str) -> None:
        """Gives the pod a place in its gang's plan, or takes it away. A placed pod keeps its node."""
        state.planned = planned
        if planned is not None and not state.is_placed:
            self.move(state, planned, why)
        elif isinstance(state.phase, Planned):
            self.move(state, REFUSED, why)

    def collect(self, state: PendingPod, collecting: Collecting | None) -> None:
        """Keeps room for a member of a gang that does not fit yet, or no longer does."""
        if collecting is not None and state.phase != collecting:
            self.move(state, collecting, "its gang waits for room on this node")
        elif collecting is None and isinstance(state.phase, Collecting):
            self.move(state, REFUSED, "its gang no longer waits for that node")

    def vacate(self, state: PendingPod) -> None:
        """For a pod that waits for its gang or a check, and so may hold nothing of its own."""
        nominated, collects = self.is_nominated_by_scheduler(state), isinstance(state.phase, Collecting)
        holds = nominated if collects else self._ledger.get(state.pod.uid) is not None
        if holds and not (state.is_placed or state.planned):
            # Taken as ours, the scheduler's nomination holds no room, and is soon cleared.
            state.our_nomination = state.nominated if nominated else state.our_nomination
            self.move(state, state.phase if collects else REFUSED, "it has to wait")

    def is_ours(self, pod: Pod) -> bool:
        """Whether we may reserve for it or write to it unasked."""
        return self.leading and pod.spec.scheduler_name in self.scheduler_names

    def is_current(self, state: PendingPod) -> bool:
        """After an await: whether the pod is still pending."""
        return not isinstance(state.phase, (Bound, Gone))

    def is_nominated_by_scheduler(self, state: PendingPod) -> bool:
        return state.nominated not in ("", state.our_nomination) and self.is_ours(state.pod)

    def class_of(self, state: PendingPod) -> ClassKey:
        """That of the newest version. A verb hashes the pod as it was received."""
        known, version = state.known_class, self._cache.class_version
        if known is None or known[0] is not state.pod or known[1] != version:
            last = self._last_class
            alike = (
                last
                and last[1] == version
                and not self._cache.rules.by_name
                and state.pod.is_replica_of(last[0])
            )
            key = last[2] if last and alike else self._cache.key_of(state.pod)
            known = state.known_class = self._last_class = (state.pod, version, key)
        return known[2]

    def from_watch(self, pod: Pod) -> None:
        uid = pod.uid
        if self._unlisted:
            self._unlisted.pop(uid, None)
        if pod.is_finished:
            self.forget(uid)
        elif pod.spec.node_name:
            self.bound(pod, pod.spec.node_name)
        elif self._ledger.hold_of(uid) is not Hold.BOUND:
            self._unwatched.pop(uid, None)
            state = self.pending.get(uid) or self._add(pod)
            if not is_older(pod.metadata.resource_version, state.pod.metadata.resource_version):
                self._update(state, pod)

    def from_call(self, pod: Pod) -> PendingPod | None:
        """None if the pod is bound or was deleted, so that nothing may be held for it."""
        uid, version = pod.uid, pod.metadata.resource_version
        state = self.pending.get(uid)
        if state is None:
            if pod.spec.node_name or uid in self._tombstones or self._ledger.hold_of(uid) is Hold.BOUND:
                return None
            if len(self._unwatched) >= _MAX_UNWATCHED:
                self._drop_oldest_unwatched()
            self._unwatched[uid] = None
            self._update(state := self._add(pod), pod)
        elif pod is not state.pod and not pod.spec.node_name:
            known = state.pod.metadata.resource_version
            if is_older(known, version) or (
                (uid in self._unwatched or not known) and not is_older(version, known)
            ):
                self._update(state, pod)
        return state

    def bound(self, pod: Pod, node: str) -> None:
        if (state := self.pending.get(pod.uid)) is None:
            self._ledger.hold(pod, node, Hold.BOUND)
        else:
            state.pod = pod
            self.move(state, Bound(node), "the bind is stored")
        self.membership.note_bound(pod, state)

    def forget(self, uid: str) -> None:
        self._drop(uid, "it was deleted or has finished")
        self._tombstones[uid] = None
        if len(self._tombstones) > 2 * _MAX_TOMBSTONES:
            self._tombstones = dict.fromkeys(list(self._tombstones)[_MAX_TOMBSTONES:])

    def begin_list(self) -> None:
        """Pods are ticked off as they come. Comparing 150,000 at the end would stall the event loop."""
        self._unlisted = self._ledger.uids()
        self._unlisted.update(self.pending)

    def retain(self, uids: set[str]) -> None:
        # No call is taken during a list, so none has named a pod that is newer than it.
        doubtful = self._ledger.uids() if self._unlisted is None else self._unlisted
        self._unlisted = None
        for uid in [uid for uid in (*doubtful, *self.pending) if uid not in uids]:
            self.forget(uid)

    def set_leading(self, leading: bool) -> None:
        self.leading = leading
        for state in self.pending.values():
            if not leading:
                state.attempts, state.our_nomination = Attempts(), ""
            kept = leading or isinstance(state.phase, (Assumed, Binding, Passed))
            self.move(state, state.phase if kept else QUEUED, "the lease is lost")

    def adopt_scheduler(self, name: str) -> bool:
        """Returns whether the name is new."""
        if name in self.scheduler_names:
            return False
        self.scheduler_names.add(name)
        self.review()
        return True

    def review(self, only: PendingPod | None = None) -> None:
        """After a change in which pods are ours, or in the checks that they need."""
        for state in [only] if only else self.pending.values():
            self._update(state, state.pod)

    def _add(self, pod: Pod) -> PendingPod:
        state = self.pending[pod.uid] = PendingPod(pod, next(self._arrivals))
        self.in_phase[Queued][state] = None
        log.debug("%r: -> Queued: it is new", pod.full_name)
        return state

    def _update(self, state: PendingPod, pod: Pod) -> None:
        state.pod = pod
        self.membership.note_pending(state)
        self.move(state, state.phase, "it has changed")

    def _drop(self, uid: str, why: str) -> None:
        if (state := self.pending.get(uid)) is None:
            self._ledger.release(uid)
        else:
            self.move(state, GONE, why)
        self.membership.note_gone(uid, state)

    def _drop_oldest_unwatched(self) -> None:
        uid = next(iter(self._unwatched))
        del self._unwatched[uid]
        # A placed pod is released only when a read has shown it to be unbound.
        if not self.pending[uid].is_placed:
            self._drop(uid, "the watch never showed it")


def _described(phase: Phase) -> str:
    node = getattr(phase, "node", None)
    return type(phase).__name__ + ("" if node is None else f" on {node!r}")
