"""Cluster state from the files that `kubectl get -o json` and `-o yaml` write."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Raw, UnsetType

from extender.kube.documents import parse_yaml, read_text
from extender.model.budget import DisruptionBudget
from extender.model.errors import BadInput
from extender.model.kinds import GROUP_KINDS, KINDS, KubeObject
from extender.model.meta import ObjectMeta, Part

T = TypeVar("T", bound=KubeObject | DisruptionBudget)

Key = tuple[str, str, str, str]
"""Group, kind, namespace and name."""

_GROUPS = dict.fromkeys(KINDS, "") | {"StorageClass": "storage.k8s.io", "PodDisruptionBudget": "policy"}
_BY_LOWER_CASE = {kind.lower(): kind for kind in _GROUPS}
_NAMESPACED = ("Pod", "PersistentVolumeClaim", "PodDisruptionBudget")
_UNREADABLE = (BadInput, msgspec.DecodeError, RecursionError)


class _Name(Part, frozen=True):
    name: str | None = None
    namespace: str | None = None


class _Head(Part, frozen=True):
    api_version: str = ""
    kind: str = ""
    metadata: _Name | None = None
    items: list[Raw] | UnsetType | None = UNSET


class _Metadata(Part, frozen=True):
    metadata: ObjectMeta


@dataclass
class Snapshot:
    """Of two objects with one key, the later is kept."""

    objects: dict[Key, KubeObject] = field(default_factory=dict)
    budgets: dict[Key, DisruptionBudget] = field(default_factory=dict)
    metadata: dict[Key, ObjectMeta] = field(default_factory=dict)
    """Of every object, whatever its kind, since any may own a pod."""

    def add(self, data: Raw, where: str, parent: _Head | None = None) -> None:
        """An object, or a list of them."""
        try:
            head = msgspec.json.decode(data, type=_Head)
        except _UNREADABLE as error:
            raise BadInput(f"{where}: not a Kubernetes object: {error}") from None
        if parent is not None and not head.kind:
            # The items of a PodList, as the API server sends it, do not repeat their kind.
            kind = parent.kind.removesuffix("List")
            head = msgspec.structs.replace(head, api_version=parent.api_version, kind=kind)
        _check_kind(head, where)
        if head.kind.endswith("List") and head.items is not UNSET:
            for index, item in enumerate(head.items or ()):
                self.add(item, f"{where}, items[{index}]", head)
        elif head.metadata is None or not head.metadata.name:
            raise BadInput(f"{where}: this {head.kind} has no `metadata.name`")
        else:
            group = head.api_version.rpartition("/")[0] if head.api_version else _GROUPS.get(head.kind, "")
            key = (group, head.kind, head.metadata.namespace or "", head.metadata.name)
            try:
                self._add_object(key, data)
            except _UNREADABLE as error:
                raise BadInput(f"{where} ({head.kind} {head.metadata.name}): {error}") from None

    def _add_object(self, key: Key, data: Raw) -> None:
        try:
            self._decode(key, data)
        except _UNREADABLE:
            # Kubernetes reads `labels:` with nothing after it as no labels. kubectl never writes that.
            self._decode(key, Raw(msgspec.json.encode(_without_nulls(msgspec.json.decode(data)))))

    def _decode(self, key: Key, data: Raw) -> None:
        group, kind, namespace, name = key
        if (of_groups := GROUP_KINDS.get(f"{kind}.{group}")) is not None:
            key = (group, kind, namespace or "default", name)
            self.objects[key] = _in_namespace(of_groups.decode(data), key[2])
            self.metadata[key] = self.objects[key].metadata
            return
        if _GROUPS.get(kind) != group:  # Other groups have kinds called Node too.
            self.metadata[key] = msgspec.json.decode(data, type=_Metadata).metadata
            return
        namespace = (namespace or "default") if kind in _NAMESPACED else ""
        key = (group, kind, namespace, name)
        if kind in KINDS:
            self.objects[key] = _in_namespace(KINDS[kind].decode(data), namespace)
            self.metadata[key] = self.objects[key].metadata
        else:
            self.budgets[key] = _in_namespace(msgspec.json.decode(data, type=DisruptionBudget), namespace)


def read_snapshot(paths: Iterable[Path]) -> Snapshot:
    snapshot = Snapshot()
    for path in paths:
        documents = _documents(path)
        if not documents:
            raise BadInput(f"{path}: the file is empty")
        for number, document in enumerate(documents, 1):
            snapshot.add(document, f"{path}, document {number}" if len(documents) > 1 else str(path))
    return snapshot


def _check_kind(head: _Head, where: str) -> None:
    """Other kinds are passed over, so a mistyped one would lose its object without a word."""
    if not head.kind:
        raise BadInput(f"{where}: `kind` is missing")
    meant = _BY_LOWER_CASE.get(head.kind.lower(), head.kind)
    if meant != head.kind or not re.fullmatch("[A-Za-z][-A-Za-z0-9]*", head.kind):
        raise BadInput(f"{where}: {head.kind!r} is not a kind, such as Node or Pod")


def _documents(path: Path) -> list[Raw]:
    text = read_text(path)
    try:
        # A large dump is one JSON value, and is never built as Python objects.
        whole = msgspec.json.decode(text.encode(), type=Raw)
        return msgspec.json.decode(whole, type=list[Raw]) if memoryview(whole)[0] == ord("[") else [whole]
    except (msgspec.DecodeError, RecursionError):
        pass
    values = list(_json_values(text, path)) if text.lstrip().startswith("{") else parse_yaml(text, path)
    try:
        return [Raw(json.dumps(value, allow_nan=False).encode()) for value in values]
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"{path}: holds something that JSON cannot: {error}") from None


def _json_values(text: str, path: Path) -> Iterator[Any]:
    """Values one after another, as from `jq '.items[]'` or from two dumps in one file."""
    decoder, position = json.JSONDecoder(), 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise BadInput(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
        yield value


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _in_namespace(obj: T, namespace: str) -> T:
    if obj.metadata.namespace == namespace:
        return obj
    return msgspec.structs.replace(obj, metadata=msgspec.structs.replace(obj.metadata, namespace=namespace))
