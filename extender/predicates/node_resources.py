"""Room for the pod's requests."""

import numpy as np

from extender.cluster.arrays import Integers, Mask, Rows, Where
from extender.cluster.cluster import Cluster
from extender.cluster.journal import Cursor
from extender.model.kinds import DEVICE_CLASS
from extender.model.pod import Pod
from extender.model.quantity import MAX_REQUEST
from extender.model.requests import NATIVE_RESOURCES, is_extended
from extender.predicates.base import Codes, DomainLimit, Predicate

Requests = tuple[tuple[str, int], ...]

FROM_DEVICES = "<devices>"
"""Starts the name of a resource that a DeviceClass supplies. Only a node that advertises it can be short of
it: on the others, the scheduler looks for devices."""

# A code has one bit per resource. Those past the last bit share it.
_LAST_BIT = 63


class NodeResourcesFit(Predicate[Requests]):
    name = "NodeResourcesFit"
    depends_on_pods = True

    def __init__(self, fragment: Requests, cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._changes = Cursor(cluster.nodes.room_changes)
        self._requests = [
            (name.removeprefix(FROM_DEVICES), amount, name.startswith(FROM_DEVICES))
            for name, amount in (("pods", 1), *fragment)
        ]
        code_type = np.min_scalar_type(1 << min(len(fragment), _LAST_BIT)).type
        self._bits = [code_type(1 << min(index, _LAST_BIT)) for index in range(len(self._requests))]

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Requests:
        amounts = pod.demand.amounts
        if not amounts or amounts[-1][0] in NATIVE_RESOURCES:
            return amounts
        profile = cluster.profile_of(pod)
        return tuple(
            [
                (FROM_DEVICES + name if _is_known_device(name, cluster) else name, amount)
                for name, amount in amounts
                if profile is None or not profile.ignores(name)
            ]
        )

    def evaluate(self, rows: Where) -> Codes:
        shortages = [
            (self._free(name, from_devices, rows) < amount) * bit
            for (name, amount, from_devices), bit in zip(self._requests, self._bits, strict=True)
        ]
        codes: Codes = shortages.pop()
        for shortage in shortages:
            codes |= shortage
        return codes

    def evaluate_row(self, row: int) -> int:
        allocatable, used, code = self.nodes.allocatable, self.nodes.used, 0
        for index, (name, amount, from_devices) in enumerate(self._requests):
            has = allocatable[name].item(row)
            if has - used[name].item(row) < amount and (has or not from_devices):
                code |= 1 << min(index, _LAST_BIT)
        return code

    def reasons(self, code: int) -> tuple[str, ...]:
        return tuple(
            "Too many pods" if name == "pods" else f"Insufficient {name}"
            for (name, _, _), bit in zip(self._requests, self._bits, strict=True)
            if code & int(bit)
        )

    def domain_limits(self, pod: Pod) -> list[DomainLimit]:
        return []

    def copies(self, rows: Rows) -> Integers:
        each = [
            self._free(name, from_devices, rows) // amount for name, amount, from_devices in self._requests
        ]
        fewest: Integers = np.minimum.reduce(each)
        return fewest

    def curable(self, rows: Rows, codes: Codes) -> Mask:
        fits_when_empty = np.ones(len(rows), np.bool_)
        for name, amount, from_devices in self._requests[1:]:
            has = self.nodes.allocatable[name][rows]
            fits_when_empty &= (has >= amount) | (from_devices & (has == 0))
        return fits_when_empty

    def _free(self, name: str, from_devices: bool, rows: Where) -> Integers:
        has = self.nodes.allocatable[name][rows]
        free = has - self.nodes.used[name][rows]
        return np.where(has, free, MAX_REQUEST) if from_devices else free


def _is_known_device(name: str, cluster: Cluster) -> bool:
    """Without the DeviceClasses, plans keep to the nodes that advertise an extended resource."""
    return cluster.supplied_by_devices(name) and (cluster.knows(DEVICE_CLASS) or not is_extended(name))
