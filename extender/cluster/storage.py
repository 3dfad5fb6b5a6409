"""Claims, volumes and storage classes."""

from collections import Counter
from collections.abc import Iterable
from copy import copy

from extender.model.kinds import CLAIM, STORAGE_CLASS, VOLUME, Kind, KubeObject
from extender.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass, StorageObject


class Storage:
    def __init__(self) -> None:
        self.version = 0
        self.claims: dict[tuple[str, str], PersistentVolumeClaim] = {}
        self.volumes: dict[str, PersistentVolume] = {}
        self.classes: dict[str, StorageClass] = {}
        self._volumes_for = Counter[tuple[str, str, str]]()

    def all_of(self, kind: Kind[KubeObject]) -> Iterable[StorageObject]:
        stores: dict[Kind[KubeObject], Iterable[StorageObject]] = {
            CLAIM: self.claims.values(),
            VOLUME: self.volumes.values(),
            STORAGE_CLASS: self.classes.values(),
        }
        return stores.get(kind, ())

    def __copy__(self) -> "Storage":
        twin = Storage()
        vars(twin).update({name: copy(part) for name, part in vars(self).items()})
        return twin

    def put(self, obj: StorageObject) -> None:
        if not isinstance(obj, PersistentVolumeClaim | PersistentVolume | StorageClass):
            return
        self.version += 1
        name = obj.metadata.name
        if isinstance(obj, PersistentVolumeClaim):
            self.claims[_claim_key(obj)] = obj
        elif isinstance(obj, StorageClass):
            self.classes[name] = obj
        else:
            self._forget_volume(name)
            self.volumes[name] = obj
            self._volumes_for[_availability(obj)] += 1

    def remove(self, obj: StorageObject) -> None:
        if not isinstance(obj, PersistentVolumeClaim | PersistentVolume | StorageClass):
            return
        self.version += 1
        if isinstance(obj, PersistentVolumeClaim):
            self.claims.pop(_claim_key(obj), None)
        elif isinstance(obj, StorageClass):
            self.classes.pop(obj.metadata.name, None)
        else:
            self._forget_volume(obj.metadata.name)

    def may_bind_existing_volume(self, claim: PersistentVolumeClaim) -> bool:
        """Whether its storage class has a volume that is free, or set aside for this claim."""
        keys = (claim.storage_class, "", ""), (claim.storage_class, *_claim_key(claim))
        return any(key in self._volumes_for for key in keys)

    def _forget_volume(self, name: str) -> None:
        if (volume := self.volumes.pop(name, None)) is not None:
            key = _availability(volume)
            self._volumes_for[key] -= 1
            if not self._volumes_for[key]:
                del self._volumes_for[key]


def _claim_key(claim: PersistentVolumeClaim) -> tuple[str, str]:
    return claim.metadata.namespace or "default", claim.metadata.name


def _availability(volume: PersistentVolume) -> tuple[str, str, str]:
    claim = volume.spec.claim_ref
    return (volume.storage_class, claim.namespace, claim.name) if claim else (volume.storage_class, "", "")
