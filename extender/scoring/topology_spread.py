"""Soft topology spread constraints, and the default spreading of a controller's pods."""

import math
from functools import partial

import numpy as np

from extender.cluster.arrays import Integers, Rows
from extender.cluster.cluster import Cluster
from extender.cluster.columns import ABSENT
from extender.cluster.domains import DomainCounts
from extender.cluster.eligibility import eligible_nodes
from extender.model.placement import Eligibility, Spread, living_in, required_nodes, spreads
from extender.model.pod import Pod
from extender.model.selectors import CONTROLLER, NODE_NAME, Requirement
from extender.scoring.base import MAX_SCORE, Scorer

_HOSTNAME = "kubernetes.io/hostname"
_DEFAULT_SKEWS = ((_HOSTNAME, 3), ("topology.kubernetes.io/zone", 5))


class PodTopologySpread(Scorer[tuple[Spread, ...]]):
    name = "PodTopologySpread"

    def __init__(self, fragment: tuple[Spread, ...], cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._counts = [_counts(spread, cluster) for spread in fragment]

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> tuple[Spread, ...] | None:
        if pod.spec.topology_spread_constraints:
            return spreads(pod, "ScheduleAnyway") or None
        if (controller := pod.metadata.controller) is None:
            return None
        siblings = living_in(pod.metadata.namespace, (Requirement(CONTROLLER, "In", (controller.uid,)),))
        eligibility = Eligibility(selection=required_nodes(pod.spec))
        return tuple([Spread(key, skew, 1, siblings, True, eligibility) for key, skew in _DEFAULT_SKEWS])

    def score(self, rows: Rows) -> Integers:
        keys = self.fragment[0].eligibility.keys
        if not keys:
            return self._rank(rows)
        # With the pod's own constraints, a node that lacks a key gets 0 and is left out of the ranking.
        labelled = np.logical_and.reduce([self.nodes.labels.column(key).ids[rows] for key in keys])
        scores = np.zeros(len(rows), np.int64)
        if labelled.any():
            scores[labelled] = self._rank(rows[labelled])
        return scores

    def _rank(self, rows: Rows) -> Integers:
        crowding = np.zeros(len(rows))
        for spread, counts in zip(self.fragment, self._counts, strict=True):
            counts.refresh()
            domains = self.nodes.labels.column(spread.topology_key).ids[rows]
            size = len(rows) if spread.topology_key == _HOSTNAME else np.count_nonzero(np.bincount(domains))
            pods = counts.held[counts.domain_of[rows]]
            crowding += (pods * math.log(size + 2) + (spread.max_skew - 1)) * (domains != ABSENT)
        raw = (crowding + 0.5).astype(np.int64)
        highest, lowest = int(raw.max()), int(raw.min())
        return (
            (highest + lowest - raw) * MAX_SCORE // highest if highest > 0 else np.full_like(raw, MAX_SCORE)
        )


def _counts(spread: Spread, cluster: Cluster) -> DomainCounts:
    nodes, tally = cluster.nodes, cluster.ledger.tallies.matching(spread.counted)
    if spread.topology_key == _HOSTNAME:
        # Upstream counts each node by itself here, even where nodes share a hostname.
        return DomainCounts(nodes, tally, NODE_NAME)
    return DomainCounts(nodes, tally, spread.topology_key, partial(eligible_nodes, nodes, spread.eligibility))
