"""YAML as people write it, within limits on what a small file can expand to.

Values are built from libyaml's events. PyYAML's own loader forgets lines and how a number was spelled,
refuses a reused anchor name, and puts no limit on aliases.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from extender.model.errors import BadInput

MAX_DEPTH = 200
MAX_ALIASED_VALUES = 1_000_000
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"

_CHARACTERS_PER_VALUE = 100
_TAG = "tag:yaml.org,2002:"
_RESOLVED_TAGS = {None, *(_TAG + name for name in ("int", "float", "bool", "null"))}
_TAGS = _RESOLVED_TAGS | {_TAG + name for name in ("str", "timestamp", "map", "seq")}
_NULLS = {"", "~", "null", "Null", "NULL"}
_BOOLEANS = {
    spelling: value
    for value, words in ((True, ("true", "yes", "on")), (False, ("false", "no", "off")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(
    r"[-+]?(?:0[xob][0-9a-fA-F_]+|(?:[0-9][0-9_]*(?:\.[0-9_]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
)
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_MAX_NUMBER_LENGTH = 128


@dataclass(frozen=True, slots=True)
class Unquoted:
    """A number or a boolean, which may have been meant as text: the label `1.10` is not `1.1`."""

    text: str
    value: int | float | bool


class LinedDict(dict[str, Any]):
    lines: dict[str | int, int]


class LinedList(list[Any]):
    lines: dict[str | int, int]


class BadYaml(BadInput):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def yaml_documents(text: str) -> list[tuple[Any, int]]:
    """Those that are not empty, each with its first line."""
    try:
        return list(_Builder(text).documents())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadYaml(line, f"{error.problem}{_advice(text, line)}") from None
    except yaml.reader.ReaderError as error:
        raise BadYaml(text.encode()[: error.position].count(b"\n") + 1, str(error.reason)) from None
    except UnicodeDecodeError:
        raise BadYaml(1, "a tag is not valid UTF-8") from None


def number(text: str) -> Unquoted | str:
    """As kubectl reads it. What JSON cannot hold stays text."""
    digits = text.replace("_", "")
    if len(digits) <= _MAX_NUMBER_LENGTH:
        for parse in (lambda: int(digits, 8 if _OCTAL.fullmatch(digits) else 0), lambda: float(digits)):
            try:
                value = parse()
            except ValueError:
                continue
            return Unquoted(text, value) if math.isfinite(value) else text
    return text


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int


class _Builder:
    def __init__(self, text: str) -> None:
        self._next: Any = yaml.CSafeLoader(text).get_event
        self._anchors: dict[str, _Anchored] = {}
        self._size = self._aliased = self._deepest = 0

    def documents(self) -> Iterator[tuple[Any, int]]:
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                yield value, _line(event)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag not in _TAGS:  # Dropping a lone `!`, as other readers do, would invert a CEL rule.
            raise BadYaml(_line(event), "YAML reads a leading `!` as a tag, so quote the value")
        if depth > MAX_DEPTH:
            raise BadYaml(_line(event), TOO_DEEP)
        size, deepest = self._size, self._deepest
        self._size, self._deepest = size + 1, depth
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value) // _CHARACTERS_PER_VALUE
            value = _scalar(event)
        else:
            value = self._mapping(depth) if isinstance(event, yaml.MappingStartEvent) else self._list(depth)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, self._size - size, self._deepest - depth)
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            raise BadYaml(_line(event), f"no anchor &{event.anchor} is complete before this alias")
        self._size += anchored.size
        self._aliased += anchored.size
        self._deepest = max(self._deepest, depth + anchored.height)
        if self._aliased > MAX_ALIASED_VALUES:
            raise BadYaml(_line(event), f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        if self._deepest > MAX_DEPTH:
            raise BadYaml(_line(event), TOO_DEEP)
        return anchored.value

    def _list(self, depth: int) -> LinedList:
        items = LinedList()
        items.lines = {}
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.lines[len(items)] = _line(event)
            items.append(self._value(event, depth + 1))
        return items

    def _mapping(self, depth: int) -> LinedDict:
        mapping = LinedDict()
        mapping.lines = {}
        written: set[str] = set()
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            line, key = _line(event), self._value(event, depth + 1)
            key = event.value if isinstance(event, yaml.ScalarEvent) else key
            key = key.text if isinstance(key, Unquoted) else key
            if not isinstance(key, str):
                raise BadYaml(line, "a key must be text; if this is `{{ … }}`, run `helm template` first")
            value = self._value(self._next(), depth + 1)
            if key == "<<" and not getattr(event, "style", None):
                _merge(mapping, value, written, line)
                continue
            # Charts often repeat a label or a selector, and kubectl applies them.
            if key in written and value != mapping[key]:
                advice = "; is a `---` missing?" if depth == 0 else ""
                raise BadYaml(line, f"duplicate key {key!r}, with another value{advice}")
            written.add(key)
            mapping[key], mapping.lines[key] = value, line
        return mapping


def _merge(mapping: LinedDict, merged: Any, written: set[str], line: int) -> None:
    for source in reversed(merged) if isinstance(merged, list) else [merged]:
        if not isinstance(source, LinedDict):
            raise BadYaml(line, "`<<` takes a mapping, or a list of them")
        for key in sorted(written & source.keys()):
            if mapping[key] != source[key]:
                clash = f"kubectl lets this `<<` replace {key!r} above, and other tools do not"
                raise BadYaml(line, f"{clash}; put `<<` first")
        mapping.update(source)
        mapping.lines.update(source.lines)


def _scalar(event: Any) -> Any:
    text: str = event.value
    if event.tag not in _RESOLVED_TAGS or (event.style and event.tag is None):
        return text
    if text in _NULLS:
        return None
    if text in _BOOLEANS:
        return Unquoted(text, _BOOLEANS[text])
    return number(text) if len(text) <= _MAX_NUMBER_LENGTH and _NUMBER.fullmatch(text) else text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _advice(text: str, last: int) -> str:
    """The parser's own words seldom point at these common slips."""
    lines = text.splitlines()[:last]
    line = lines[-1] if lines else ""
    if re.match(r" *\t", line):
        return "; indent with spaces, not tabs"
    if line.startswith("```"):
        return "; remove the Markdown fence"
    if any(re.match(r"\s*//", each) for each in lines):
        return "; a comment starts with #, not //"
    if "{{" in line:
        return "; if this is a chart, run `helm template` first"
    # It makes a key part of a string, so the parser stumbles only on a later line.
    for position, each in enumerate(lines, 1):
        if re.search(r"^ *\xa0|:\xa0", each):
            return f"; line {position} has a no-break space where a plain one belongs"
    if re.search(r"\bcel: +[^|>\s]", line):
        return "; put the whole expression in single quotes, or on its own lines after `cel: |`"
    return ""
