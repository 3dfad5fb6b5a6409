"""A pod that names its node."""

from extender.cluster.arrays import Where
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.model.selectors import NODE_NAME, equalities
from extender.predicates.base import Codes, Predicate, failing


class NodeName(Predicate[str]):
    name = "NodeName"
    messages = ("node(s) didn't match the requested node name",)

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> str | None:
        return pod.spec.node_name or None

    def evaluate(self, rows: Where) -> Codes:
        return failing(~self.nodes.labels.match(equalities({NODE_NAME: self.fragment}), rows))
