"""Between the messages of eqclass.v1, their JSON form, and the dataclasses that the methods return."""

from collections.abc import Iterator
from functools import cache
from types import GenericAlias, SimpleNamespace
from typing import Any

import msgspec
from google.protobuf import json_format, message_factory
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct
from msgspec import Raw

from extender.insight.what_if import GIVEN_KINDS, Given
from extender.manifests.objects import ObjectType
from extender.model.errors import BadInput
from extender.model.kinds import POD
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.server.extender import wire

# A Struct would round large integers, and is slow to fill. So a pod in JSON stays text, under this key.
_VERBATIM = "<json>"
_ITEMS_PER_SLICE = 50
_MAX_MESSAGES_IN_A_LIST = 1000


def parse_request(body: bytes, descriptor: Any) -> Message:
    request: Message = message_factory.GetMessageClass(descriptor)()
    try:
        return json_format.Parse(_with_pods_as_text(Raw(body or b"{}"), descriptor), request)
    except (json_format.ParseError, UnicodeDecodeError) as error:
        raise BadInput(f"invalid request: {' '.join(str(error).split())}") from None


def pod_in(message: Any) -> Pod:
    """From the field `pod`. Unlike the scheduler's, it needs no name."""
    if not message.HasField("pod"):
        raise BadInput("invalid request: `pod` is missing")
    return POD.decode(_json_of(message.pod, "Pod"))


def objects_in(message: Any) -> list[Given]:
    """From the field `objects`."""
    found = []
    for each in message.objects:
        data = _json_of(each, "object")
        if (kind := GIVEN_KINDS.get(wire.decode(Raw(data), ObjectType).kind)) is None:
            raise BadInput(f"invalid request: each of `objects` must be a {' or '.join(GIVEN_KINDS)}")
        found.append(kind.decode(data))
    return found


def _json_of(struct: Struct, kind: str) -> bytes:
    if _VERBATIM in struct:
        data = struct.fields[_VERBATIM].string_value.encode()
    else:
        try:
            data = wire.encode(_with_integers(json_format.MessageToDict(struct)))
        except (ValueError, json_format.Error) as error:  # A Struct can hold NaN, and JSON cannot.
            raise BadInput(f"invalid {kind}: {error}") from None
    if wire.is_nested_too_deeply(data):
        raise BadInput(f"invalid {kind}: {wire.TOO_DEEP}")
    return data


async def as_message(answer: object, descriptor: Any) -> Message:
    kind, pace = message_factory.GetMessageClass(descriptor), Pace()
    message: Message = kind()
    for name, part in _slices(answer):
        await pace()
        message.MergeFrom(kind(**{name: msgspec.to_builtins(part)}))
    return message


async def as_json(answer: object, descriptor: Any) -> dict[str, Any]:
    """Protobuf JSON with default values written out. The library's converter takes ten times as long."""
    fields: dict[str, Any] = {}
    pace = Pace()
    for name, part in _slices(answer):
        await pace()
        renamed = msgspec.convert(
            SimpleNamespace(**{name: part}), _json_form(descriptor), from_attributes=True
        )
        ((key, value),) = msgspec.to_builtins(renamed).items()
        if fields.setdefault(key, value) is not value:
            fields[key] += value
    return fields


def _slices(answer: object) -> Iterator[tuple[str, Any]]:
    for name, value in vars(answer).items():
        if isinstance(value, list) and value:
            for start in range(0, len(value), _ITEMS_PER_SLICE):
                yield name, value[start : start + _ITEMS_PER_SLICE]
        elif value is not None:
            yield name, value


@cache
def _json_form(descriptor: Any) -> Any:
    """A struct with a message's fields, which encodes in camel case and without those that are None."""
    fields = []
    for field in descriptor.fields:
        kind: Any = Any
        if (nested := field.message_type) and not nested.GetOptions().map_entry:
            kind = GenericAlias(list, _json_form(nested)) if field.is_repeated else _json_form(nested) | None
        fields.append((field.name, kind, None))
    return msgspec.defstruct(descriptor.name, fields, rename="camel", omit_defaults=True)


@cache
def _pod_fields(descriptor: Any) -> list[Any]:
    """Those that are a pod or hold one."""
    nested = (field for field in descriptor.fields if field.message_type is not None)
    return [
        each for each in nested if each.message_type is Struct.DESCRIPTOR or _pod_fields(each.message_type)
    ]


def _with_pods_as_text(data: Raw, descriptor: Any) -> bytes:
    if descriptor is Struct.DESCRIPTOR:
        return wire.encode({_VERBATIM: bytes(data).decode()})
    if not _pod_fields(descriptor):
        return bytes(data)
    fields = wire.decode(data, dict[str, Raw])
    for field in _pod_fields(descriptor):
        for name in fields.keys() & {field.name, field.json_name}:
            if fields[name] == wire.NULL:
                continue
            items = wire.decode(fields[name], list[Raw]) if field.is_repeated else [fields[name]]
            if len(items) > _MAX_MESSAGES_IN_A_LIST:
                raise BadInput(f"invalid request: `{name}` has too many items")
            joined = b",".join(_with_pods_as_text(item, field.message_type) for item in items)
            fields[name] = Raw(b"[%s]" % joined if field.is_repeated else joined)
    return wire.encode(fields)


def _with_integers(value: Any) -> Any:
    """A Struct holds its numbers as doubles. In JSON 3 must not become 3.0."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
