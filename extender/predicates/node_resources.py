"""Room for the pod's requests."""

import numpy as np

from extender.cluster.arrays import Integers, Mask, Rows, Where
from extender.cluster.cluster import Cluster
from extender.cluster.journal import Cursor
from extender.model.pod import Pod
from extender.predicates.base import Codes, DomainLimit, Predicate

Requests = tuple[tuple[str, int], ...]

# A code has one bit per resource. Those past the last bit share it.
_LAST_BIT = 63


class NodeResourcesFit(Predicate[Requests]):
    name = "NodeResourcesFit"
    depends_on_pods = True

    def __init__(self, fragment: Requests, cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._changes = Cursor(cluster.nodes.room_changes)
        self._requests = (("pods", 1), *fragment)
        code_type = np.min_scalar_type(1 << min(len(fragment), _LAST_BIT)).type
        self._bits = [code_type(1 << min(index, _LAST_BIT)) for index in range(len(self._requests))]

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Requests:
        return pod.demand.amounts

    def evaluate(self, rows: Where) -> Codes:
        allocatable, used = self.nodes.allocatable, self.nodes.used
        shortages = [
            (allocatable[name][rows] - used[name][rows] < amount) * bit
            for (name, amount), bit in zip(self._requests, self._bits, strict=True)
        ]
        codes: Codes = shortages.pop()
        for shortage in shortages:
            codes |= shortage
        return codes

    def evaluate_row(self, row: int) -> int:
        allocatable, used, code = self.nodes.allocatable, self.nodes.used, 0
        for index, (name, amount) in enumerate(self._requests):
            if allocatable[name].item(row) - used[name].item(row) < amount:
                code |= 1 << min(index, _LAST_BIT)
        return code

    def reasons(self, code: int) -> tuple[str, ...]:
        return tuple(
            "Too many pods" if name == "pods" else f"Insufficient {name}"
            for (name, _), bit in zip(self._requests, self._bits, strict=True)
            if code & int(bit)
        )

    def domain_limits(self, pod: Pod) -> list[DomainLimit]:
        return []

    def copies(self, rows: Rows) -> Integers:
        allocatable, used = self.nodes.allocatable, self.nodes.used
        each = [(allocatable[name][rows] - used[name][rows]) // amount for name, amount in self._requests]
        fewest: Integers = np.minimum.reduce(each)
        return fewest

    def curable(self, rows: Rows, codes: Codes) -> Mask:
        fits_when_empty = np.ones(len(rows), np.bool_)
        for name, amount in self.fragment:
            fits_when_empty &= self.nodes.allocatable[name][rows] >= amount
        return fits_when_empty
