"""Cordoned nodes."""

from functools import lru_cache

from extender.cluster.arrays import Where
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.model.taints import HARD_EFFECTS, Taint, Toleration, tolerances, tolerates
from extender.predicates.base import Codes, Predicate, failing

_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


@lru_cache(maxsize=1024)
def _tolerates_cordon(tolerations: tuple[Toleration, ...]) -> bool:
    return tolerates(tolerances(tolerations, HARD_EFFECTS), _CORDON)


class NodeUnschedulable(Predicate[bool]):
    name = "NodeUnschedulable"
    messages = ("node(s) were unschedulable",)

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> bool | None:
        return None if _tolerates_cordon(pod.spec.tolerations) else True

    def evaluate(self, rows: Where) -> Codes:
        return failing(self.nodes.unschedulable[rows].copy())
