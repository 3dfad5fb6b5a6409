"""Soft topology spread constraints, and the default spreading of a controller's pods."""

import math
from functools import partial

import numpy as np

from extender.cluster.arrays import Rows, highest, lowest
from extender.cluster.cluster import Cluster
from extender.cluster.columns import ABSENT
from extender.cluster.default_spreading import default_spreads
from extender.cluster.domains import DomainCounts
from extender.cluster.eligibility import eligible_nodes
from extender.model.node import HOSTNAME
from extender.model.placement import Spread, spreads
from extender.model.pod import Pod
from extender.model.profile import Profile
from extender.model.selectors import NODE_NAME
from extender.scoring.base import MAX_SCORE, Scorer, Scores


class PodTopologySpread(Scorer[tuple[Spread, ...]]):
    name = "PodTopologySpread"

    def __init__(self, fragment: tuple[Spread, ...], cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._counts = [_counts(spread, cluster) for spread in fragment]

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster, profile: Profile) -> tuple[Spread, ...] | None:
        if pod.spec.topology_spread_constraints:
            return spreads(pod, "ScheduleAnyway", cluster.server_version) or None
        return default_spreads(pod, cluster, profile, "ScheduleAnyway") or None

    def score(self, rows: Rows) -> Scores:
        keys = self.fragment[0].eligibility.keys
        if all(map(self.nodes.has_everywhere, keys)):
            return self._rank(rows)
        # Except under the scheduler's own defaults, a node that lacks a key gets 0 and is not ranked.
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


def _counts(spread: Spread, cluster: Cluster) -> DomainCounts:
    nodes, tally = cluster.nodes, cluster.counts.tallies.matching(spread.counted)
    if spread.topology_key == HOSTNAME:
        # Upstream counts each node by itself here, even where nodes share a hostname.
        return DomainCounts(nodes, tally, NODE_NAME)
    return DomainCounts(nodes, tally, spread.topology_key, partial(eligible_nodes, nodes, spread.eligibility))
