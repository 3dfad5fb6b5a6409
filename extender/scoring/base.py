"""What a scorer is."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import ClassVar, Generic, TypeVar

from extender.cluster.arrays import Integers, Rows, highest
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.model.profile import Profile

MAX_SCORE = 100

Scores = Integers | int
"""From 0 to 100 for each row, or one number if all rows get the same."""

F = TypeVar("F", bound=Hashable)


class Scorer(ABC, Generic[F]):
    """Its fragment is no part of the class, so a field that only scoring reads splits no filter result."""

    name: ClassVar[str]
    """That of the scheduler's plugin."""
    packs = False
    """Whether a node scores higher, and not lower, once it has got a pod."""
    is_monotone = True
    """False if a pod may raise a node's score and the next lower it, or the other way round."""

    def __init__(self, fragment: F, cluster: Cluster) -> None:
        self.fragment = fragment
        self.nodes = cluster.nodes

    @staticmethod
    @abstractmethod
    def fragment_of(pod: Pod, cluster: Cluster, profile: Profile) -> F | None:
        """All that it reads of the pod and the profile, in canonical form. None if it has nothing to say."""

    @abstractmethod
    def score(self, rows: Rows) -> Scores:
        """Normalised over `rows`, which is not empty."""

    def counts_copies(self, pod: Pod) -> bool:
        """Whether it counts pods like this one, so that each copy moves the scores of a whole domain."""
        return False


class StaticScorer(Scorer[F]):
    """One whose raw value per node changes only with the nodes."""

    def __init__(self, fragment: F, cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._version = self._node_version()
        self._raw = self.raw_scores()

    @abstractmethod
    def raw_scores(self) -> Integers: ...

    def normalise(self, raw: Integers) -> Scores:
        return raw

    def score(self, rows: Rows) -> Scores:
        if self._version != (version := self._node_version()):
            self._version, self._raw = version, self.raw_scores()
        return self.normalise(self._raw[rows])

    def _node_version(self) -> int:
        return self.nodes.shape_changes.position


def share_of_highest(raw: Integers) -> Scores:
    most = highest(raw)
    return raw * MAX_SCORE // most if most > 0 else 0
