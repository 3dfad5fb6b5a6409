"""Deals replicas out to nodes, one to each in turn, as the default scoring roughly does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from extender.cluster.arrays import Integers, Rows, highest
from extender.cluster.columns import ABSENT
from extender.insight.topology import Counts, Skew
from extender.model.pace import Pace

_NODES_PER_SLICE = 256


class Quota:
    """A constraint that each replica tightens for the next. Plain lists, since it is read node by node."""

    def __init__(self, counts: Counts, skew: Skew | None = None) -> None:
        """Without `skew` it is anti-affinity: one pod to a domain, and any number on a node in none."""
        self.domains = counts.domain_of
        self.domain_of: list[int] = counts.domain_of.tolist()
        self.totals: list[int] = counts.totals.tolist()
        self.limit = skew.limit() if skew else 0
        self._levelled: list[int] = counts.existing.tolist() if skew and skew.has_enough_domains else []
        self._least = min(map(self.totals.__getitem__, self._levelled), default=-1)
        self._at_least = self._count_at_least()

    def add(self, node: int) -> None:
        domain = self.domain_of[node]
        if domain == ABSENT:
            return
        self.totals[domain] += 1
        if self.totals[domain] == self._least + 1:
            self._at_least -= 1
            if not self._at_least:
                self._least += 1
                self.limit += 1
                self._at_least = self._count_at_least()

    def _count_at_least(self) -> int:
        return list(map(self.totals.__getitem__, self._levelled)).count(self._least)


class Dealt(NamedTuple):
    replicas: Integers
    checks: int
    """The work done."""
    gave_up: bool = False


def deal_freely(room: Integers, wanted: int) -> Integers:
    """With nothing but its room to stop a node, whole rounds are dealt at once."""
    if room.sum() <= wanted:
        return room
    rounds, too_many = 0, highest(room)
    while too_many - rounds > 1:
        middle = (rounds + too_many) // 2
        rounds, too_many = (middle, too_many) if room.clip(0, middle).sum() <= wanted else (rounds, middle)
    replicas = room.clip(0, rounds)
    replicas[roomiest_first(room)[: wanted - replicas.sum()]] += 1
    return replicas


async def deal(room: Integers, wanted: int, quotas: Sequence[Quota], budget: int, pace: Pace) -> Dealt:
    """A node is offered a replica in every round until it is full, or until no node takes one."""
    left: list[int] = room.tolist()
    turns: list[int] = _interleaved(roomiest_first(room), quotas).tolist()
    checks, before = 0, None
    while wanted and wanted != before and checks < budget:
        before = wanted
        for start in range(0, len(turns), _NODES_PER_SLICE):
            await pace()
            for node in turns[start : start + _NODES_PER_SLICE]:
                for quota in quotas:
                    if quota.totals[quota.domain_of[node]] > quota.limit:
                        break
                else:
                    if wanted:
                        wanted -= 1
                        left[node] -= 1
                        for quota in quotas:
                            quota.add(node)
        # A round has a cost of its own, however few nodes it has.
        checks += (len(turns) + 4) * len(quotas)
        turns = [node for node in turns if left[node]]
    return Dealt(room - np.array(left, np.int64), checks, bool(wanted and turns) and wanted != before)


def roomiest_first(room: Integers) -> Rows:
    return np.argsort(-room, kind="stable")[: np.count_nonzero(room)]


def _interleaved(nodes: Rows, quotas: Sequence[Quota]) -> Rows:
    """Alternating between domains, so that few nodes are offered a replica while their domain is ahead."""

    def distinct(domains: Rows) -> int:
        return int(np.count_nonzero(np.bincount(domains)))

    shared = [each.domains[nodes] for each in quotas if distinct(each.domains[nodes]) < len(nodes)]
    if not shared:
        return nodes
    domains = max(shared, key=distinct)
    by_domain = np.argsort(domains, kind="stable")
    grouped = domains[by_domain]
    rank = np.arange(len(nodes)) - np.searchsorted(grouped, grouped)
    return nodes[by_domain[np.lexsort([grouped, rank])]]
