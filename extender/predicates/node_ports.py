"""Host ports."""

import numpy as np

from extender.cluster.arrays import Mask, Rows, Where
from extender.cluster.cluster import Cluster
from extender.cluster.journal import Cursor
from extender.model.pod import Pod
from extender.model.requests import HostPort
from extender.predicates.base import Codes, DomainLimit, Predicate


class NodePorts(Predicate[tuple[HostPort, ...]]):
    name = "NodePorts"
    messages = ("node(s) didn't have free ports for the requested pod ports",)
    depends_on_pods = True

    def __init__(self, fragment: tuple[HostPort, ...], cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._in_use = cluster.counts.ports
        self._changes = Cursor(self._in_use.changes)

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> tuple[HostPort, ...] | None:
        return pod.demand.ports or None

    def evaluate(self, rows: Where) -> Codes:
        codes = np.zeros(self.nodes.capacity, np.uint8)
        among = None if isinstance(rows, slice) else rows.tolist()
        for port in self.fragment:
            codes[[row for row in self._in_use.conflicts(port, among) if row < len(codes)]] = 1
        return codes[rows]

    def domain_limits(self, pod: Pod) -> list[DomainLimit]:
        return []

    def copies(self, rows: Rows) -> int:
        return 1

    def curable(self, rows: Rows, codes: Codes) -> Mask:
        return codes > 0
