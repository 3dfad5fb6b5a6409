"""Claims, volumes, storage classes and CSI objects, reduced to what ties a pod to a place."""

from extender.model.meta import ObjectMeta, Part, Present
from extender.model.quantity import Quantity
from extender.model.selectors import LabelSelector, NodeSelector


class ClaimSpec(Part, frozen=True):
    volume_name: str = ""
    storage_class_name: str | None = None


class PersistentVolumeClaim(Part, frozen=True):
    metadata: ObjectMeta
    spec: ClaimSpec = ClaimSpec()

    @property
    def is_bound(self) -> bool:
        return bool(self.spec.volume_name) and "pv.kubernetes.io/bind-completed" in self.metadata.annotations

    @property
    def storage_class(self) -> str:
        return _storage_class(self.metadata, self.spec.storage_class_name)


class VolumeNodeAffinity(Part, frozen=True):
    required: NodeSelector | None = None


class ClaimReference(Part, frozen=True):
    namespace: str = ""
    name: str = ""


class VolumeSpec(Part, frozen=True):
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()
    storage_class_name: str | None = None
    claim_ref: ClaimReference | None = None
    aws_elastic_block_store: Present | None = None
    azure_disk: Present | None = None
    azure_file: Present | None = None
    cinder: Present | None = None
    gce_persistent_disk: Present | None = None
    portworx_volume: Present | None = None
    vsphere_volume: Present | None = None

    @property
    def is_migrated(self) -> bool:
        """Whether it has a source that the scheduler translates to CSI, topology keys included."""
        return self != VolumeSpec(self.node_affinity, self.storage_class_name, self.claim_ref)


class PersistentVolume(Part, frozen=True):
    metadata: ObjectMeta
    spec: VolumeSpec = VolumeSpec()

    @property
    def storage_class(self) -> str:
        return _storage_class(self.metadata, self.spec.storage_class_name)


class TopologyRequirement(Part, frozen=True):
    key: str = ""
    values: tuple[str, ...] | None = None


class TopologyTerm(Part, frozen=True):
    match_label_expressions: tuple[TopologyRequirement, ...] | None = None


class StorageClass(Part, frozen=True):
    metadata: ObjectMeta
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] | None = None


def _storage_class(metadata: ObjectMeta, field: str | None) -> str:
    # The beta annotation wins over the field, as upstream.
    return metadata.annotations.get("volume.beta.kubernetes.io/storage-class", field or "")


class AttachLimit(Part, frozen=True):
    count: int | None = None


class NodeDriver(Part, frozen=True):
    name: str = ""
    allocatable: AttachLimit = AttachLimit()


class CSINodeSpec(Part, frozen=True):
    drivers: tuple[NodeDriver, ...] | None = None


class CSINode(Part, frozen=True):
    metadata: ObjectMeta
    spec: CSINodeSpec = CSINodeSpec()


class CSIDriverSpec(Part, frozen=True):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(Part, frozen=True):
    metadata: ObjectMeta
    spec: CSIDriverSpec = CSIDriverSpec()


class CSIStorageCapacity(Part, frozen=True):
    metadata: ObjectMeta
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class AttachmentSource(Part, frozen=True):
    persistent_volume_name: str = ""


class AttachmentSpec(Part, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class VolumeAttachment(Part, frozen=True):
    metadata: ObjectMeta
    spec: AttachmentSpec = AttachmentSpec()


StorageObject = (
    PersistentVolumeClaim
    | PersistentVolume
    | StorageClass
    | CSINode
    | CSIDriver
    | CSIStorageCapacity
    | VolumeAttachment
)
