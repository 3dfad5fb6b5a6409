"""What a predicate is."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from extender.cluster.arrays import Mask, Rows, Where
from extender.cluster.cluster import Cluster
from extender.cluster.journal import Cursor
from extender.cluster.tallies import Tally
from extender.model.pod import Pod

Codes = NDArray[np.unsignedinteger[Any]]
"""Per node: 0 if it passes, else a code that `Predicate.reasons` explains."""

F = TypeVar("F", bound=Hashable)


class Predicate(ABC, Generic[F]):
    """An instance is built from a fragment alone, so it cannot depend on anything that is not hashed."""

    name: ClassVar[str]
    """That of the scheduler's plugin."""
    messages: ClassVar[tuple[str, ...]] = ()
    """The reasons for codes 1, 2 and so on."""
    replaces_plugin: ClassVar[bool] = False
    """Whether the scheduler's own filter is off in place mode."""
    depends_on_pods: ClassVar[bool] = False
    """For a plugin: whether a pod that arrives on a node, or leaves it, outdates the answer for that node."""

    def __init__(self, fragment: F, cluster: Cluster) -> None:
        self.fragment = fragment
        self.nodes = cluster.nodes
        self._changes = Cursor(cluster.nodes.shape_changes)

    @classmethod
    def configure(cls, settings: Mapping[str, Any]) -> None:
        """For a plugin: take its `settings` from the config file, or raise to refuse them."""
        if settings:
            raise ValueError("it takes none")

    @staticmethod
    @abstractmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> F | None:
        """All that it reads of the pod, in canonical form. None if every node passes."""

    @abstractmethod
    def evaluate(self, rows: Where) -> Codes: ...

    def evaluate_row(self, row: int) -> int:
        """What a bind costs the next pod. Worth overriding where plain Python beats numpy's overhead."""
        return int(self.evaluate(np.array([row]))[0])

    def catch_up(self) -> list[int] | None:
        """The rows whose answer may have changed since the last call, or None for all of them."""
        return self._changes.drain()

    def reasons(self, code: int) -> tuple[str, ...]:
        return (self.messages[code - 1],)

    def curable(self, rows: Rows, codes: Codes) -> Mask:
        """Of these failing rows, those where evicting pods could help."""
        return np.zeros(len(rows), np.bool_)

    def obstacles(self) -> Iterable[Tally]:
        """The pods whose eviction could help, where the scheduler does not know of them."""
        return ()


def failing(mask: Mask) -> Codes:
    """Code 1 where the mask is set."""
    return mask.view(np.uint8)


def merged(changes: Iterable[list[int] | None]) -> list[int] | None:
    """Consumes all of `changes`, since producing each one advances a cursor."""
    parts = list(changes)
    return None if None in parts else list({row for part in parts if part for row in part})
