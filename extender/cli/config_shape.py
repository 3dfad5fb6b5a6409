"""From a parsed document to a Config, or to an error in the user's terms and not msgspec's."""

import re
from typing import Any

import msgspec
from msgspec import inspect as types

from extender.manifests.conform import bare, choices, shown, suggestion, unknown_key, whole_number
from extender.manifests.documents import Place, plain
from extender.manifests.yaml_reader import Unquoted
from extender.model.config import DEFAULT_CONFIG, Config
from extender.model.errors import BadField
from extender.model.rule_config import Duration, Name

_CONFIG = types.type_info(Config)
_HEADER = {"apiVersion": DEFAULT_CONFIG.api_version, "kind": DEFAULT_CONFIG.kind}
HEADER_ADVICE = "this version reads " + " with ".join(f"`{key}: {value}`" for key, value in _HEADER.items())


def to_config(document: Any) -> Config:
    # First, since the other complaints about a file of another kind would only mislead.
    for key, supported in _HEADER.items():
        found = plain(document.get(key)) if isinstance(document, dict) else None
        if found != supported:
            problem = "is missing" if found is None else f"{shown(found)} is not supported"
            raise BadField((key,), f"{problem}; {HEADER_ADVICE}")
    document = _checked_keys(document, _CONFIG, ())
    try:
        return msgspec.convert(document, Config)
    except msgspec.ValidationError as error:
        raise _explained(str(error), document) from None


def _checked_keys(value: Any, kind: types.Type, place: Place) -> Any:
    """As plain values, without the keys that have no value: as in Kubernetes, they count as absent."""
    kind = bare(kind)
    if isinstance(kind, types.VarTupleType) and isinstance(value, list):
        return [_checked_keys(item, kind.item_type, (*place, index)) for index, item in enumerate(value)]
    if isinstance(kind, types.DictType) and isinstance(value, dict):
        return {key: _checked_keys(item, kind.value_type, (*place, key)) for key, item in value.items()}
    if isinstance(kind, types.StrType) and isinstance(value, Unquoted):
        return value.text
    if isinstance(kind, types.IntType):
        return whole_number(value, place)
    if not (isinstance(kind, types.StructType) and isinstance(value, dict)):
        return plain(value)
    fields = {field.encode_name: field for field in kind.fields}
    for key in value:
        if key not in fields:
            raise unknown_key(place, key, fields)
    for key, field in fields.items():
        if field.required and value.get(key) is None:
            raise BadField((*place, key), "is missing")
    return {
        key: _checked_keys(item, fields[key].type, (*place, key))
        for key, item in value.items()
        if item is not None
    }


def _explained(message: str, value: Any) -> BadField:
    # msgspec gives the place only as text.
    path = message.rpartition("`$")[2]
    place = tuple(key or int(index) for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", path))
    kind = _CONFIG
    for step in place:
        value, kind = value[step], _inside(kind, step)
    problem = f"expected {_expected(kind)}, not {shown(value)}"
    kind = bare(kind)
    if isinstance(kind, types.LiteralType):
        problem += suggestion(value, map(str, kind.values))
    elif isinstance(kind, types.IntType) and isinstance(value, str) and value.isdecimal():
        problem += "; remove the quotes"
    elif place[-1] == "cel":
        problem += "; put the whole expression in single quotes"
    return BadField(place, problem)


_DURATION, _NAME = bare(types.type_info(Duration)), bare(types.type_info(Name))


def _inside(kind: types.Type, step: str | int) -> types.Type:
    kind = bare(kind)
    if isinstance(kind, types.VarTupleType):
        return kind.item_type
    assert isinstance(kind, types.StructType)
    return next(field.type for field in kind.fields if field.encode_name == step)


def _expected(kind: types.Type) -> str:
    return ", or ".join(map(_described, choices(kind)))


def _described(kind: types.Type) -> str:
    match kind:
        case types.StrType() if kind == _DURATION:
            return "a duration such as 500ms, 30s or 1h30m (the units are ms, s, m and h)"
        case types.StrType() if kind == _NAME:
            return "a name of up to 63 ASCII letters and digits, with '-', '_' or '.' between them"
        case types.StrType(min_length=least, max_length=most):
            return f"a string of {least or 0} to {most} characters" if most else "a string"
        case types.IntType(ge=least, le=most):
            return f"a whole number from {least} " + ("up" if most is None else f"to {most}")
        case types.LiteralType(values=values):
            return " or ".join(map(str, values))
        case types.BoolType():
            return "true or false"
        case types.VarTupleType():
            return "a list"
        case _:
            return "a mapping"
