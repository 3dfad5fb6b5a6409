"""What every predicate and rule says of one pod on every node of a view."""

from collections.abc import Callable, Collection, Hashable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from extender.cluster.arrays import Integers, Mask
from extender.insight.answers import Reason
from extender.insight.question import Question
from extender.insight.what_if import original_of
from extender.model.pod import Pod
from extender.model.quantity import MAX_CAPACITY
from extender.predicates import PREDICATES
from extender.predicates.base import Codes, Predicate
from extender.predicates.node_resources import FROM_DEVICES, NodeResourcesFit
from extender.solver.view import View

F = TypeVar("F", bound=Hashable)
Kind = type[Predicate[Any]]

POD_DEPENDENT = tuple(each for each in PREDICATES if each.depends_on_pods)
EXAMPLES = 3


class Obstacle(NamedTuple):
    """One predicate's or rule's answer."""

    name: str
    kind: Kind | None
    """None for a rule of the user's."""
    codes: Codes
    reason: Callable[[int], str]


class Evaluation:
    """Every array has one element for each of `names`, and is a private copy."""

    def __init__(self, view: View, pod: Pod, names: list[str] | None = None, *, fresh: bool = False) -> None:
        self.view, self.pod, self.key = view, pod, view.key_of(pod)
        self.nodes = nodes = view.cluster.nodes
        self.names = sorted(nodes.uids) if names is None else names
        self.rows = rows = nodes.rows(self.names)
        # Held, so that a result stays shared with whatever is asked next.
        self.verdicts = view.verdicts(self.key, fresh=fresh)
        self.obstacles = [
            Obstacle(
                each.predicate.name, type(each.predicate), each.codes[rows], partial(_worded, each.predicate)
            )
            for each in self.verdicts.results
        ]
        self.requests: dict[str, int] = {}
        self.allocatable: dict[str, Integers] = {}
        for resource, amount in (("pods", 1), *(self.fragment(NodeResourcesFit) or ())):
            name = resource.removeprefix(FROM_DEVICES)
            self.requests[name], has = amount, nodes.allocatable[name][rows]
            # A node that does not advertise it may have any number of devices.
            self.allocatable[name] = has if name == resource else np.where(has, has, MAX_CAPACITY)
        self.free = {name: self.allocatable[name] - nodes.used[name][rows] for name in self.requests}
        """Negative on a node that is overcommitted."""

    def fragment(self, kind: type[Predicate[F]]) -> F | None:
        return cast("F | None", self.key.fragments[PREDICATES.index(kind)])

    @property
    def rules(self) -> list[Obstacle]:
        return [each for each in self.obstacles if each.kind is None]

    def ask_rules(self, question: Question, among: Mask, *, every_rule: bool = False) -> None:
        """Inside `question.decide` only. Unless `every_rule`, each is asked only where those before pass."""
        self.obstacles = [each for each in self.obstacles if each.kind is not None]
        live = question.cache.cluster.nodes
        for rule in self.key.rules:
            origins = live.rows(list(map(original_of, self.names)))
            by_row, reasons = np.zeros(live.capacity, np.uint8), [""]
            for reason, rows in question.refusals(
                self.key, rule, np.unique(origins[among & live.alive[origins]])
            ):
                if reason not in reasons:
                    reasons.append(reason)
                by_row[rows] = reasons.index(reason)
            self.obstacles.append(Obstacle(rule[0], None, by_row[origins], reasons.__getitem__))
            if not every_rule:
                among = among & (by_row[origins] == 0)

    def fits(self, ignoring: Iterable[Kind | None] = ()) -> Mask:
        return self.passing(each for each in self.obstacles if each.kind not in ignoring)

    def passing(self, obstacles: Iterable[Obstacle]) -> Mask:
        refused = np.zeros(len(self.names), np.bool_)
        for obstacle in obstacles:
            np.logical_or(refused, obstacle.codes, out=refused)
        return ~refused

    def big_enough(self) -> Mask:
        """The nodes that would have room if they were empty."""
        enough: Mask = np.all([self.allocatable[name] >= need for name, need in self.requests.items()], 0)
        return enough

    def reasons(self, among: Mask | None = None, ignoring: Collection[Kind] = ()) -> list[Reason]:
        """Each node counts once, under the first predicate that refuses it."""
        left, reasons = np.ones(len(self.names), np.bool_) if among is None else among.copy(), []
        for obstacle in (each for each in self.obstacles if each.kind not in ignoring):
            for code in np.unique(obstacle.codes[left & (obstacle.codes != 0)]).tolist():
                found = np.flatnonzero(left & (obstacle.codes == code))
                examples = [self.names[index] for index in found[:EXAMPLES]]
                reasons.append(Reason(obstacle.name, obstacle.reason(code), len(found), examples))
            left &= obstacle.codes == 0
        return sorted(reasons, key=lambda each: (-each.nodes, each.predicate, each.reason))


def _worded(predicate: Predicate[Any], code: int) -> str:
    return ", ".join(predicate.reasons(code))
