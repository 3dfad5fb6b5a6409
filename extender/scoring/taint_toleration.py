"""Fewer untolerated PreferNoSchedule taints is better."""

from extender.cluster.arrays import EVERY_ROW, Integers
from extender.cluster.cluster import Cluster
from extender.cluster.eligibility import untolerated_taints
from extender.model.pod import Pod
from extender.model.profile import Profile
from extender.model.taints import SOFT_EFFECTS, Tolerances, tolerances
from extender.scoring.base import MAX_SCORE, Scores, StaticScorer, share_of_highest


class TaintToleration(StaticScorer[Tolerances]):
    name = "TaintToleration"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster, profile: Profile) -> Tolerances:
        return tolerances(pod.spec.tolerations, SOFT_EFFECTS)

    def raw_scores(self) -> Integers:
        return untolerated_taints(self.nodes, self.fragment, SOFT_EFFECTS, EVERY_ROW)

    def normalise(self, raw: Integers) -> Scores:
        return MAX_SCORE - share_of_highest(raw)
