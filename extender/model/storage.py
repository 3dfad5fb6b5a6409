"""Claims, volumes, storage classes and CSI objects, reduced to what ties a pod to a place."""

from typing import NamedTuple

from msgspec import field

from extender.model.meta import ObjectMeta, Part, Present
from extender.model.quantity import NANO, Quantity, parse_nanos
from extender.model.selectors import LabelSelector, NodeSelector, label_selector

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
_IS_DEFAULT = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)

# The in-tree plugins whose disks count against the attach limit of the CSI driver that replaced them.
_REPLACED_BY = {
    "kubernetes.io/aws-ebs": (_EBS := "ebs.csi.aws.com"),
    "kubernetes.io/azure-disk": (_AZURE := "disk.csi.azure.com"),
    "kubernetes.io/cinder": (_CINDER := "cinder.csi.openstack.org"),
    "kubernetes.io/gce-pd": (_GCE := "pd.csi.storage.gke.io"),
    "kubernetes.io/portworx-volume": (_PORTWORX := "pxd.portworx.com"),
}

ClaimKey = tuple[str, str]
"""Namespace and name."""


class VolumeId(NamedTuple):
    """What a node attaches once, however many pods use it."""

    driver: str
    handle: str


def size_in_bytes(quantity: Quantity) -> int:
    return -(-parse_nanos(quantity) // NANO)


class Size(Part, frozen=True):
    storage: Quantity | None = None

    def __post_init__(self) -> None:
        size_in_bytes(self.storage or 0)  # A bad quantity must fail before any state changes.


class ClaimResources(Part, frozen=True):
    requests: Size = Size()


class ClaimSpec(Part, frozen=True):
    volume_name: str = ""
    storage_class_name: str | None = None
    access_modes: tuple[str, ...] = ()
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str | None = None
    resources: ClaimResources = ClaimResources()
    selector: LabelSelector | None = None

    def __post_init__(self) -> None:
        label_selector(self.selector)


class Phase(Part, frozen=True):
    phase: str = ""


class PersistentVolumeClaim(Part, frozen=True):
    metadata: ObjectMeta
    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()

    @property
    def key(self) -> ClaimKey:
        return self.metadata.namespace or "default", self.metadata.name

    @property
    def is_bound(self) -> bool:
        return bool(self.spec.volume_name) and BIND_COMPLETED in self.metadata.annotations

    @property
    def storage_class(self) -> str:
        return _storage_class(self.metadata, self.spec.storage_class_name)


class VolumeNodeAffinity(Part, frozen=True):
    required: NodeSelector | None = None


class ClaimReference(Part, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class CSISource(Part, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class DiskById(Part, frozen=True):
    volume_id: str = field(default="", name="volumeID")


class GCEDisk(Part, frozen=True):
    pd_name: str = ""
    read_only: bool = False


class AzureDisk(Part, frozen=True):
    disk_uri: str = field(default="", name="diskURI")


class InTreeDisks(Part, frozen=True, kw_only=True):
    """The sources that both a PersistentVolume and a pod may have, and that CSI drivers have taken over."""

    aws_elastic_block_store: DiskById | None = None
    azure_disk: AzureDisk | None = None
    cinder: DiskById | None = None
    gce_persistent_disk: GCEDisk | None = None
    portworx_volume: DiskById | None = None

    @property
    def migrated_id(self) -> VolumeId | None:
        if self.aws_elastic_block_store:
            # It may be written as aws://zone/vol-1.
            return VolumeId(_EBS, self.aws_elastic_block_store.volume_id.rpartition("/")[2])
        if self.azure_disk:
            return VolumeId(_AZURE, self.azure_disk.disk_uri)
        if self.cinder:
            return VolumeId(_CINDER, self.cinder.volume_id)
        if self.gce_persistent_disk:
            return VolumeId(_GCE, self.gce_persistent_disk.pd_name)
        return VolumeId(_PORTWORX, self.portworx_volume.volume_id) if self.portworx_volume else None


class VolumeSpec(InTreeDisks, frozen=True):
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()
    storage_class_name: str | None = None
    claim_ref: ClaimReference | None = None
    capacity: Size = Size()
    access_modes: tuple[str, ...] = ()
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str | None = None
    csi: CSISource | None = None
    azure_file: Present | None = None
    vsphere_volume: Present | None = None

    @property
    def is_migrated(self) -> bool:
        """Whether it has a source that the scheduler translates to CSI, topology keys included."""
        return bool(self.migrated_id or self.azure_file or self.vsphere_volume)


class PersistentVolume(Part, frozen=True):
    metadata: ObjectMeta
    spec: VolumeSpec = VolumeSpec()
    status: Phase = Phase()

    @property
    def storage_class(self) -> str:
        return _storage_class(self.metadata, self.spec.storage_class_name)

    @property
    def id(self) -> VolumeId | None:
        """None if no attach limit applies to it."""
        csi = self.spec.csi
        return VolumeId(csi.driver, csi.volume_handle) if csi else self.spec.migrated_id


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

    @property
    def driver(self) -> str:
        return _REPLACED_BY.get(self.provisioner, self.provisioner)

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", "kubernetes.io/no-provisioner")

    @property
    def waits_for_pod(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def is_default(self) -> bool:
        return "true" in map(self.metadata.annotations.get, _IS_DEFAULT)


def _storage_class(metadata: ObjectMeta, name: str | None) -> str:
    # The beta annotation wins over the field, as upstream.
    return metadata.annotations.get(BETA_CLASS, name or "")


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

    def __post_init__(self) -> None:
        size_in_bytes(self.capacity or 0), size_in_bytes(self.maximum_volume_size or 0)
        label_selector(self.node_topology)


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
