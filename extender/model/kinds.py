"""The kinds of object that make up the cluster's state, and how each is decoded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import msgspec

from extender.model.errors import BadInput
from extender.model.node import Namespace, Node
from extender.model.pod import JsonBytes, Pod, parse_pod
from extender.model.pod_group import SOURCES, PodGroup, parse_pod_group
from extender.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass

KubeObject = Pod | Node | Namespace | PersistentVolumeClaim | PersistentVolume | StorageClass | PodGroup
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
NAMESPACE = Kind("Namespace", "/api/v1/namespaces", msgspec.json.Decoder(Namespace).decode)
CLAIM = Kind(
    "PersistentVolumeClaim",
    "/api/v1/persistentvolumeclaims",
    msgspec.json.Decoder(PersistentVolumeClaim).decode,
)
VOLUME = Kind("PersistentVolume", "/api/v1/persistentvolumes", msgspec.json.Decoder(PersistentVolume).decode)
STORAGE_CLASS = Kind(
    "StorageClass", "/apis/storage.k8s.io/v1/storageclasses", msgspec.json.Decoder(StorageClass).decode
)

_ALL: tuple[Kind[KubeObject], ...] = (NAMESPACE, NODE, STORAGE_CLASS, VOLUME, CLAIM, POD)
KINDS = {kind.name: kind for kind in _ALL}
GROUP_KINDS = {source: Kind(source, "", partial(parse_pod_group, source)) for source in SOURCES}
"""Those that a cluster may lack, by Kind.group. Discovery gives each its path."""
