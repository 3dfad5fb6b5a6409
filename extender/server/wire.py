"""kube-scheduler's extender messages. Their keys are Go field names, and unused ones arrive as null."""

from typing import TypeVar

import msgspec
from msgspec import Raw, field

from extender.model.errors import BadInput
from extender.model.kinds import POD
from extender.model.pod import Pod

T = TypeVar("T")

NULL = Raw(b"null")


class Message(msgspec.Struct, rename="pascal", gc=False):
    pass


class Identity(msgspec.Struct, frozen=True, gc=False):
    name: str = ""
    uid: str = ""


class ApiObject(msgspec.Struct, gc=False):
    metadata: Identity = Identity()


class NodeList(msgspec.Struct, gc=False):
    items: list[Raw] | None = None


class Args(Message):
    pod: Raw = NULL
    nodes: NodeList | None = None
    node_names: list[str] | None = None


class FilterAnswer(Message):
    nodes: NodeList | None = None
    node_names: list[str] | None = None
    failed_nodes: dict[str, str] = field(default_factory=dict)
    failed_and_unresolvable_nodes: dict[str, str] = field(default_factory=dict)
    error: str = ""


class HostPriority(Message):
    host: str
    score: int


class WholeVictims(Message):
    pods: list[ApiObject] | None = None
    violations: int = field(default=0, name="NumPDBViolations")


class MetaPod(Message):
    uid: str = field(name="UID")


class MetaVictims(Message):
    pods: list[MetaPod] | None = None
    violations: int = field(default=0, name="NumPDBViolations")


class PreemptArgs(Message):
    pod: Raw = NULL
    node_name_to_victims: dict[str, WholeVictims] | None = None
    node_name_to_meta_victims: dict[str, MetaVictims] | None = None


class PreemptAnswer(Message):
    node_name_to_meta_victims: dict[str, MetaVictims]


class BindArgs(Message):
    pod_name: str = ""
    pod_namespace: str = ""
    pod_uid: str = field(default="", name="PodUID")
    node: str = ""


class ErrorAnswer(Message):
    error: str = ""


def decode(data: bytes | Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"invalid request: {error}") from None
    except RecursionError:
        raise BadInput("invalid request: nested too deeply") from None


def decode_pod(data: Raw) -> Pod:
    if data == NULL:
        raise BadInput("invalid request: `Pod` is missing")
    pod = POD.decode(data)
    if not pod.metadata.name:
        raise BadInput("invalid Pod: `metadata.name` is missing")
    return pod


encode = msgspec.json.Encoder().encode
