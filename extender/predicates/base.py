"""What a predicate is."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from extender.cluster.arrays import Integers, Mask, Rows, Where
from extender.cluster.cluster import Cluster
from extender.cluster.journal import Cursor
from extender.cluster.tallies import Tally
from extender.model.pod import Pod

Codes = NDArray[np.unsignedinteger[Any]]
"""Per node: 0 if it passes, else a code that `Predicate.reasons` explains."""

F = TypeVar("F", bound=Hashable)


UNLIMITED = 2**40
NO_DOMAINS: Rows = np.zeros(0, np.intp)


class DomainLimit(NamedTuple):
    """A node passes while `counts[domain_of[row]]` is at most `most`."""

    domain_of: Rows
    counts: Integers
    most: int
    counts_copies: bool = True
    """Whether each copy of the pod adds one to its domain's count."""
    levelled: Rows = NO_DOMAINS
    """`most` rises by one whenever the lowest count among these domains does."""

    def rises_within(self, pods: int) -> bool:
        return self.counts_copies and 0 < len(self.levelled) < pods


class Predicate(ABC, Generic[F]):
    """An instance is built from a fragment alone, so it cannot depend on anything that is not hashed."""

    name: ClassVar[str]
    """That of the scheduler's plugin."""
    messages: ClassVar[tuple[str, ...]] = ()
    """The reasons for codes 1, 2 and so on."""
    replaces_plugin: ClassVar[bool] = False
    """Whether the scheduler's own filter is off in place mode."""
    depends_on_pods: ClassVar[bool] = False
    """Whether a pod that arrives on a node, or leaves it, can change the answer."""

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

    def domain_limits(self, pod: Pod) -> list[DomainLimit] | None:
        """With `copies`, lets the solver place many copies of the pod without evaluating in between.

        None, which is always right, has it evaluate after each. Limits of which one is levelled must
        together refuse exactly the nodes that `evaluate` does.
        """
        return None if self.depends_on_pods else []

    def copies(self, rows: Rows) -> Integers | int:
        """How many copies of the pod each of these passing nodes can take, apart from `domain_limits`."""
        return UNLIMITED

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
