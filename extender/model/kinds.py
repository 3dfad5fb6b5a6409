"""The kinds of object that make up the cluster's state, and how each is decoded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import msgspec

from extender.model.budget import DisruptionBudget
from extender.model.controllers import Controller, ReplicaSet, ReplicationController, Service, StatefulSet
from extender.model.devices import DeviceClass
from extender.model.errors import BadInput
from extender.model.node import Namespace, Node
from extender.model.pod import JsonBytes, Pod, parse_pod
from extender.model.pod_group import SOURCES, PodGroup, parse_pod_group
from extender.model.quota import ResourceQuota
from extender.model.server_info import ServerInfo
from extender.model.storage import (
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    StorageObject,
    VolumeAttachment,
)

ClusterObject = (
    Node
    | Namespace
    | StorageObject
    | Service
    | Controller
    | DeviceClass
    | ResourceQuota
    | DisruptionBudget
    | ServerInfo
)
KubeObject = Pod | PodGroup | ClusterObject
T_co = TypeVar("T_co", bound=KubeObject, covariant=True)


@dataclass(frozen=True)
class Kind(Generic[T_co]):
    name: str
    path: str
    """Where the API server lists it across all namespaces."""
    parse: Callable[[JsonBytes], T_co]

    def decode(self, data: JsonBytes) -> T_co:
        try:
            return self.parse(data)
        except (msgspec.DecodeError, BadInput, UnicodeDecodeError) as error:
            raise BadInput(f"invalid {self.name}: {error}") from None
        except RecursionError:
            raise BadInput(f"invalid {self.name}: nested too deeply") from None


_node_decoder = msgspec.json.Decoder(Node)


def _parse_node(data: JsonBytes) -> Node:
    node = _node_decoder.decode(data)
    node.allocatable()  # A bad quantity must fail before any state changes.
    return msgspec.structs.replace(node, raw=bytes(data))


POD = Kind("Pod", "/api/v1/pods", parse_pod)
NODE = Kind("Node", "/api/v1/nodes", _parse_node)


def _plain(shape: type[T_co], path: str, name: str = "") -> Kind[T_co]:
    return Kind(name or shape.__name__, path, msgspec.json.Decoder(shape).decode)


_STORAGE = "/apis/storage.k8s.io/v1"
NAMESPACE = _plain(Namespace, "/api/v1/namespaces")
CLAIM = _plain(PersistentVolumeClaim, "/api/v1/persistentvolumeclaims")
VOLUME = _plain(PersistentVolume, "/api/v1/persistentvolumes")
STORAGE_CLASS = _plain(StorageClass, f"{_STORAGE}/storageclasses")
CSI_NODE = _plain(CSINode, f"{_STORAGE}/csinodes")
CSI_DRIVER = _plain(CSIDriver, f"{_STORAGE}/csidrivers")
STORAGE_CAPACITY = _plain(CSIStorageCapacity, f"{_STORAGE}/csistoragecapacities")
ATTACHMENT = _plain(VolumeAttachment, f"{_STORAGE}/volumeattachments")
SERVICE = _plain(Service, "/api/v1/services")
REPLICATION_CONTROLLER = _plain(ReplicationController, "/api/v1/replicationcontrollers")
REPLICA_SET = _plain(ReplicaSet, "/apis/apps/v1/replicasets")
STATEFUL_SET = _plain(StatefulSet, "/apis/apps/v1/statefulsets")
DEVICE_CLASS = _plain(DeviceClass, "/apis/resource.k8s.io/v1/deviceclasses")
QUOTA = _plain(ResourceQuota, "/api/v1/resourcequotas")
BUDGET = _plain(DisruptionBudget, "/apis/policy/v1/poddisruptionbudgets", "PodDisruptionBudget")


def _by_name(*kinds: Kind[KubeObject]) -> dict[str, Kind[KubeObject]]:
    return {kind.name: kind for kind in kinds}


CONTROLLER_KINDS = _by_name(REPLICATION_CONTROLLER, REPLICA_SET, STATEFUL_SET)
REQUIRED_KINDS = _by_name(NAMESPACE, NODE, STORAGE_CLASS, VOLUME, CLAIM, POD)
OPTIONAL_KINDS = CONTROLLER_KINDS | _by_name(
    CSI_NODE, CSI_DRIVER, STORAGE_CAPACITY, ATTACHMENT, SERVICE, DEVICE_CLASS, QUOTA, BUDGET
)
"""eqclass runs without these. `Cluster.knows` tells whether it has all objects of one."""
KINDS = REQUIRED_KINDS | OPTIONAL_KINDS
GROUP_KINDS = {source: Kind(source, "", partial(parse_pod_group, source)) for source in SOURCES}
"""Those that a cluster may lack, by Kind.group. Discovery gives each its path."""
