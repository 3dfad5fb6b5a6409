"""Two easier ways for a plugin to write a predicate than over columns."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from extender.cluster.arrays import Where
from extender.model.node import NodeView
from extender.predicates.base import Codes, F, Predicate


class _ByNode(Predicate[F]):
    def evaluate(self, rows: Where) -> Codes:
        raise TypeError(f"{type(self).__name__} is evaluated through `check`")


class NodePredicate(_ByNode[F]):
    @abstractmethod
    def check(self, node: NodeView) -> str | None:
        """The reason for refusing the node, or None. It runs in a thread of its own, and may block."""


class AsyncPredicate(_ByNode[F]):
    @abstractmethod
    async def check(self, nodes: Sequence[NodeView]) -> Mapping[str, str]:
        """The reason for each node that is refused, by name. It runs on the event loop."""
