"""Scores from how full a node would be with the pod on it."""

from abc import abstractmethod
from collections.abc import Hashable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from extender.cluster.arrays import Integers, Mask, Rows, lowest
from extender.cluster.cluster import Cluster
from extender.cluster.counts import SCORED_CPU, SCORED_MEMORY
from extender.cluster.journal import Cursor
from extender.model.pod import Pod
from extender.model.profile import Profile, ScoringStrategy
from extender.model.releases import BALANCE_IS_A_CHANGE, since
from extender.model.requests import NATIVE_RESOURCES, container_demand
from extender.scoring.base import MAX_SCORE, Scorer

F = TypeVar("F", bound=Hashable)
Requests = tuple[tuple[str, int], ...]
Shape = tuple[tuple[int, int], ...]

_STALE = -1
_SCORED_COLUMNS = {"cpu": SCORED_CPU, "memory": SCORED_MEMORY}


class Fullness(NamedTuple):
    requests: tuple[tuple[str, int, int], ...]
    """Each resource that counts, with the pod's request and the weight."""
    shape: Shape


class Balance(NamedTuple):
    requests: Requests
    as_change: bool


class _RoomScorer(Scorer[F]):
    """Keeps its scores. The window moves on, so the nodes just filled are seldom among the next offered."""

    def __init__(self, fragment: F, cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._changes = Cursor(cluster.nodes.room_changes)
        self._kept: Integers | None = None
        self._used_before = False

    @abstractmethod
    def compute(self, rows: Rows) -> Integers: ...

    def score(self, rows: Rows) -> Integers:
        if not self._used_before:
            self._used_before = True
            return self.compute(rows)
        changed = self._changes.drain()
        if self._kept is None or changed is None:
            self._kept = np.full(self.nodes.capacity, _STALE)
        elif changed:
            self._kept[changed[0] if len(changed) == 1 else changed] = _STALE
        scores = self._kept[rows]
        if lowest(scores) == _STALE:
            stale = np.flatnonzero((self._kept == _STALE) & self.nodes.alive)
            self._kept[stale] = self.compute(stale)
            scores = self._kept[rows]
        return scores

    def _share(
        self, name: str, column: str, request: int, rows: Rows
    ) -> tuple[Integers, Integers, Mask | None]:
        """What would be taken, what there is (at least 1), and which nodes have any. None if all do."""
        allocatable = self.nodes.allocatable[name][rows]
        taken = np.minimum(self.nodes.used[column][rows] + request, allocatable)
        if self.nodes.allocatable.count(name) == len(self.nodes):
            return taken, allocatable, None
        return taken, np.maximum(allocatable, 1), allocatable > 0


class _FitScorer(_RoomScorer[Fullness]):
    """The weighted mean over the resources that the node has."""

    name = "NodeResourcesFit"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster, profile: Profile) -> Fullness | None:
        demand = container_demand(pod.spec) if pod.spec.resources.requests else pod.demand
        return _fullness(profile.strategy, demand.amounts, demand.scored_cpu, demand.scored_memory)

    @abstractmethod
    def _score_resource(self, taken: Integers, allocatable: Integers) -> Integers: ...

    def compute(self, rows: Rows) -> Integers:
        parts: list[Integers] = []
        weights: Integers | int = 0
        for name, request, weight in self.fragment.requests:
            taken, allocatable, counted = self._share(name, _SCORED_COLUMNS.get(name, name), request, rows)
            scores = self._score_resource(taken, allocatable)
            if self.fragment.shape:
                # A shape's zeros stay out of the mean.
                counted = scores > 0 if counted is None else counted & (scores > 0)
            each = weight if counted is None else counted * weight
            parts.append(scores if counted is None and weight == 1 else scores * each)
            weights = weights + each
        total = sum(parts[1:], parts[0])
        weights = weights if isinstance(weights, int) else np.maximum(weights, 1)
        # Only a shape's mean is rounded to the nearest.
        return (2 * total + weights) // (2 * weights) if self.fragment.shape else total // weights

    def _takes_any(self) -> bool:
        return any(request for _, request, _ in self.fragment.requests)


@lru_cache(maxsize=1024)
def _fullness(strategy: ScoringStrategy, real: Requests, cpu: int, memory: int) -> Fullness | None:
    amounts = dict(real, cpu=cpu, memory=memory)
    requests = [
        (name, amounts.get(name, 0), weight)
        for name, weight in strategy.resources
        if name in NATIVE_RESOURCES or name in amounts
    ]
    shape = strategy.shape if strategy.type == "RequestedToCapacityRatio" else ()
    return Fullness(tuple(requests), shape) if requests else None


class LeastAllocated(_FitScorer):
    def _score_resource(self, taken: Integers, allocatable: Integers) -> Integers:
        return (allocatable - taken) * MAX_SCORE // allocatable


class MostAllocated(_FitScorer):
    def __init__(self, fragment: Fullness, cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self.packs = self._takes_any()

    def _score_resource(self, taken: Integers, allocatable: Integers) -> Integers:
        return taken * MAX_SCORE // allocatable


class RequestedToCapacityRatio(_FitScorer):
    def __init__(self, fragment: Fullness, cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._by_percent = _tabulated(fragment.shape)
        steps = np.diff(self._by_percent)
        self.packs = bool(self._takes_any() and (steps > 0).any())
        # A resource that enters or leaves the mean moves it against the shape. A single 0 is at an empty or
        # a full node, where that changes no choice.
        has_gaps = len(fragment.requests) > 1 and np.count_nonzero(self._by_percent == 0) > 1
        self.is_monotone = not (has_gaps or (self.packs and (steps < 0).any()))

    def _score_resource(self, taken: Integers, allocatable: Integers) -> Integers:
        return self._by_percent.take(taken * 100 // allocatable)


@lru_cache(maxsize=64)
def _tabulated(shape: Shape) -> Integers:
    """The score at each utilisation from 0 to 100. Between points, the step is cut towards zero as in Go."""
    points = [(percent, score * MAX_SCORE // 10) for percent, score in shape]
    scores = [points[0][1]] * (points[0][0] + 1)
    for (start, first), (end, last) in pairwise(points):
        scores += [first + int((last - first) * n / (end - start)) for n in range(1, end - start + 1)]
    return np.array(scores + scores[-1:] * (101 - len(scores)), np.int64)


class BalancedAllocation(_RoomScorer[Balance]):
    name = "NodeResourcesBalancedAllocation"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster, profile: Profile) -> Balance | None:
        as_change = since(BALANCE_IS_A_CHANGE, cluster.server_version)
        return _balance(profile.balanced_resources, pod.demand.amounts, as_change)

    def compute(self, rows: Rows) -> Integers:
        with_pod = self._evenness(rows, 1)
        if not self.fragment.as_change:
            return with_pod
        half = MAX_SCORE // 2
        return half + (half + with_pod - self._evenness(rows, 0)) // 2

    def _evenness(self, rows: Rows, pods: int) -> Integers:
        shares = [self._share(name, name, pods * request, rows) for name, request in self.fragment.requests]
        fractions = [taken / allocatable for taken, allocatable, _ in shares]
        present = [counted for _, _, counted in shares]
        if len(shares) == 2 and present[0] is None and present[1] is None:
            deviation = np.abs((fractions[0] - fractions[1]) / 2)
        else:
            everywhere = np.ones(len(rows), np.bool_)
            deviation = _deviation(
                np.array(fractions), np.array([everywhere if each is None else each for each in present])
            )
        scores: Integers = ((1 - deviation) * MAX_SCORE).astype(np.int64)
        return scores


@lru_cache(maxsize=1024)
def _balance(resources: tuple[str, ...], amounts: Requests, as_change: bool) -> Balance | None:
    asked = dict(amounts)
    requests = [(name, asked.get(name, 0)) for name in resources if name in NATIVE_RESOURCES or name in asked]
    return Balance(tuple(requests), as_change) if any(amount for _, amount in requests) else None


def _deviation(fractions: NDArray[np.float64], present: Mask) -> NDArray[np.float64]:
    """Per node, the standard deviation over the resources that it has, with the scheduler's rounding."""
    count = np.maximum(present.sum(0), 1)
    gaps = (fractions - sum(fractions) / count) * present
    of_two = (fractions.max(0) - np.where(present, fractions, 1).min(0)) / 2
    deviation: NDArray[np.float64] = np.where(count == 2, of_two, np.sqrt(sum(gaps * gaps) / count))
    return deviation
