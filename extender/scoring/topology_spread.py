"""Soft topology spread constraints, and the default spreading of a controller's pods."""

import math
from functools import lru_cache, partial

import numpy as np

from extender.cluster.arrays import Rows, highest, lowest
from extender.cluster.cluster import Cluster
from extender.cluster.columns import ABSENT
from extender.cluster.domains import DomainCounts
from extender.cluster.eligibility import eligible_nodes
from extender.model.node import HOSTNAME, ZONE
from extender.model.placement import Alternatives, Eligibility, Spread, living_in, required_nodes, spreads
from extender.model.pod import Pod
from extender.model.selectors import CONTROLLER, NODE_NAME, Requirement
from extender.scoring.base import MAX_SCORE, Scorer, Scores

_DEFAULT_SKEWS = ((HOSTNAME, 3), (ZONE, 5))


class PodTopologySpread(Scorer[tuple[Spread, ...]]):
    name = "PodTopologySpread"

    def __init__(self, fragment: tuple[Spread, ...], cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._counts = [_counts(spread, cluster) for spread in fragment]

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> tuple[Spread, ...] | None:
        if pod.spec.topology_spread_constraints:
            return spreads(pod, "ScheduleAnyway") or None
        controller = pod.metadata.controller
        return (
            _defaults(pod.metadata.namespace, controller.uid, required_nodes(pod.spec))
            if controller
            else None
        )

    def score(self, rows: Rows) -> Scores:
        keys = self.fragment[0].eligibility.keys
        if all(map(self.nodes.has_everywhere, keys)):
            return self._rank(rows)
        # With the pod's own constraints, a node that lacks a key gets 0 and is left out of the ranking.
        labelled = np.logical_and.reduce([self.nodes.labels.column(key).ids[rows] for key in keys])
        scores = np.zeros(len(rows), np.int64)
        if labelled.any():
            scores[labelled] = self._rank(rows[labelled])
        return scores

    def counts_copies(self, pod: Pod) -> bool:
        return any(spread.counts_itself for spread in self.fragment)

    def _rank(self, rows: Rows) -> Scores:
        crowding = np.zeros(len(rows))
        for spread, counts in zip(self.fragment, self._counts, strict=True):
            counts.refresh()
            key, domains = spread.topology_key, counts.domain_of[rows]
            size = len(rows) if key == HOSTNAME else np.count_nonzero(np.bincount(domains))
            term = counts.held[domains] * math.log(size + 2) + (spread.max_skew - 1)
            if not self.nodes.has_everywhere(key):
                term *= self.nodes.labels.column(key).ids[rows] != ABSENT
            crowding += term
        raw = (crowding + 0.5).astype(np.int64)
        most, least = highest(raw), lowest(raw)
        return (most + least - raw) * MAX_SCORE // most if most > least else MAX_SCORE


@lru_cache(maxsize=1024)
def _defaults(namespace: str, controller: str, selection: Alternatives | None) -> tuple[Spread, ...]:
    siblings = living_in(namespace, (Requirement(CONTROLLER, "In", (controller,)),))
    return tuple(
        Spread(key, skew, 1, siblings, True, Eligibility((), selection)) for key, skew in _DEFAULT_SKEWS
    )


def _counts(spread: Spread, cluster: Cluster) -> DomainCounts:
    nodes, tally = cluster.nodes, cluster.counts.tallies.matching(spread.counted)
    if spread.topology_key == HOSTNAME:
        # Upstream counts each node by itself here, even where nodes share a hostname.
        return DomainCounts(nodes, tally, NODE_NAME)
    return DomainCounts(nodes, tally, spread.topology_key, partial(eligible_nodes, nodes, spread.eligibility))
