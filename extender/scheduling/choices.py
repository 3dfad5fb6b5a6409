"""Why eqclass chose a node, for the latest pods."""

from collections import OrderedDict
from dataclasses import dataclass

from extender.solver.plan import Ranking

KEPT = 10_000


@dataclass(frozen=True)
class Choice:
    node: str
    batched: bool
    runner_up: str
    """The best node that did not get a pod at that moment. Empty if there was none."""
    scores: list[tuple[str, int, int]]
    """Each scorer, with the weighted scores of the node and of the runner-up."""


class Choices:
    def __init__(self) -> None:
        self._recent = OrderedDict[str, tuple[str, bool, Ranking | None, int]]()

    def record(self, uid: str, node: str, ranking: Ranking | None, index: int, *, batched: bool) -> None:
        """`index` is the node's among those that the ranking chose."""
        self._recent[uid] = node, batched, ranking, index
        if len(self._recent) > KEPT:
            self._recent.popitem(last=False)

    def node_of(self, uid: str) -> str:
        return self._recent[uid][0] if uid in self._recent else ""

    def get(self, uid: str) -> Choice | None:
        if uid not in self._recent:
            return None
        node, batched, ranking, index = self._recent[uid]
        if ranking is None:
            return Choice(node, batched, "", [])
        scores = [(name, weight * each[index], weight * each[-1]) for name, weight, each in ranking.scores]
        return Choice(node, batched, ranking.runner_up, scores)
