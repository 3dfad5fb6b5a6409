"""The class cache."""

import logging
import random
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from extender.cache.identity import ClassKey
from extender.cache.result import Result
from extender.cache.segmented_lru import SegmentedLru
from extender.cache.size import slots_for
from extender.cache.verdicts import Verdicts
from extender.cluster.arrays import Mask
from extender.cluster.cluster import Cluster
from extender.model.meta import ObjectMeta
from extender.predicates import PREDICATES

log = logging.getLogger(__name__)

_OWNERS_KEPT = 16


@dataclass(slots=True)
class Entry:
    key: ClassKey
    class_id: str
    verdicts: Verdicts
    last_pod: str
    rows: int
    """How many the node table had when the entry's size was taken."""
    hits: int = 0
    pods: int = 1
    """Those answered. Retries of one pod in a row count once."""
    batched: int = 0
    """Of those, the ones that a batch took."""
    skipped: tuple[str, ...] = ()
    """The reasons why no batch took the others."""
    owners: set[str] = field(default_factory=set)
    """The first few controllers of those pods, each as Kind/namespace/name."""

    def slots(self) -> int:
        """A result that classes share is counted for each."""
        results = self.verdicts.results
        return slots_for(self.key, [each.predicate for each in results], [each.codes for each in results])

    def note_owner(self, pod: ObjectMeta) -> None:
        if len(self.owners) < _OWNERS_KEPT and (owner := pod.controller_name):
            self.owners.add(owner)


@dataclass(frozen=True)
class Scope:
    """The results to invalidate. None puts no limit."""

    class_ids: frozenset[str] | None = None
    nodes: Mask | None = None
    predicates: frozenset[str] | None = None

    @property
    def is_everything(self) -> bool:
        return self.class_ids is None and self.nodes is None and self.predicates is None

    def covers(self, class_id: str, key: ClassKey) -> bool:
        if self.class_ids is not None and class_id not in self.class_ids:
            return False
        used = {
            kind.name
            for kind, fragment in zip(PREDICATES, key.fragments, strict=True)
            if fragment is not None
        }
        used.update(name for name, _ in key.rules)
        return self.predicates is None or not used.isdisjoint(self.predicates)


class ClassCache:
    """Evaluation never awaits, so no result can be stored after the change that outdates it."""

    def __init__(self, cluster: Cluster, capacity: int, audit_fraction: float = 0.0) -> None:
        self.hits = self.misses = self.bypasses = self.audits = self.audit_mismatches = self.generation = 0
        self._cluster = cluster
        self.audit_fraction = audit_fraction
        self._entries = SegmentedLru[ClassKey, Entry](capacity)
        # Classes that share a fragment share its result, which lives as long as one of them.
        self._results = WeakValueDictionary[tuple[int, Hashable], Result]()

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Entry]:
        # A copy, since reading a class can show that it has grown, and evict another.
        return iter([entry for _, entry in self._entries.items()])

    @property
    def evictions(self) -> int:
        return self._entries.evictions

    def resize(self, capacity: int) -> None:
        self._entries.resize(capacity)

    def id_of(self, key: ClassKey) -> str:
        entry = self._entries.get(key)
        return entry.class_id if entry else key.id

    def answer(self, key: ClassKey, pod: ObjectMeta, *, bypass: bool) -> Verdicts:
        """For a pod that the scheduler asks about. Counted in the statistics."""
        if bypass:
            self.bypasses += 1
            return Verdicts.fresh(key, self._cluster)
        entry = self._entries.get(key)
        if entry is None:
            self.misses += 1
            entry = Entry(key, key.id, self._assemble(key), pod.uid, self._cluster.nodes.capacity)
            entry.note_owner(pod)
            self._entries.add(key, entry, entry.slots())
            return entry.verdicts
        self.hits += 1
        entry.hits += 1
        # One pod that is retried does not make its class busy.
        if pod.uid != entry.last_pod:
            entry.last_pod, entry.pods = pod.uid, entry.pods + 1
            entry.note_owner(pod)
            self._entries.promote(key)
        self._catch_up(entry)
        if self.audit_fraction and random.random() < self.audit_fraction:
            return self._audit(key, entry)
        return entry.verdicts

    def count_batched(self, key: ClassKey) -> None:
        if (entry := self._entries.get(key)) is not None:
            entry.batched += 1

    def note_skipped(self, key: ClassKey, reason: str) -> None:
        if (entry := self._entries.get(key)) is not None and reason not in entry.skipped:
            entry.skipped += (reason,)

    def peek(self, key: ClassKey, *, bypass: bool) -> Verdicts:
        """For our own questions. Not counted, and adds no class."""
        if bypass:
            return Verdicts.fresh(key, self._cluster)
        entry = self._entries.get(key)
        if entry is None:
            return self._assemble(key)
        self._catch_up(entry)
        return entry.verdicts

    def invalidate(self, scope: Scope) -> int:
        """Returns how many classes lost a result."""
        self.generation += 1
        if scope.nodes is not None and not scope.nodes.any():
            return 0
        concerned = [
            (key, entry) for key, entry in self._entries.items() if scope.covers(entry.class_id, key)
        ]
        for key, entry in concerned:
            for result in entry.verdicts.results:
                if scope.predicates is None or result.predicate.name in scope.predicates:
                    result.invalidate(scope.nodes)
            if scope.nodes is None and scope.predicates is None:
                self._entries.remove(key)
        return len(concerned)

    def _catch_up(self, entry: Entry) -> None:
        entry.verdicts.catch_up()
        if entry.rows != self._cluster.nodes.capacity:
            entry.rows = self._cluster.nodes.capacity
            self._entries.reweigh(entry.key, entry.slots())

    def _assemble(self, key: ClassKey) -> Verdicts:
        results = []
        for index, fragment in enumerate(key.fragments):
            if fragment is None:
                continue
            result = self._results.get((index, fragment))
            if result is None:
                result = self._results[index, fragment] = Result(PREDICATES[index], fragment, self._cluster)
            else:
                result.catch_up()
            results.append(result)
        return Verdicts(results, self._cluster)

    def _audit(self, key: ClassKey, entry: Entry) -> Verdicts:
        self.audits += 1
        fresh = Verdicts.fresh(key, self._cluster)
        if differences := entry.verdicts.differences(fresh):
            self.audit_mismatches += 1
            examples = {name: self._cluster.nodes.names_of(rows[:5]) for name, rows in differences.items()}
            log.error(
                "audit: class %s differed from a fresh answer on %r; dropped it", entry.class_id, examples
            )
            for result in entry.verdicts.results:
                result.invalidate(None)
            self._entries.remove(key)
        return fresh
