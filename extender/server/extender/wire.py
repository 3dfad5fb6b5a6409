"""kube-scheduler's extender messages. Their keys are Go field names, and unused ones arrive as null."""

from typing import Generic, TypeVar

import msgspec
import numpy as np
from msgspec import Raw, field

from extender.model.errors import BadInput
from extender.model.kinds import POD
from extender.model.pod import Pod
from extender.server.transport.limits import MAX_NESTING, MAX_NODES, MAX_POD_BYTES, MAX_VICTIMS, MIB

T = TypeVar("T")

NULL = Raw(b"null")
TOO_DEEP = f"nested too deeply; the limit is {MAX_NESTING} levels"

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = bytes.maketrans(b'[{]}"', b"\x01\x01\xff\xff\x00")


class _Quota:
    """Stops the decoder at the first object too many. msgspec's own limits apply once all are built."""

    def __init__(self, limit: int, noun: str) -> None:
        self.taken = 0
        self._limit = limit
        self._noun = noun

    def take(self) -> None:
        self.taken += 1
        if self.taken > self._limit:
            raise BadInput(f"over the limit of {self._limit:,} {self._noun}")


_nodes, _victims = _Quota(MAX_NODES, "nodes"), _Quota(MAX_VICTIMS, "victims")


class Message(msgspec.Struct, rename="pascal", gc=False):
    pass


class Identity(msgspec.Struct, frozen=True, gc=False):
    name: str = ""
    uid: str = ""


class WholeNode(msgspec.Struct, gc=False):
    metadata: Identity = Identity()

    def __post_init__(self) -> None:
        _nodes.take()


class WholePod(msgspec.Struct, gc=False):
    metadata: Identity = Identity()

    def __post_init__(self) -> None:
        _victims.take()


class NodeList(msgspec.Struct, Generic[T], gc=False):
    items: list[T] | None = None


class Args(Message):
    pod: Raw = NULL
    nodes: NodeList[WholeNode] | None = None
    node_names: Raw = NULL


class RawNodes(Message):
    """Args again, for an answer that repeats some of its nodes."""

    nodes: NodeList[Raw]


class FilterAnswer(Message):
    nodes: NodeList[Raw] | None = None
    node_names: list[str] | None = None
    failed_nodes: dict[str, str] = field(default_factory=dict)
    failed_and_unresolvable_nodes: dict[str, str] = field(default_factory=dict)
    error: str = ""


class HostPriority(Message):
    host: str
    score: int


class MetaPod(Message):
    uid: str = field(name="UID")


class Victims(Message, Generic[T]):
    pods: list[T] | None = None
    violations: int = field(default=0, name="NumPDBViolations")


class OfferedPod(MetaPod):
    def __post_init__(self) -> None:
        _victims.take()


class OfferedVictims(Victims[T]):
    def __post_init__(self) -> None:
        _nodes.take()


class PreemptArgs(Message):
    pod: Raw = NULL
    node_name_to_victims: dict[str, OfferedVictims[WholePod]] | None = None
    node_name_to_meta_victims: dict[str, OfferedVictims[OfferedPod]] | None = None


class PreemptAnswer(Message):
    node_name_to_meta_victims: dict[str, Victims[MetaPod]]


class BindArgs(Message):
    pod_name: str = ""
    pod_namespace: str = ""
    pod_uid: str = field(default="", name="PodUID")
    node: str = ""


class ErrorAnswer(Message):
    error: str = ""


def decode(data: bytes | Raw, shape: type[T]) -> T:
    _nodes.taken = _victims.taken = 0
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"invalid request: {error}") from None
    except RecursionError:
        raise BadInput("invalid request: nested too deeply") from None


def decode_pod(data: Raw) -> Pod:
    if data == NULL:
        raise BadInput("invalid request: `Pod` is missing")
    if len(data) > MAX_POD_BYTES:
        raise BadInput(f"invalid Pod: over the limit of {MAX_POD_BYTES // MIB} MiB")
    if is_nested_too_deeply(bytes(data)):
        raise BadInput(f"invalid Pod: {TOO_DEEP}")
    pod = POD.decode(data)
    if not pod.metadata.name:
        raise BadInput("invalid Pod: `metadata.name` is missing")
    return pod


def decode_names(data: Raw) -> list[str]:
    # Only so long a list can be over the limit, and no node's name has a comma.
    if len(data) > 3 * MAX_NODES and bytes(data).count(b",") >= MAX_NODES:
        raise BadInput(f"invalid request: `NodeNames` is over the limit of {MAX_NODES:,} nodes")
    try:
        return _names_decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"invalid request: `NodeNames`: {error}") from None


def is_nested_too_deeply(json: bytes) -> bool:
    marks = json.translate(None, _NOT_STRUCTURE)
    if len(marks) - marks.count(b'"') <= 2 * MAX_NESTING:
        return False
    marks = json.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    codes = np.frombuffer(marks, np.uint8)
    outside_strings = ~np.logical_xor.accumulate(codes == ord('"'))
    steps = np.frombuffer(marks.translate(_STEPS), np.int8)[outside_strings]
    return bool(steps.cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING)


_names_decoder = msgspec.json.Decoder(list[str])
encode = msgspec.json.Encoder().encode
