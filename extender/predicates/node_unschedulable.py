"""Cordoned nodes."""

from extender.cluster.arrays import Where
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.model.taints import HARD_EFFECTS, Taint, tolerances, tolerates
from extender.predicates.base import Codes, Predicate, failing

_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class NodeUnschedulable(Predicate[bool]):
    name = "NodeUnschedulable"
    messages = ("node(s) were unschedulable",)

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> bool | None:
        return None if tolerates(tolerances(pod.spec.tolerations, HARD_EFFECTS), _CORDON) else True

    def evaluate(self, rows: Where) -> Codes:
        return failing(self.nodes.unschedulable[rows].copy())
