"""The kinds that a snapshot holds. Of any other it holds only the metadata, since any may own a pod."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from extender.manifests.admission_plugins import LimitRange, Policy, PriorityClass, RuntimeClass
from extender.manifests.objects import is_kind
from extender.model import pod_group
from extender.model.budget import DisruptionBudget
from extender.model.controllers import ReplicaSet, ReplicationController, Service, StatefulSet
from extender.model.devices import DeviceClass
from extender.model.errors import BadInput
from extender.model.kinds import CONTROLLER_KINDS, GROUP_KINDS, KINDS, KubeObject
from extender.model.meta import ObjectMeta, Part
from extender.model.node import Namespace, Node
from extender.model.pod import JsonBytes
from extender.model.pod_spec import PodSpec, PodStatus
from extender.model.quota import ResourceQuota
from extender.model.server_info import ServerInfo
from extender.model.storage import (
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
)


class Owner(Part, frozen=True):
    metadata: ObjectMeta


class _Pod(Part, frozen=True):
    metadata: ObjectMeta
    spec: PodSpec
    status: PodStatus = PodStatus()


class GroupShape(Part, frozen=True):
    metadata: ObjectMeta
    spec: pod_group.GroupSpec | None = None


Stored = KubeObject | Policy | Owner


class StoredKind(NamedTuple):
    shape: type[Part]
    """The fields that are read, as they stand in the API."""
    decode: Callable[[JsonBytes], Stored]
    namespaced: bool | None
    """None if the object itself must tell."""
    path: str = ""
    """Where the API server lists it, unless that takes discovery."""


def _followed(name: str, shape: type[Part], namespaced: bool = False) -> StoredKind:
    return StoredKind(shape, KINDS[name].decode, namespaced, KINDS[name].path)


def _other(shape: type[ServerInfo | Policy | Owner], namespaced: bool | None, path: str) -> StoredKind:
    return StoredKind(shape, msgspec.json.Decoder(shape).decode, namespaced, path)


OWNER = _other(Owner, None, "")
STORED_KINDS = {
    ("", "Namespace"): _followed("Namespace", Namespace),
    ("", "Node"): _followed("Node", Node),
    ("storage.k8s.io", "StorageClass"): _followed("StorageClass", StorageClass),
    ("", "PersistentVolume"): _followed("PersistentVolume", PersistentVolume),
    ("", "PersistentVolumeClaim"): _followed("PersistentVolumeClaim", PersistentVolumeClaim, True),
    ("", "Pod"): _followed("Pod", _Pod, True),
    ("policy", "PodDisruptionBudget"): _followed("PodDisruptionBudget", DisruptionBudget, True),
    ("storage.k8s.io", "CSINode"): _followed("CSINode", CSINode),
    ("storage.k8s.io", "CSIDriver"): _followed("CSIDriver", CSIDriver),
    ("storage.k8s.io", "CSIStorageCapacity"): _followed("CSIStorageCapacity", CSIStorageCapacity, True),
    ("storage.k8s.io", "VolumeAttachment"): _followed("VolumeAttachment", VolumeAttachment),
    ("", "Service"): _followed("Service", Service, True),
    ("", "ReplicationController"): _followed("ReplicationController", ReplicationController, True),
    ("apps", "ReplicaSet"): _followed("ReplicaSet", ReplicaSet, True),
    ("apps", "StatefulSet"): _followed("StatefulSet", StatefulSet, True),
    ("resource.k8s.io", "DeviceClass"): _followed("DeviceClass", DeviceClass),
    ("", "ResourceQuota"): _followed("ResourceQuota", ResourceQuota, True),
    ("eqclass.extender", "ServerInfo"): _other(ServerInfo, False, ""),
    ("", "LimitRange"): _other(LimitRange, True, "/api/v1/limitranges"),
    ("scheduling.k8s.io", "PriorityClass"): _other(
        PriorityClass, False, "/apis/scheduling.k8s.io/v1/priorityclasses"
    ),
    ("node.k8s.io", "RuntimeClass"): _other(RuntimeClass, False, "/apis/node.k8s.io/v1/runtimeclasses"),
    **{
        (source.partition(".")[2], source.partition(".")[0]): StoredKind(GroupShape, kind.decode, True)
        for source, kind in GROUP_KINDS.items()
    },
}
# For an object that names no apiVersion.
_USUAL_GROUPS = {kind: group for (group, kind), stored in STORED_KINDS.items() if stored.path}


def group_of(api_version: str, kind: str) -> str:
    return api_version.rpartition("/")[0] if api_version else _USUAL_GROUPS.get(kind, "")


def stored_kind(api_version: str, kind: str) -> StoredKind:
    return STORED_KINDS.get((group_of(api_version, kind), kind), OWNER)


def is_owner(api_version: str, kind: str) -> bool:
    """Whether a snapshot needs only those objects of this kind that own a pod."""
    return kind in CONTROLLER_KINDS or stored_kind(api_version, kind) is OWNER


_BY_LOWER_CASE = {kind.lower(): kind for _, kind in STORED_KINDS}


def check_kind(kind: str) -> None:
    """Other kinds are passed over, so a mistyped one would lose its object without a word."""
    if not kind:
        raise BadInput("`kind` is missing; if this is the output of kubectl, it was cut short")
    if not is_kind(kind) or _BY_LOWER_CASE.get(kind.lower(), kind) != kind:
        raise BadInput(f"{kind!r:.80} is not a kind, such as Node or Pod")
