"""A pod with more terms than eqclass evaluates fits nowhere, unless the scheduler is known to check them.

Where it is, `skipped_filters` leaves this predicate out.
"""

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
