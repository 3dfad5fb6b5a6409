"""The pods that hold no node, in groups that one evaluation speaks for."""

from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.pods.pending import PendingPod
from extender.pods.phases import Phase, Queued, Refused
from extender.pods.tracker import PodTracker


class Stage(Enum):
    UNTRIED = auto()
    """The scheduler will come to it by itself."""
    UNSCHEDULABLE = auto()
    """The scheduler's own filters refused it."""
    REFUSED = auto()
    """We refused it."""


class GroupKey(NamedTuple):
    priority: int
    key: ClassKey
    stage: Stage
    not_batched: str
    """Why a batch may not bind these pods. Empty if it may."""


Group = dict[PendingPod, None]


class Queue:
    """Pods are sorted in on demand and in portions, since each takes a look at its class.

    A pod's class can change without the pod changing, so its group may be a few rounds out of date. That
    can delay it, but every placement is judged anew.
    """

    def __init__(self, pods: PodTracker, cache: Cache, not_batched: Callable[[PendingPod], str]) -> None:
        self.batchable: dict[GroupKey, Group] = {}
        self.others: dict[GroupKey, Group] = {}
        self.version = 0
        self._pods = pods
        self._cache = cache
        self._not_batched = not_batched
        self._group_of: dict[PendingPod, GroupKey] = {}
        self._unsorted: Group = {}
        self._to_check = deque[PendingPod]()
        self._checked_for = cache.class_version
        pods.listeners.append(self.note_change)

    def note_change(self, state: PendingPod, _: Phase | None = None) -> None:
        self._take_out(state)
        if isinstance(state.phase, (Queued, Refused)) and self._pods.is_ours(state.pod):
            self._unsorted[state] = None
        else:
            self._unsorted.pop(state, None)

    def sort_in(self, most: int) -> bool:
        """Returns whether new or changed pods are left."""
        # Oldest first, which keeps each group nearly in order and so quick to pick from.
        for state in list(islice(self._unsorted, most)):
            del self._unsorted[state]
            self._file(state)
        return bool(self._unsorted)

    def check_groups(self, most: int) -> None:
        """Looks at some pods again if classes may have changed."""
        if not self._to_check and self._checked_for != self._cache.class_version:
            self._checked_for = self._cache.class_version
            self._to_check.extend(self._group_of)
        for _ in range(min(most, len(self._to_check))):
            state = self._to_check.popleft()
            if state in self._group_of and self._group_of[state] != self._key_of(state):
                self._take_out(state)
                self._file(state)

    def _key_of(self, state: PendingPod) -> GroupKey:
        parked = Stage.UNSCHEDULABLE if state.pod.is_unschedulable else Stage.UNTRIED
        stage = Stage.REFUSED if isinstance(state.phase, Refused) else parked
        return GroupKey(state.pod.spec.priority, self._pods.class_of(state), stage, self._not_batched(state))

    def _file(self, state: PendingPod) -> None:
        key = self._group_of[state] = self._key_of(state)
        (self.others if key.not_batched else self.batchable).setdefault(key, {})[state] = None
        self.version += key.stage is Stage.REFUSED

    def _take_out(self, state: PendingPod) -> None:
        if (key := self._group_of.pop(state, None)) is not None:
            groups = self.others if key.not_batched else self.batchable
            del (group := groups[key])[state]
            if not group:
                del groups[key]
