"""Preferred node affinity."""

import numpy as np

from extender.cluster.arrays import EVERY_ROW, Integers
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.model.profile import Profile
from extender.model.selectors import Selector, node_term
from extender.scoring.base import Scores, StaticScorer, share_of_highest

Preferences = tuple[tuple[Selector, int], ...]


class NodeAffinity(StaticScorer[Preferences]):
    name = "NodeAffinity"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster, profile: Profile) -> Preferences | None:
        preferred = pod.spec.affinity.node_affinity.preferred if pod.spec.affinity else ()
        if profile.added_affinity is not None:
            preferred += profile.added_affinity.preferred
        if not preferred:
            return None
        return tuple(sorted((node_term(each.preference), each.weight) for each in preferred))

    def raw_scores(self) -> Integers:
        total = np.zeros(self.nodes.capacity, np.int64)
        for selector, weight in self.fragment:
            total[self.nodes.labels.match(selector, EVERY_ROW)] += weight
        return total

    def normalise(self, raw: Integers) -> Scores:
        return share_of_highest(raw)
