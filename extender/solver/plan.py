"""What the solver takes and returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from extender.cluster.arrays import Integers, Mask, Rows
from extender.model.pod import Pod


@dataclass(frozen=True, slots=True, eq=False)
class Demand:
    """So many pods that filters and scorers cannot tell from `pod`."""

    pod: Pod
    count: int = 1
    allowed: Mask | None = None
    """By row, the nodes that the user's rules and the caller permit. None for all."""
    fresh: bool = False
    """Whether to use nothing that is cached."""
    members: Sequence[Pod] = ()
    """The pods themselves, if they exist."""
    packed: bool = False
    """Whether to fill one node after another, whatever the scorers prefer."""
    fill_order: Integers | None = None
    """If so: by row, the highest goes first. None for the node with the least room."""


class Ranking(NamedTuple):
    """Why some nodes were chosen."""

    runner_up: str
    """The best of the other nodes. Empty if there was none."""
    scores: list[tuple[str, int, list[int]]]
    """Each scorer's name and weight, and its score for each chosen node and then for the runner-up."""


class Step(NamedTuple):
    """So many pods of a demand on each of these nodes. Taken in order, each passes every filter."""

    demand: Demand
    nodes: list[str]
    rows: Rows
    numbers: Integers
    ranking: Ranking | None = None


@dataclass(slots=True)
class Plan:
    missing: dict[Demand, int]
    """How many pods of each demand have no node."""
    steps: list[Step] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        return not any(self.missing.values())

    def placed(self, demand: Demand) -> int:
        return demand.count - self.missing[demand]

    def nodes(self) -> Iterator[str]:
        """Each pod's node, in the order of the plan."""
        for step in self.steps:
            for node, number in zip(step.nodes, step.numbers.tolist(), strict=True):
                yield from repeat(node, number)
