"""Turns what was written into the plain values that a shape asks for, or says where it cannot."""

import difflib
import json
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
from extender.model.rule_config import Duration, Name

type_of = cache(types.type_info)
_QUANTITY = type_of(Quantity)
_INT64 = 2**63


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
    for choice in _choices(kind):
        match choice, value:
            case types.StructType(), dict():
                return _struct(value, choice, place, grammar)
            case types.DictType(value_type=inner), dict():
                return {key: _conform(item, inner, (*place, key), grammar) for key, item in value.items()}
            case types.VarTupleType(item_type=inner) | types.ListType(item_type=inner), list():
                if len(value) >= (choice.min_length or 0):
                    return [_conform(item, inner, (*place, at), grammar) for at, item in enumerate(value)]
            case types.StrType(min_length=least, max_length=most, pattern=pattern), _:
                text = _text(value)
                sized = isinstance(text, str) and (least or 0) <= len(text) <= (most or len(text))
                if sized and (pattern is None or re.search(pattern, text)):
                    return text
            case types.LiteralType(values=values), _:
                if _text(value) in values:
                    return _text(value)
            case types.IntType(), _:
                _refuse_octal(value, place)
                # `3.0` and `1e3` count.
                number = plain(value)
                if type(number) in (int, float) and number % 1 == 0 and int(number) in _range(choice):
                    return int(number)
            case types.BoolType(), _:
                if isinstance(plain(value), bool):
                    return plain(value)
            case types.FloatType() | types.AnyType() | types.RawType() | types.BytesType(), _:
                return plain(value)
    raise _unexpected(plain(value), _choices(kind), place)


def _struct(value: dict[str, Any], kind: types.StructType, place: Place, grammar: Grammar) -> dict[str, Any]:
    fields = {each.encode_name: each.type for each in kind.fields}
    strictly = grammar.get(kind.cls)
    if kind.forbid_unknown_fields:
        required = tuple(each.encode_name for each in kind.fields if each.required)
        strictly = Strictly(required=required, complete=True)
    if strictly:
        fields |= {key: type_of(shape) for key, shape in strictly.fields.items()}
        _check_keys(value, fields, strictly, place)
    return {
        key: _conform(item, fields[key], (*place, key), grammar) if key in fields else plain(item)
        for key, item in value.items()
        if item is not None
    }


def _text(value: Any) -> Any:
    """A scalar as it was spelled. As in the API server, a label with no value is the empty one."""
    if isinstance(value, Unquoted):
        return value.text
    return "" if value is None else json.dumps(value) if isinstance(value, int) else value


def _range(kind: types.IntType) -> range:
    end = kind.lt if kind.le is None else kind.le + 1
    return range(-_INT64 if kind.ge is None else kind.ge, _INT64 if end is None else end)


def _quantity(value: Any, place: Place) -> str:
    _refuse_octal(value, place)
    in_another_base = isinstance(value, Unquoted) and re.search("[_xob]", value.text)
    text = "0" if value is None else str(value.value) if in_another_base else _text(value)
    if not isinstance(text, str):
        raise BadField(place, f"expected a quantity such as 500m, 2 or 1.5Gi, not {shown(text)}")
    try:
        parse_nanos(text)
    except BadInput as error:
        raise BadField(place, str(error)) from None
    return text


def _refuse_octal(value: Any, place: Place) -> None:
    if isinstance(value, Unquoted) and re.fullmatch(r"[-+]?0[0-9_]+", value.text):
        decimal = int(value.text.replace("_", ""))
        if decimal != value.value:
            raise BadField(place, f"kubectl reads {value.text} as octal; write {value.value} or {decimal}")


def _unexpected(value: Any, choices: list[types.Type], place: Place) -> BadField:
    advice = ""
    if isinstance(choices[0], types.LiteralType):
        advice = _suggestion(value, map(str, choices[0].values))
    elif isinstance(choices[0], types.IntType) and isinstance(value, str) and value.isdecimal():
        advice = "; remove the quotes"
    elif place[-1:] == ("cel",):
        advice = "; put the whole expression in single quotes"
    return BadField(place, f"expected {', or '.join(map(_described, choices))}, not {shown(value)}{advice}")


def _described(kind: types.Type) -> str:
    match kind:
        case types.StrType() if kind in _choices(type_of(Duration)):
            return "a duration such as 500ms, 30s or 1h30m (the units are ms, s, m and h)"
        case types.StrType() if kind in _choices(type_of(Name)):
            return "a name of up to 63 ASCII letters and digits, with '-', '_' or '.' between them"
        case types.StrType(min_length=least, max_length=most):
            return f"text of {least or 0} to {most} characters" if most else "text"
        case types.IntType(ge=int(least)):
            most = _range(kind).stop
            return f"a whole number from {least} " + ("up" if most == _INT64 else f"to {most - 1}")
        case types.IntType():
            return "a whole number"
        case types.LiteralType(values=values):
            return " or ".join(str(each) for each in values if each)
        case types.BoolType():
            return "true or false"
        case types.VarTupleType(min_length=least) | types.ListType(min_length=least):
            return "a list that is not empty" if least else "a list"
    return "a mapping"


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
            advice = _suggestion(key, known) or f"; the keys here are {', '.join(known)}"
            raise BadField((*place, key), f"unknown key{advice}")
    for key in strictly.required:
        if value.get(key) is None:
            raise BadField((*place, key), "is missing")


def stem(key: str) -> str:
    """The same for keys that differ in letter case, separators or a plural."""
    return re.sub(r"[\W_]", "", key).lower().removesuffix("s")


def _suggestion(typed: object, known: Iterable[str]) -> str:
    by_lower = {each.lower(): each for each in known}
    nearest = difflib.get_close_matches(typed.lower(), by_lower, 1) if isinstance(typed, str) else []
    return f"; did you mean {by_lower[nearest[0]]}?" if nearest else ""


def shown(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "a mapping"
    return "nothing" if value is None else f"{value!r:.80}"


def _choices(kind: types.Type) -> list[types.Type]:
    if isinstance(kind, types.Metadata):
        return _choices(kind.type)
    if isinstance(kind, types.UnionType):
        return [choice for each in kind.types for choice in _choices(each)]
    return [] if isinstance(kind, types.NoneType) else [kind]
