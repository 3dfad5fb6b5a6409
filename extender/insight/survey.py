"""What every predicate and rule says of one pod on every node, as a private copy."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from extender.cache.result import Result
from extender.cache.verdicts import Verdicts
from extender.cluster.arrays import Integers, Mask
from extender.cluster.cluster import Cluster
from extender.insight.answers import Reason
from extender.insight.question import Question
from extender.insight.site import Site
from extender.predicates import PREDICATES
from extender.predicates.base import Codes, Predicate
from extender.predicates.inter_pod_affinity import InterPodAffinity
from extender.predicates.node_ports import NodePorts
from extender.predicates.node_resources import NodeResourcesFit
from extender.predicates.topology_spread import PodTopologySpread

F = TypeVar("F", bound=Hashable)
Kind = type[Predicate[Any]]

# The predicates whose answer changes as pods come and go.
CROWDING: tuple[Kind, ...] = (NodePorts, NodeResourcesFit, PodTopologySpread, InterPodAffinity)
EXAMPLES = 3


class Obstacle(NamedTuple):
    name: str
    kind: Kind | None
    """None for a rule of the user's."""
    codes: Codes
    reason: Callable[[int], str]


class Survey:
    """Build it, and call `ask_rules`, inside one attempt of `Question.decide`. After that it is frozen."""

    def __init__(self, question: Question, site: Site) -> None:
        self.site = site
        self.pod = question.pod
        self.key = question.context.cache.key_of(self.pod)
        # Held, so that a result stays shared with whatever is asked next.
        self._verdicts = question.built_in(self.key)
        self._question = question
        on_copies = self._verdicts if site.copies is None else Verdicts.fresh(self.key, site.copies)
        pairs = zip(self._verdicts.results, on_copies.results, strict=True)
        self.obstacles = [self._obstacle(*pair) for pair in pairs]
        self.requests = {"pods": 1, **dict(self.pod.demand.amounts)}
        self.allocatable: dict[str, Integers] = {}
        self.free: dict[str, Integers] = {}
        for name in self.requests:
            self.allocatable[name], self.free[name] = _room(site, name)

    def fragment(self, kind: type[Predicate[F]]) -> F | None:
        return cast("F | None", self.key.fragments[PREDICATES.index(kind)])

    def ask_rules(self, among: Mask, *, every_rule: bool = False) -> None:
        """Unless `every_rule`, each is asked only about the nodes that pass those before it."""
        origins, nodes = self.site.origins, self.site.cluster.nodes
        self.obstacles = [each for each in self.obstacles if each.kind is not None]
        for rule in self.key.rules:
            by_row, reasons = np.zeros(nodes.capacity, np.uint8), [""]
            asked = np.zeros(nodes.capacity, np.bool_)
            asked[origins[among]] = True
            for reason, rows in self._question.refusals(self.key, rule, np.flatnonzero(asked & nodes.alive)):
                if reason not in reasons:
                    reasons.append(reason)
                by_row[rows] = reasons.index(reason)
            self.obstacles.append(Obstacle(rule[0], None, by_row[origins], reasons.__getitem__))
            if not every_rule:
                among = among & (by_row[origins] == 0)

    def fits(self, ignoring: Iterable[Kind | None] = ()) -> Mask:
        return self.passing(each for each in self.obstacles if each.kind not in ignoring)

    def passing(self, obstacles: Iterable[Obstacle]) -> Mask:
        refused = np.zeros(len(self.site.names), np.bool_)
        for obstacle in obstacles:
            np.logical_or(refused, obstacle.codes, out=refused)
        return ~refused

    def big_enough(self) -> Mask:
        """The nodes that would have room if they were empty."""
        enough: Mask = np.all([self.allocatable[name] >= need for name, need in self.requests.items()], 0)
        return enough

    def _obstacle(self, live: Result, on_copies: Result) -> Obstacle:
        def codes(part: Cluster) -> Codes:
            return live.codes if part is self.site.cluster else on_copies.codes

        predicate = live.predicate
        return Obstacle(predicate.name, type(predicate), self.site.gather(codes), partial(worded, predicate))


def worded(predicate: Predicate[Any], code: int) -> str:
    return ", ".join(predicate.reasons(code))


def count_reasons(obstacles: Iterable[Obstacle], names: list[str]) -> list[Reason]:
    """Each node counts once, under the first predicate that refuses it."""
    left, reasons = np.ones(len(names), np.bool_), []
    for obstacle in obstacles:
        for code in np.unique(obstacle.codes[left & (obstacle.codes != 0)]).tolist():
            found = np.flatnonzero(left & (obstacle.codes == code))
            examples = [names[index] for index in found[:EXAMPLES]]
            reasons.append(Reason(obstacle.name, obstacle.reason(code), len(found), examples))
        left &= obstacle.codes == 0
    return sorted(reasons, key=lambda each: (-each.nodes, each.predicate, each.reason))


def _room(site: Site, resource: str) -> tuple[Integers, Integers]:
    """Allocatable, and free. The latter is negative on a node that is overcommitted."""
    allocatable = site.gather(lambda part: part.nodes.allocatable[resource])
    return allocatable, allocatable - site.gather(lambda part: part.nodes.used[resource])
