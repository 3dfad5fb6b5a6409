"""Claims, volumes, storage classes and what the CSI drivers report."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from copy import copy
from functools import lru_cache
from typing import Any, TypeVar

from msgspec.structs import replace

from extender.cluster.journal import Journal
from extender.cluster.readings import Readings
from extender.model import kinds
from extender.model.meta import Labels, ObjectMeta
from extender.model.storage import (
    BETA_CLASS,
    BIND_COMPLETED,
    SELECTED_NODE,
    ClaimKey,
    ClaimSpec,
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    StorageObject,
    VolumeAttachment,
    VolumeId,
    VolumeSpec,
)

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)
S = TypeVar("S", bound=StorageObject)
Spec = TypeVar("Spec", VolumeSpec, ClaimSpec)

_READ_ANNOTATIONS = (BIND_COMPLETED, SELECTED_NODE, BETA_CLASS)


class Storage:
    """Whatever goes into a pod's class is read through the methods, which note that it was."""

    def __init__(self) -> None:
        self.claims: dict[ClaimKey, PersistentVolumeClaim] = {}
        self.volumes: dict[str, PersistentVolume] = {}
        self.classes: dict[str, StorageClass] = {}
        self.csi_nodes: dict[str, CSINode] = {}
        self.drivers: dict[str, CSIDriver] = {}
        self.capacities: dict[tuple[str, str], CSIStorageCapacity] = {}
        self.attachments: dict[str, VolumeAttachment] = {}
        self.attached_as: dict[ClaimKey, VolumeId] = {}
        """What a node attaches for each claim. One without a volume counts as one of its class's driver."""
        self.changes = 0
        self.claim_changes = Journal[ClaimKey]()
        """Claims whose entry in `attached_as` changed."""
        self.node_changes = Journal[str]()
        """Nodes whose attach limits or attachments changed."""
        self.readings = Readings()
        self._claims_attached_as: dict[VolumeId, tuple[ClaimKey, ...]] = {}
        self._claims_naming: dict[str, tuple[ClaimKey, ...]] = {}
        self._without_volume: set[ClaimKey] = set()
        self._set_aside_for: dict[ClaimKey, tuple[str, ...]] = {}
        self._free: dict[str, dict[str, PersistentVolume]] = {}
        self._attachments_on: dict[str, tuple[str, ...]] = {}
        self._nodes_attaching: dict[str, tuple[str, ...]] = {}
        self._nodes_limiting = Counter[str]()

    def __copy__(self) -> "Storage":
        twin = Storage()
        shallow = {name: copy(part) for name, part in vars(self).items() if isinstance(part, dict | set)}
        vars(twin).update(shallow, _free={name: dict(volumes) for name, volumes in self._free.items()})
        return twin

    def __contains__(self, obj: StorageObject) -> bool:
        """Whether it has one of that kind and name."""
        if isinstance(obj, PersistentVolumeClaim):
            return obj.key in self.claims
        if isinstance(obj, PersistentVolume):
            return obj.metadata.name in self.volumes
        same = self.all_of(kinds.KINDS[type(obj).__name__])
        return any(_name(each) == _name(obj) for each in same)

    @property
    def version(self) -> int:
        """Moves when the class of a pod that has been classified may have changed."""
        return self.readings.version

    def claim(self, key: ClaimKey) -> PersistentVolumeClaim | None:
        """Reading it covers its volume, and the volumes that are set aside for it."""
        self.readings.note(key)
        return self.claims.get(key)

    def storage_class(self, name: str) -> StorageClass | None:
        """Reading it covers whether it has free volumes."""
        self.readings.note((StorageClass, name))
        return self.classes.get(name)

    def driver(self, name: str) -> CSIDriver | None:
        self.readings.note((CSIDriver, name))
        return self.drivers.get(name)

    def has_attach_limit(self, driver: str) -> bool:
        """On any node."""
        self.readings.note((CSINode, driver))
        return driver in self._nodes_limiting

    def default_class(self) -> StorageClass | None:
        """The newest, if several are marked."""
        marked = sorted((each for each in self.classes.values() if each.is_default), key=_name)
        return max(marked, key=lambda each: each.metadata.creation_timestamp or "~", default=None)

    def free_volumes(self, storage_class: str) -> Iterable[PersistentVolume]:
        return self._free.get(storage_class, {}).values()

    def set_aside_for(self, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
        volumes = (self.volumes[name] for name in self._set_aside_for.get(claim.key, ()))
        return [each for each in volumes if each.storage_class == claim.storage_class]

    def may_bind_existing_volume(self, claim: PersistentVolumeClaim) -> bool:
        """Whether its storage class has a volume that is free, or set aside for this claim."""
        return claim.storage_class in self._free or bool(self.set_aside_for(claim))

    def claims_attached_as(self, volume: VolumeId) -> tuple[ClaimKey, ...]:
        return self._claims_attached_as.get(volume, ())

    def attach_limits(self, node: str) -> dict[str, int]:
        """By driver."""
        return _limits(self.csi_nodes.get(node))

    def attached_to(self, node: str) -> set[VolumeId]:
        """By its VolumeAttachments, which outlast a pod until the volume is detached."""
        attached = set()
        for name in self._attachments_on.get(node, ()):
            spec = self.attachments[name].spec
            volume = self.volumes.get(spec.source.persistent_volume_name)
            if volume and volume.spec.csi:
                attached.add(VolumeId(spec.attacher, volume.spec.csi.volume_handle))
        return attached

    def all_of(self, kind: kinds.Kind[kinds.KubeObject]) -> Iterable[StorageObject]:
        stores: dict[kinds.Kind[kinds.KubeObject], dict[Any, Any]] = {
            kinds.CLAIM: self.claims,
            kinds.VOLUME: self.volumes,
            kinds.STORAGE_CLASS: self.classes,
            kinds.CSI_NODE: self.csi_nodes,
            kinds.CSI_DRIVER: self.drivers,
            kinds.STORAGE_CAPACITY: self.capacities,
            kinds.ATTACHMENT: self.attachments,
        }
        return stores[kind].values()

    def put(self, obj: StorageObject) -> None:
        self._store(_slim(obj), present=True)

    def remove(self, obj: StorageObject) -> None:
        self._store(obj, present=False)

    def _store(self, obj: StorageObject, *, present: bool) -> None:
        def swap(store: dict[K, S], key: K, new: S, index: Callable[[S, bool], None] | None = None) -> None:
            if (old := store.get(key)) == (new if present else None):
                return
            self.changes += 1
            store.pop(key, None)
            if present:
                store[key] = new
            if index and old:
                index(old, False)
            if index and present:
                index(new, True)

        name = obj.metadata.name
        match obj:
            case PersistentVolumeClaim():
                swap(self.claims, obj.key, obj, self._index_claim)
            case PersistentVolume():
                swap(self.volumes, name, obj, self._index_volume)
            case StorageClass():
                swap(self.classes, name, obj, self._index_class)
            case CSINode():
                swap(self.csi_nodes, name, obj, self._index_limits)
            case VolumeAttachment():
                swap(self.attachments, name, obj, self._index_attachment)
            case CSIDriver():
                swap(self.drivers, name, obj, lambda *_: self.readings.changed((CSIDriver, name)))
            case CSIStorageCapacity():
                swap(self.capacities, (obj.metadata.namespace, name), obj)

    def _index_claim(self, claim: PersistentVolumeClaim, added: bool) -> None:
        key = claim.key
        if claim.spec.volume_name:
            _link(self._claims_naming, claim.spec.volume_name, key, added)
        self._resolve(key)

    def _index_volume(self, volume: PersistentVolume, added: bool) -> None:
        name, storage_class = volume.metadata.name, volume.storage_class
        if claim := volume.spec.claim_ref:
            _link(self._set_aside_for, key := (claim.namespace, claim.name), name, added)
            self.readings.changed(key)
        else:
            free = self._free.setdefault(storage_class, {})
            if added:
                free[name] = volume
            else:
                del free[name]
            if len(free) == added:  # The first has come, or the last has gone.
                self.readings.changed((StorageClass, storage_class))
            if not free:
                del self._free[storage_class]
        for key in self._claims_naming.get(name, ()):
            self._resolve(key)
        for node in self._nodes_attaching.get(name, ()):
            self.node_changes.append(node)

    def _index_class(self, storage_class: StorageClass, added: bool) -> None:
        name = storage_class.metadata.name
        self.readings.changed((StorageClass, name))
        for key in [key for key in self._without_volume if self.claims[key].storage_class == name]:
            self._resolve(key)

    def _index_limits(self, node: CSINode, added: bool) -> None:
        for driver in _limits(node):
            self._nodes_limiting[driver] += 1 if added else -1
            if self._nodes_limiting[driver] == added:
                self.readings.changed((CSINode, driver))
            if not self._nodes_limiting[driver]:
                del self._nodes_limiting[driver]
        self.node_changes.append(node.metadata.name)

    def _index_attachment(self, attachment: VolumeAttachment, added: bool) -> None:
        node = attachment.spec.node_name
        _link(self._attachments_on, node, attachment.metadata.name, added)
        _link(self._nodes_attaching, attachment.spec.source.persistent_volume_name, node, added)
        self.node_changes.append(node)

    def _resolve(self, key: ClaimKey) -> None:
        """Brings a claim's entry in `attached_as` up to date."""
        self.readings.changed(key)
        claim = self.claims.get(key)
        volume = self.volumes.get(claim.spec.volume_name) if claim else None
        new = volume.id if volume else None
        self._without_volume.discard(key)
        if claim and not volume:
            self._without_volume.add(key)
            if storage_class := self.classes.get(claim.storage_class):
                new = VolumeId(storage_class.driver, "<claim> {}/{}".format(*key))
        # A snapshot may have a volume without its handle.
        new = new if new and new.handle else None
        if (old := self.attached_as.get(key)) == new:
            return
        self.attached_as.pop(key, None)
        if new:
            self.attached_as[key] = new
        for volume_id in filter(None, (old, new)):
            _link(self._claims_attached_as, volume_id, key, volume_id is new)
            for sharing in self.claims_attached_as(volume_id):
                self.readings.changed(sharing)
        self.claim_changes.append(key)


def _name(obj: StorageObject) -> str:
    return obj.metadata.name


def _limits(node: CSINode | None) -> dict[str, int]:
    drivers = node.spec.drivers or () if node else ()
    return {each.name: each.allocatable.count for each in drivers if each.allocatable.count is not None}


def _link(index: dict[K, tuple[V, ...]], key: K, value: V, added: bool) -> None:
    """Tuples, since nearly every key has one value and there is a key for each volume."""
    values = [*index.pop(key, ())]
    (values.append if added else values.remove)(value)
    if values:
        index[key] = tuple(values)


def _slim(obj: StorageObject) -> StorageObject:
    """Without what is never read, so that it takes little memory and most updates change nothing."""
    meta = obj.metadata
    if isinstance(obj, StorageClass):
        return replace(obj, metadata=replace(meta, resource_version=""))
    annotations = [(key, meta.annotations[key]) for key in _READ_ANNOTATIONS if key in meta.annotations]
    is_claim = isinstance(obj, PersistentVolumeClaim)
    slim = ObjectMeta(
        meta.name,
        _shared(meta.namespace),
        meta.uid,
        labels=_shared_labels(*meta.labels.items() if isinstance(obj, PersistentVolume) else ()),
        annotations=_shared_labels(*annotations),
        owner_references=meta.owner_references if is_claim else (),
        deletion_timestamp=meta.deletion_timestamp,
    )
    if isinstance(obj, PersistentVolume):
        return PersistentVolume(slim, _sharing(obj.spec, "node_affinity", "capacity"), _shared(obj.status))
    if isinstance(obj, PersistentVolumeClaim):
        return PersistentVolumeClaim(slim, _sharing(obj.spec, "resources"), _shared(obj.status))
    return replace(obj, metadata=slim)


def _sharing(spec: Spec, *fields: str) -> Spec:
    """With one copy of the values that thousands of volumes and claims have in common."""
    names = ("storage_class_name", "access_modes", "volume_mode", *fields)
    return replace(spec, **{name: _shared(getattr(spec, name)) for name in names})


@lru_cache(maxsize=4096)
def _shared(value: Any) -> Any:
    return value


@lru_cache(maxsize=4096)
def _shared_labels(*pairs: tuple[str, str]) -> Labels:
    return dict(pairs)
