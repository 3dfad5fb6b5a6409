"""Nodes and namespaces, reduced to what scheduling reads."""

from extender.model.meta import ObjectMeta, Part
from extender.model.quantity import MAX_CAPACITY, Amounts, Quantity, parse_all, whole_units
from extender.model.taints import Taint


class NodeSpec(Part, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] | None = None


class Image(Part, frozen=True):
    names: tuple[str, ...] | None = None
    size_bytes: int = 0


class NodeStatus(Part, frozen=True):
    allocatable: dict[str, Quantity] | None = None
    images: tuple[Image, ...] | None = None


class Node(Part, frozen=True):
    metadata: ObjectMeta
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    def allocatable(self) -> Amounts:
        return whole_units(parse_all(self.status.allocatable or {}), MAX_CAPACITY)


class Namespace(Part, frozen=True):
    metadata: ObjectMeta
