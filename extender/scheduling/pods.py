"""Follows every pod from pending to bound to gone, and keeps the ledger in step."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.checks.policy import CheckPolicy
from extender.cluster.cluster import Cluster
from extender.cluster.ledger import Hold
from extender.model.meta import is_older
from extender.model.pod import Pod
from extender.scheduling.admission.roster import Roster
from extender.scheduling.pending import Pending, Search

# A call can arrive after the watch has reported its pod as deleted.
_MAX_TOMBSTONES = 20_000
# Pods that calls have named and the watch has not.
_MAX_UNWATCHED = 20_000


class Pods:
    def __init__(
        self, cluster: Cluster, book: Cache, scheduler_names: Iterable[str], checks: CheckPolicy
    ) -> None:
        self.scheduler_names = set(scheduler_names)
        self.roster = Roster(checks, self.scheduler_names)
        self.leading = True
        self.pending: dict[str, Pending] = {}
        self.assumed: dict[str, Pending] = {}
        self.waiting: dict[str, Pending] = {}
        """Those with a search or a nomination of ours, which the timers look after."""
        self._book = book
        self._ledger = cluster.ledger
        self._unwatched: dict[str, None] = {}
        self._unlisted: dict[str, object] | None = None
        self._tombstones: dict[str, None] = {}

    def is_ours(self, pod: Pod) -> bool:
        """Whether we may reserve for it or write to it unasked."""
        return self.leading and pod.spec.scheduler_name in self.scheduler_names

    def is_current(self, state: Pending) -> bool:
        """After an await: whether the pod is still pending."""
        return self.pending.get(state.pod.uid) is state

    def from_watch(self, pod: Pod) -> Pending | None:
        uid = pod.uid
        if self._unlisted:
            self._unlisted.pop(uid, None)
        if pod.is_finished:
            self.forget(uid)
            return None
        if pod.spec.node_name:
            self.bound(pod, pod.spec.node_name)
            return None
        if self._ledger.hold_of(uid) is Hold.BOUND:
            return None
        self._unwatched.pop(uid, None)
        state = self.pending.get(uid)
        if state is None:
            state = self.pending[uid] = Pending(pod)
        elif not is_older(pod.metadata.resource_version, state.pod.metadata.resource_version):
            state.pod = pod
        self.roster.note_pending(state)
        self.settle(state)
        return state

    def from_call(self, pod: Pod) -> Pending | None:
        """None if the pod is bound or was deleted, so that nothing may be held for it."""
        uid = pod.uid
        state = self.pending.get(uid)
        if state is not None:
            known = state.pod.metadata.resource_version
            if uid in self._unwatched or not known:
                newer = not is_older(pod.metadata.resource_version, known)
            else:
                newer = is_older(known, pod.metadata.resource_version)
            if newer and not pod.spec.node_name:
                state.pod = pod
                self.roster.note_pending(state)
            return state
        if pod.spec.node_name or uid in self._tombstones or self._ledger.hold_of(uid) is Hold.BOUND:
            return None
        if len(self._unwatched) >= _MAX_UNWATCHED:
            self._drop_oldest_unwatched()
        self._unwatched[uid] = None
        state = self.pending[uid] = Pending(pod)
        self.roster.note_pending(state)
        return state

    def adopt_scheduler(self, name: str) -> None:
        if name not in self.scheduler_names:
            self.scheduler_names.add(name)
            self.review()

    def review(self) -> None:
        """After a change in which pods are ours, or in the checks that they need."""
        for state in self.pending.values():
            self.roster.note_pending(state)

    def bound(self, pod: Pod, node: str) -> None:
        self._ledger.hold(pod, node, Hold.BOUND)
        self.roster.note_bound(pod, self._drop(pod.uid))

    def forget(self, uid: str) -> None:
        self._ledger.release(uid)
        self.roster.remove(uid, self._drop(uid))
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

    def settle(self, state: Pending) -> None:
        """Make the ledger hold for the pod what its state says."""
        pod, uid = state.pod, state.pod.uid
        if state.assumption is not None:
            self.assumed[uid] = state
            self._ledger.hold(pod, state.assumption.node, Hold.ASSUMED)
            return
        self.assumed.pop(uid, None)
        if state.seat is not None:
            self._ledger.hold(pod, state.seat.node, Hold.COMMITTED if state.seat.firm else Hold.PLANNED)
        elif state.target is not None:
            self._ledger.hold(pod, state.target.node, Hold.RESERVED)
        elif state.nominated not in ("", state.our_nomination) and self.is_ours(pod):
            self._ledger.hold(pod, state.nominated, Hold.RESERVED)
        else:
            self._ledger.release(uid)

    def lift_holds(self, states: Iterable[Pending]) -> None:
        """Until each is settled again."""
        for state in states:
            self._ledger.release(state.pod.uid)

    @contextmanager
    def deciding(self, state: Pending) -> Iterator[None]:
        """Lifts the pod's own hold while it is judged, and then holds what its state says."""
        self._ledger.release(state.pod.uid)
        self._ledger.view_as(state.pod.spec.priority)
        try:
            yield
        finally:
            self.settle(state)

    def search_of(self, state: Pending) -> Search:
        if state.search is None:
            state.search = Search()
            self.waiting[state.pod.uid] = state
        return state.search

    def class_of(self, state: Pending) -> tuple[ClassKey, str]:
        """For the timers and listings. A verb hashes the pod as it was received."""
        known, version = state.known_class, self._book.class_version
        if known is None or known[0] is not state.pod or known[1] != version:
            key = self._book.key_of(state.pod)
            known = state.known_class = (state.pod, version, key, key.id)
        return known[2], known[3]

    def _drop(self, uid: str) -> Pending | None:
        if (state := self.pending.pop(uid, None)) is not None:
            state.write = state.target = None
            self.assumed.pop(uid, None)
            self.waiting.pop(uid, None)
            self._unwatched.pop(uid, None)
        return state

    def _drop_oldest_unwatched(self) -> None:
        uid = next(iter(self._unwatched))
        del self._unwatched[uid]
        # An assumption is released only when a read has shown the pod to be unbound.
        if uid not in self.assumed:
            self._ledger.release(uid)
            self.roster.remove(uid, self._drop(uid))
