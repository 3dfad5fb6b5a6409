"""Cluster state from the files that `eqclass snapshot` and `kubectl get -o json` or `-o yaml` write."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import UNSET, Raw, UnsetType

from extender.manifests.admission_plugins import Admission, Policy
from extender.manifests.conform import conform
from extender.manifests.documents import Document, is_json, parse_documents, read_text, source_name
from extender.manifests.objects import UNTYPED, ObjectType, objects_in
from extender.manifests.stored import Owner, check_kind, group_of, stored_kind
from extender.manifests.yaml_reader import TOO_DEEP, number
from extender.model.controllers import Controller
from extender.model.errors import BadInput
from extender.model.kinds import OPTIONAL_KINDS, KubeObject
from extender.model.meta import ObjectMeta
from extender.model.server_info import ServerInfo

Key = tuple[str, str, str, str]
"""Group, kind, namespace and name."""

UNREADABLE = (BadInput, msgspec.DecodeError, UnicodeDecodeError, RecursionError)

MAX_SNAPSHOT_BYTES = 4 << 30


class _Head(ObjectType, frozen=True):
    items: list[Raw] | UnsetType | None = UNSET


@dataclass
class Snapshot:
    """Of two objects with one key, the later is kept."""

    objects: dict[Key, KubeObject] = field(default_factory=dict)
    metadata: dict[Key, ObjectMeta] = field(default_factory=dict)
    """Of every object, whatever its kind, since any may own a pod."""
    admission: Admission = field(default_factory=Admission)

    def add(self, data: Raw, where: str, inherited: ObjectType = UNTYPED) -> None:
        """An object, or a list of them. What a machine wrote is never built as Python objects."""
        try:
            head = msgspec.json.decode(data, type=_Head)
            own = ObjectType(head.api_version or inherited.api_version, head.kind or inherited.kind)
            if not own.kind.endswith("List") or head.items is UNSET:
                return self.add_object(own.api_version, own.kind, data)
        except (BadInput, msgspec.ValidationError):
            # `conform` takes a number for a label, and says exactly what is wrong with the rest.
            value = msgspec.json.Decoder(float_hook=number).decode(data)
            return self.add_document(Document(value, where), inherited)
        for index, item in enumerate(head.items or ()):
            self.add(item, f"{where}, items[{index}]", own.of_items)

    def add_document(self, document: Document, inherited: ObjectType = UNTYPED) -> None:
        for obj in objects_in(document, inherited):
            with obj.naming_errors():
                value = conform(obj.value, stored_kind(obj.api_version, obj.kind).shape, obj.place)
                self.add_object(obj.api_version, obj.kind, Raw(json.dumps({"metadata": {}} | value).encode()))

    def add_object(self, api_version: str, kind: str, data: Raw) -> None:
        """Raises one of UNREADABLE."""
        check_kind(kind)
        stored = stored_kind(api_version, kind)
        obj = stored.decode(data)
        metadata = obj.metadata
        if not metadata.name:
            raise BadInput(f"this {kind} has no `metadata.name`")
        if stored.namespaced is not None and stored.namespaced != bool(metadata.namespace):
            metadata = msgspec.structs.replace(metadata, namespace="default" if stored.namespaced else "")
            obj = msgspec.structs.replace(obj, metadata=metadata)
        key = (group_of(api_version, kind), kind, metadata.namespace, metadata.name)
        self.metadata[key] = metadata
        if isinstance(obj, Policy):
            self.admission.add(obj, metadata.namespace)
        elif not isinstance(obj, Owner):
            self.objects[key] = obj

    def server_info(self) -> ServerInfo:
        """A file that does not say what was listed, such as kubectl's, holds the kinds seen in it."""
        info, seen = ServerInfo(), set[str]()
        for (_, kind, _, _), obj in self.objects.items():
            if isinstance(obj, ServerInfo):
                info = obj
            elif kind in OPTIONAL_KINDS and not (isinstance(obj, Controller) and obj.spec.selector is None):
                seen.add(kind)
        return msgspec.structs.replace(info, listed=tuple(sorted(seen.union(info.listed))))


def read_snapshot(paths: Iterable[Path]) -> Snapshot:
    snapshot = Snapshot()
    for path in paths:
        text, source = read_text(path, MAX_SNAPSHOT_BYTES), source_name(path)
        if is_json(text):
            _add_json(snapshot, text, source)
        elif documents := parse_documents(text, path):
            for document in documents:
                snapshot.add_document(document)
        else:
            raise BadInput(f"{source}: the file is empty")
    return snapshot


def _add_json(snapshot: Snapshot, text: str, source: str) -> None:
    """Objects or arrays of them, one after another."""
    data = text.replace("\n---", "\n").encode()
    try:
        values = [
            each
            for value in msgspec.json.Decoder(Raw).decode_lines(data)
            for each in (msgspec.json.decode(value, type=list[Raw]) if _is_array(value) else [value])
        ]
        for index, value in enumerate(values):
            snapshot.add(value, f"{source}, item {index + 1}" if len(values) > 1 else source)
    except msgspec.DecodeError as error:
        # msgspec gives the position only as text, and none for a file that was cut short.
        byte = re.search(r"\(byte (\d+)\)", str(error))
        line = data.count(b"\n", 0, int(byte[1]) if byte else None) + 1
        raise BadInput(f"{source}, line {line}: not valid JSON: {error}") from None
    except RecursionError:
        raise BadInput(f"{source}: {TOO_DEEP}") from None


def _is_array(value: Raw) -> bool:
    return memoryview(value)[0] == ord("[")
