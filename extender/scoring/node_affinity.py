"""Preferred node affinity."""

import numpy as np

from extender.cluster.arrays import EVERY_ROW, Integers
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.model.selectors import Selector, node_term
from extender.scoring.base import Scores, StaticScorer, share_of_highest

Preferences = tuple[tuple[Selector, int], ...]


class NodeAffinity(StaticScorer[Preferences]):
    name = "NodeAffinity"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Preferences | None:
        if pod.spec.affinity is None:
            return None
        preferred = pod.spec.affinity.node_affinity.preferred
        return tuple(sorted((node_term(each.preference), each.weight) for each in preferred)) or None

    def raw_scores(self) -> Integers:
        total = np.zeros(self.nodes.capacity, np.int64)
        for selector, weight in self.fragment:
            total[self.nodes.labels.match(selector, EVERY_ROW)] += weight
        return total

    def normalise(self, raw: Integers) -> Scores:
        return share_of_highest(raw)
