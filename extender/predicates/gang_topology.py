"""Keeps a gang member that is placed singly, such as a replacement, in the domain that its gang requires."""

from extender.cluster.arrays import Where
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.model.selectors import Selector
from extender.predicates.base import Codes, Predicate, failing


class GangTopology(Predicate[Selector]):
    name = "GangTopology"
    messages = ("node(s) are outside the topology domain of the pod's gang",)

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Selector | None:
        return cluster.gang_domains.get(pod.metadata.uid)

    def evaluate(self, rows: Where) -> Codes:
        return failing(~self.nodes.labels.match(self.fragment, rows))
