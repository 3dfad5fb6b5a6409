"""Turns what was written into the plain values that a shape asks for, or says where it cannot."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from msgspec import inspect as types

from extender.manifests.documents import Place, plain
from extender.manifests.yaml_reader import Unquoted
from extender.model.errors import BadField, BadInput
from extender.model.quantity import Quantity, parse_nanos

type_of = cache(types.type_info)
_QUANTITY = type_of(Quantity)


@dataclass(frozen=True)
class Strictly:
    """What a struct, which holds only what scheduling reads, does not say about its part of the API."""

    fields: Mapping[str, Any] = field(default_factory=dict)
    """Further keys with their types, and narrower types for its own."""
    required: tuple[str, ...] = ()
    complete: bool = False
    """Whether any other key is an error. If not, only one that is misspelt or `misplaced` is."""
    misplaced: tuple[str, ...] = ()


Grammar = Mapping[type, Strictly]


def conform(value: Any, shape: Any, place: Place = (), grammar: Grammar | None = None) -> Any:
    """A copy. Keys that the shape lacks are kept, and keys with no value are dropped."""
    return _conform(value, type_of(shape), place, grammar or {})


def _conform(value: Any, kind: types.Type, place: Place, grammar: Grammar) -> Any:
    if kind == _QUANTITY:
        return _quantity(value, place)
    kind = bare(kind)
    match kind:
        case types.StructType():
            _expect(value, dict, "a mapping", place)
            fields = {each.encode_name: each.type for each in kind.fields}
            if strictly := grammar.get(kind.cls):
                fields |= {key: type_of(shape) for key, shape in strictly.fields.items()}
                _check_keys(value, fields, strictly, place)
            return {
                key: _conform(item, fields[key], (*place, key), grammar) if key in fields else plain(item)
                for key, item in value.items()
                if item is not None
            }
        case types.DictType(value_type=inner):
            _expect(value, dict, "a mapping", place)
            return {key: _conform(item, inner, (*place, key), grammar) for key, item in value.items()}
        case types.VarTupleType(item_type=inner) | types.ListType(item_type=inner):
            _expect(value, list, "a list", place)
            return [_conform(item, inner, (*place, index), grammar) for index, item in enumerate(value)]
        case types.StrType():
            return _text(value, place)
        case types.LiteralType(values=values):
            if (text := _text(value, place)) not in values:
                named = [str(each) for each in values if each]
                raise BadField(place, f"expected {' or '.join(named)}, not {shown(text)}")
            return text
        case types.IntType(ge=least):
            number = whole_number(value, place)
            if type(number) is not int or (least is not None and number < least):
                bound = f" from {least} up" if least in (0, 1) else ""
                advice = "; remove the quotes" if isinstance(number, str) and number.isdecimal() else ""
                raise BadField(place, f"expected a whole number{bound}, not {shown(number)}{advice}")
            return number
        case types.BoolType():
            _expect(plain(value), bool, "true or false", place)
    return plain(value)


def whole_number(value: Any, place: Place) -> Any:
    """`3.0` and `1e3` count. Anything that is no whole number comes back plain."""
    _refuse_octal(value, place)
    value = plain(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _text(value: Any, place: Place) -> str:
    # As in the API server, a label with no value is the empty one.
    text = value.text if isinstance(value, Unquoted) else "" if value is None else value
    _expect(text, str, "text", place)
    return str(text)


def _quantity(value: Any, place: Place) -> str:
    _refuse_octal(value, place)
    if isinstance(value, Unquoted):
        value = str(value.value) if re.search("[_xob]", value.text) else value.text
    text = "0" if value is None else value
    _expect(text, str, "a quantity such as 500m, 2 or 1.5Gi", place)
    try:
        parse_nanos(text)
    except BadInput as error:
        raise BadField(place, str(error)) from None
    return str(text)


def _refuse_octal(value: Any, place: Place) -> None:
    if isinstance(value, Unquoted) and re.fullmatch(r"[-+]?0[0-9_]+", value.text):
        decimal = int(value.text.replace("_", ""))
        if decimal != value.value:
            raise BadField(place, f"kubectl reads {value.text} as octal; write {value.value} or {decimal}")


def _expect(value: Any, kind: type, described: str, place: Place) -> None:
    if not isinstance(value, kind):
        raise BadField(place, f"expected {described}, not {shown(plain(value))}")


def _check_keys(value: dict[str, Any], known: Mapping[str, object], strictly: Strictly, place: Place) -> None:
    """A key that we pass over in silence would change the answer, where kubectl would have refused it."""
    stems = {stem(key): key for key in known}
    for key in value:
        if key in known:
            continue
        if key in strictly.misplaced:
            raise BadField((*place, key), "does not belong here; check the indentation")
        if stem(key) in stems:
            raise BadField((*place, key), f"unknown key; did you mean {stems[stem(key)]}?")
        if strictly.complete:
            raise unknown_key(place, key, known)
    for key in strictly.required:
        if value.get(key) is None:
            raise BadField((*place, key), "is missing")


def stem(key: str) -> str:
    """The same for keys that differ in letter case, separators or a plural."""
    return re.sub(r"[\W_]", "", key).lower().removesuffix("s")


def unknown_key(place: Place, key: str, known: Iterable[str]) -> BadField:
    advice = suggestion(key, known) or f"; the keys here are {', '.join(known)}"
    return BadField((*place, key), f"unknown key{advice}")


def suggestion(typed: object, known: Iterable[str]) -> str:
    by_lower = {each.lower(): each for each in known}
    nearest = difflib.get_close_matches(typed.lower(), by_lower, 1) if isinstance(typed, str) else []
    return f"; did you mean {by_lower[nearest[0]]}?" if nearest else ""


def shown(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "a mapping"
    return "nothing" if value is None else f"{value!r:.80}"


def choices(kind: types.Type) -> list[types.Type]:
    if isinstance(kind, types.Metadata):
        return choices(kind.type)
    if isinstance(kind, types.UnionType):
        return [choice for each in kind.types for choice in choices(each)]
    return [] if isinstance(kind, types.NoneType) else [kind]


def bare(kind: types.Type) -> types.Type:
    """Of the choices, the one that has something inside it, if any has."""
    return max(choices(kind), key=lambda choice: isinstance(choice, types.VarTupleType))
