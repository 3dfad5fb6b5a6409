"""The Kubernetes objects in a document, with its lists unpacked."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec

from extender.manifests.conform import conform, shown
from extender.manifests.documents import Document, Place, plain
from extender.manifests.yaml_reader import Unquoted
from extender.model.errors import BadField, BadInput
from extender.model.meta import Part


class ObjectType(Part, frozen=True):
    api_version: str = ""
    kind: str = ""

    @property
    def of_items(self) -> "ObjectType":
        """The items of a PodList, as the API server sends it, do not repeat their kind."""
        return (
            UNTYPED if self.kind == "List" else ObjectType(self.api_version, self.kind.removesuffix("List"))
        )


UNTYPED = ObjectType()
is_kind = re.compile(r"[A-Z][-A-Za-z0-9]*").fullmatch


class Written(NamedTuple):
    """An object as it stands in a file."""

    document: Document
    place: Place
    value: dict[str, Any]
    api_version: str
    kind: str

    @property
    def where(self) -> str:
        return self.document.where(self.place)

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (BadInput, msgspec.DecodeError) as error:
            where = self.document.where(error.place if isinstance(error, BadField) else self.place)
            metadata = self.value.get("metadata")
            name = metadata.get("name") if isinstance(metadata, dict) else None
            name = name.text if isinstance(name, Unquoted) else name
            named = f" ({self.kind} {name})" if self.kind and isinstance(name, str) else ""
            raise BadInput(f"{where}{named}: {error}") from None


def objects_in(document: Document, inherited: ObjectType = UNTYPED) -> list[Written]:
    try:
        return list(_unpack(document, (), document.value, inherited))
    except BadField as error:
        raise BadInput(f"{document.where(error.place)}: {error}") from None


def _unpack(document: Document, place: Place, value: Any, inherited: ObjectType) -> Iterator[Written]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unpack(document, (*place, index), item, inherited)
        return
    if not isinstance(value, dict):
        raise BadInput(f"{document.where(place)}: not a Kubernetes object but {shown(plain(value))}")
    own = conform({key: value.get(key) for key in ("apiVersion", "kind")}, ObjectType, place)
    api_version, kind = own.get("apiVersion") or inherited.api_version, own.get("kind") or inherited.kind
    if kind and not is_kind(kind):
        raise BadField((*place, "kind"), f"{shown(kind)} is not a kind, such as Pod or Deployment")
    if kind.endswith("List") and "items" in value:
        of_items = ObjectType(api_version, kind).of_items
        yield from _unpack(document, (*place, "items"), value["items"] or [], of_items)
    else:
        yield Written(document, place, value, api_version, kind)
