"""The cluster as one decision sees it, with whatever that decision imagines."""

from collections.abc import Iterable, Sequence

from extender.cache.cache import Cache
from extender.cache.classes import ClassCache
from extender.cache.identity import ClassKey, class_key
from extender.cache.scores import ScoreCache
from extender.cache.verdicts import Verdicts
from extender.cluster.arrays import Integers, Rows
from extender.cluster.cluster import Cluster
from extender.cluster.ledger import Occupant
from extender.cluster.trial import Members, Trial
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.storage import StorageObject


class View:
    """Reads the live cluster and its cache until the first change, and a private trial from then on.

    Nothing done to it shows anywhere else. Call `isolate` before keeping it across an await.
    """

    __slots__ = ("_added", "_cache", "_classes", "_scores", "_trial", "_verdicts")

    def __init__(self, cache: Cache, priority: int | None = None, without: Iterable[str] = ()) -> None:
        """As seen by a pod of that priority, which may take lower reservations, and without these UIDs."""
        self._cache = cache
        self._classes, self._scores = cache.classes, cache.scores
        self._trial: Trial | None = None
        self._verdicts: dict[ClassKey, Verdicts] = {}
        # Applied on the next read, so that a plan for one pod needs no trial.
        self._added: list[tuple[Pod, Rows, Integers, Members]] = []
        ledger = cache.cluster.ledger
        hidden = set() if priority is None else set(ledger.reservations_below(priority))
        self.remove(*hidden.union(filter(None, map(ledger.get, without))))

    @classmethod
    def for_pod(cls, cache: Cache, pod: Pod) -> "View":
        """Without the room that is held for the pod itself."""
        return cls(cache, pod.spec.priority, (pod.uid,))

    @property
    def cluster(self) -> Cluster:
        """To be read only, and only until the next change."""
        return self._edited() if self._added else self._trial or self._cache.cluster

    def key_of(self, pod: Pod) -> ClassKey:
        return class_key(pod, self.cluster, self._cache.rules.by_name.values())

    def verdicts(self, key: ClassKey, *, fresh: bool = False) -> Verdicts:
        """Those of the built-in filters, good until the next change. `fresh` uses nothing that is cached."""
        if self.cluster is not self._trial:
            return self._classes.peek(key, bypass=fresh)
        verdicts = self._verdicts.get(key)
        if verdicts is None:
            verdicts = self._verdicts[key] = self._classes.peek(key, bypass=False)
        else:
            verdicts.catch_up()
        return verdicts

    def answer(self, key: ClassKey, pod: Pod, *, fresh: bool) -> Verdicts:
        """`verdicts` for a pod that is being placed, which counts in the cache's statistics."""
        live = self._cache.classes.answer(key, pod.metadata, bypass=fresh)
        return live if self.cluster is not self._trial else self.verdicts(key)

    @property
    def has_rules(self) -> bool:
        return bool(self._cache.rules.by_name)

    @property
    def scores(self) -> ScoreCache:
        if self._added:
            self._edited()
        return self._scores

    def add(self, pod: Pod, rows: Rows, numbers: Integers, members: Members = ()) -> None:
        """Imagines so many copies of the pod on each node. No row may come twice.

        Copies share the claims that the pod names. If they stand for `members`, each has its own volumes.
        """
        self._added.append((pod, rows, numbers, members))

    def foresee_bindings(self, objects: Sequence[StorageObject] = ()) -> None:
        """For questions: judges unbound claims in full, with those of these objects that the cluster lacks.

        Call it once, before adding pods. Pods with unbound claims then have other classes than the live ones.
        """
        trial = self._edited()
        trial.foresee_bindings(objects)
        self._start_over(trial)

    def remove(self, *occupants: Occupant) -> None:
        if occupants:
            self._edited().count(occupants, -1)

    def restore(self, *occupants: Occupant) -> None:
        """Undoes `remove`."""
        self._edited().count(occupants, 1)

    def add_node(self, node: Node, like: str = "") -> None:
        """It has the attach limits of the node `like`. Columns may grow, so add nodes before taking masks."""
        trial = self.isolate()
        trial.counts.volumes.limits_like[node.metadata.name] = like
        trial.nodes.put(node)

    def remove_node(self, name: str) -> None:
        """Its pods then count in no domain."""
        self.isolate().nodes.remove(name)

    def isolate(self) -> Trial:
        """From here on, nodes that come, go or change in the live cluster do not show."""
        trial = self._edited()
        if not trial.isolated:
            trial.isolate()
            self._start_over(trial)
        return trial

    def _edited(self) -> Trial:
        if self._trial is None:
            self._trial = Trial(self._cache.cluster)
            self._start_over(self._trial)
        for pods in self._added:
            self._trial.add(*pods)
        self._added.clear()
        return self._trial

    def _start_over(self, trial: Trial) -> None:
        config = self._cache.config
        self._classes, self._scores = ClassCache(trial, config.cache.max_classes), ScoreCache(trial, config)
        self._verdicts.clear()
