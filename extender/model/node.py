"""Nodes and namespaces, reduced to what scheduling reads."""

from msgspec import field

from extender.model.meta import Labels, ObjectMeta, Part
from extender.model.quantity import MAX_CAPACITY, Amounts, Quantity, parse_all, whole_units
from extender.model.taints import Taint

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"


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
    raw: bytes = field(default=b"", name="<raw>")
    """The whole object as JSON, for delegates that want it."""

    def allocatable(self) -> Amounts:
        return whole_units(parse_all(self.status.allocatable or {}), MAX_CAPACITY)


class NodeView(Part, frozen=True):
    """What a rule or a plugin sees of a node. A heartbeat changes none of it."""

    name: str
    uid: str
    labels: Labels
    annotations: Labels
    taints: tuple[Taint, ...]
    unschedulable: bool
    allocatable: Amounts
    """cpu is in millicores, and all else in whole units."""

    @classmethod
    def of(cls, node: Node) -> "NodeView":
        metadata, spec = node.metadata, node.spec
        identity = (metadata.name, metadata.uid, metadata.labels, metadata.annotations)
        return cls(*identity, spec.taints or (), spec.unschedulable, node.allocatable())


class Namespace(Part, frozen=True):
    metadata: ObjectMeta
