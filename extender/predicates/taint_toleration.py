"""Taints that keep pods off a node."""

from extender.cluster.arrays import Where
from extender.cluster.cluster import Cluster
from extender.cluster.eligibility import untolerated_taints
from extender.model.pod import Pod
from extender.model.taints import HARD_EFFECTS, Tolerances, tolerances
from extender.predicates.base import Codes, Predicate, failing


class TaintToleration(Predicate[Tolerances]):
    name = "TaintToleration"
    messages = ("node(s) had untolerated taint(s)",)

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Tolerances:
        return tolerances(pod.spec.tolerations, HARD_EFFECTS)

    def evaluate(self, rows: Where) -> Codes:
        return failing(untolerated_taints(self.nodes, self.fragment, HARD_EFFECTS, rows) > 0)
