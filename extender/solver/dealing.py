"""Deals the pods of one round out to nodes, within the limits that each pod tightens for the next."""

import random
from collections import deque
from collections.abc import Sequence
from enum import Enum, auto
from heapq import heapify, heappop, heappush
from itertools import count

import numpy as np

from extender.cluster.arrays import Integers, Rows, highest
from extender.predicates.base import DomainLimit

# A few milliseconds' worth.
_MAX_LEVELLED = 32_768


class Turn(Enum):
    """What becomes of a node that has got a pod."""

    ONCE = auto()
    """It must be scored again before it gets another."""
    CLOSE = auto()
    """It can take no other, so the next best follows."""
    FILL = auto()
    """It has only become better, and gets the next too."""
    ROTATE = auto()
    """Scores do not matter. It gets another after the other nodes."""


class _Counter:
    """A limit as the pods are dealt. In plain lists, since it is read node by node."""

    __slots__ = ("_at_least", "_least", "_levelled", "counts", "domain_of", "most")

    def __init__(self, limit: DomainLimit, rows: Rows) -> None:
        self.domain_of: list[int] = limit.domain_of[rows].tolist()
        self.counts: list[int] = limit.counts.tolist()
        self.most = limit.most
        self._levelled = limit.levelled
        counts = limit.counts[limit.levelled]
        self._least = int(counts.min()) if len(counts) else -1
        self._at_least = int(np.count_nonzero(counts == self._least))

    def add(self, node: int) -> bool:
        """Returns whether the limit has risen."""
        domain = self.domain_of[node]
        self.counts[domain] += 1
        if self.counts[domain] != self._least + 1:
            return False
        self._at_least -= 1
        if self._at_least:
            return False
        self._least, self.most = self._least + 1, self.most + 1
        self._at_least = [self.counts[each] for each in self._levelled.tolist()].count(self._least)
        return True


def deal(
    rows: Rows,
    scores: Integers,
    room: Integers,
    wanted: int,
    limits: Sequence[DomainLimit],
    leading: DomainLimit | None,
    turn: Turn,
    ties: random.Random,
) -> Rows:
    """For each pod in order, its node's index in `rows`. Only the `leading` limit may be closed at first."""
    domains = np.zeros(len(rows), np.intp) if leading is None else leading.domain_of[rows]
    nodes = _best_by_domain(domains, scores, wanted if turn is Turn.CLOSE else 1, turn, ties)
    counters = [_Counter(limit, rows[nodes]) for limit in limits]
    leader = next((each for each, limit in zip(counters, limits, strict=True) if limit is leading), None)
    left: list[int] = room[nodes].tolist()
    # One queue of nodes for each domain of the leading limit. The best open one gets the next pod.
    starts, turns = np.flatnonzero(np.diff(domains[nodes], prepend=-1)).tolist(), count(1)
    ranks: list[int] = (scores[nodes] * (0 if turn is Turn.ROTATE else -1)).tolist()
    heap = [
        (ranks[start], ties.random(), deque(range(start, end)))
        for start, end in zip(starts, [*starts[1:], len(nodes)], strict=True)
    ]
    heapify(heap)
    dealt: list[int] = []
    closed = []
    while heap and len(dealt) < wanted:
        rank, _, queue = entry = heappop(heap)
        if not queue:
            if turn is Turn.ROTATE:
                continue
            # Its best nodes are used up, and the others may not be the next best.
            break
        if leader is not None and leader.counts[leader.domain_of[queue[0]]] > leader.most:
            closed.append(entry)
            continue
        node = queue.popleft()
        for each in counters:
            if each.counts[each.domain_of[node]] > each.most:
                break
        else:
            dealt.append(node)
            left[node] -= 1
            if left[node]:
                queue.insert(0 if turn is Turn.FILL else len(queue), node)
            for each in counters:
                if each.add(node) and each is leader:
                    while closed:
                        heappush(heap, closed.pop())
        heappush(heap, (ranks[queue[0]] if queue else rank, next(turns), queue))
    return nodes[dealt]


def _best_by_domain(domains: Rows, scores: Integers, deep: int, turn: Turn, ties: random.Random) -> Rows:
    """The indexes of the best of each domain, and of the `deep` best in all, by domain and then by score."""
    if turn is Turn.ROTATE:
        return np.lexsort((-scores, domains))
    bar = np.full(highest(domains) + 1, np.iinfo(np.int64).min)
    np.maximum.at(bar, domains, scores)
    if deep > 1:
        bar = np.minimum(bar, np.partition(scores, -min(deep, len(scores)))[-min(deep, len(scores))])
    nodes = np.flatnonzero(scores >= bar[domains])
    shuffled = np.frombuffer(ties.randbytes(2 * len(nodes)), np.uint16)
    return nodes[np.argsort(((domains[nodes] << 24) - scores[nodes] << 16) + shuffled)]


def deal_by_level(rows: Rows, room: Integers, wanted: int, limit: DomainLimit) -> Rows:
    """`deal` for a single limit where scores do not matter: the domain with the fewest pods gets the next."""
    domains = limit.domain_of[rows]
    order = np.lexsort((-room, domains))
    room = room.clip(0, max(1, min(wanted, _MAX_LEVELLED) // len(rows) + 1))
    # Every place that a pod could take, by domain, and within it one of each node in turn.
    turns, nodes = np.nonzero(np.arange(highest(room))[:, None] < room[order])
    nodes = order[nodes[np.argsort(domains[order[nodes]], kind="stable")]]
    places = np.bincount(domains[nodes], minlength=len(limit.counts))
    levels = (limit.counts - np.cumsum(places) + places)[domains[nodes]] + np.arange(len(turns))
    most = limit.most
    if len(limit.levelled):
        most += (limit.counts + places)[limit.levelled].min() - limit.counts[limit.levelled].min()
    return nodes[levels <= most][np.argsort(levels[levels <= most], kind="stable")[:wanted]]


def deal_evenly(room: Integers, wanted: int) -> tuple[Rows, Integers]:
    """With nothing but its room to stop a node: the indexes of the nodes, and how many pods each gets."""
    numbers = room
    if room.sum() > wanted:
        each, too_many = 0, highest(room)
        while too_many - each > 1:
            middle = (each + too_many) // 2
            each, too_many = (middle, too_many) if room.clip(0, middle).sum() <= wanted else (each, middle)
        numbers = room.clip(0, each)
        numbers[np.argsort(-room, kind="stable")[: wanted - numbers.sum()]] += 1
    chosen = np.flatnonzero(numbers)
    return chosen, numbers[chosen]
