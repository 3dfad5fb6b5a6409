"""A pod with more terms than eqclass evaluates fits nowhere, so that no plan or answer counts on it."""

from extender.cluster.arrays import Where
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.predicates.base import Codes, Predicate, failing


class TermLimits(Predicate[str]):
    name = "TermLimits"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> str | None:
        return pod.over_limit or None

    def evaluate(self, rows: Where) -> Codes:
        return failing(self.nodes.alive[rows].copy())

    def reasons(self, code: int) -> tuple[str, ...]:
        return (self.fragment,)
