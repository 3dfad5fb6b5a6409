"""Reads the YAML and JSON files that users give us."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from extender.manifests.yaml_reader import MAX_DEPTH, TOO_DEEP, BadYaml, Unquoted, number, yaml_documents
from extender.model.errors import BadInput
from extender.model.files import MAX_FILE_BYTES, read_file, read_stream

STANDARD_INPUT = Path("-")
is_json = re.compile(r'\s*(\[\s*)?\{\s*"').match
"""How a file starts decides which parser reads it."""
_SURROGATE = re.compile("[\\ud800-\\udfff]")
_BETWEEN_VALUES = re.compile(r"(?:\s+|---)*")

Place = tuple[str | int, ...]
"""Leads from the top of a document to a value, by key and index."""


class Document(NamedTuple):
    """`value` is as written: a number or boolean that could be spelled another way is `Unquoted`."""

    value: Any
    source: str
    line: int | None = None

    def where(self, place: Place = ()) -> str:
        """If `place` is absent, the line of the nearest thing around it."""
        value, line = self.value, self.line
        for step in place:
            if step not in getattr(value, "lines", ()):
                break
            value, line = value[step], value.lines[step]
        return self.source if line is None else f"{self.source}, line {line}"


def source_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """In UTF-8, or in the UTF-16 that PowerShell redirects to."""
    source = source_name(path)
    data = read_stream(sys.stdin.buffer, source, limit) if path == STANDARD_INPUT else read_file(path, limit)
    try:
        # Files joined by `cat` have a byte-order mark each.
        return data.decode(json.detect_encoding(data)).replace("\n\ufeff", "\n")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise BadInput(f"{source}, line {line}: not UTF-8 or UTF-16 text") from None


def parse_documents(text: str, path: Path) -> list[Document]:
    """Those that are not empty."""
    source = source_name(path)
    if is_json(text):
        return list(_json_documents(text, source))
    try:
        return [Document(value, source, line) for value, line in yaml_documents(text)]
    except BadYaml as error:
        raise BadInput(f"{source}, line {error.line}: {error}") from None


def parse_yaml(text: str, path: Path) -> list[Any]:
    """The documents as plain values, for a reader that has no shape to hold them to."""
    return [plain(document.value) for document in parse_documents(text, path)]


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.value if isinstance(value, Unquoted) else value


def _json_documents(text: str, source: str) -> Iterator[Document]:
    """Values one after another, as from `jq '.items[]'` or from two dumps in one file."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_object, parse_int=number, parse_float=number, parse_constant=str
    )
    position, line = 0, 1
    while (start := _BETWEEN_VALUES.match(text, position)) and start.end() < len(text):
        line += text.count("\n", position, start.end())
        try:
            value, position = decoder.raw_decode(text, start.end())
            _check(value)
        except json.JSONDecodeError as error:
            raise BadInput(f"{source}, line {error.lineno}: not valid JSON: {error.msg}") from None
        except (BadInput, RecursionError) as error:
            problem = TOO_DEEP if isinstance(error, RecursionError) else error
            raise BadInput(f"{source}, from line {line}: {problem}") from None
        yield Document(value, f"{source}, from line {line}")
        line += text.count("\n", start.end(), position)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise BadInput(f"duplicate key {key!r}, with another value")
    return found


def _check(value: Any) -> None:
    """For what Python's reader lets through, and libyaml and msgspec do not."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if _SURROGATE.search("".join(each for each in level if isinstance(each, str))):
            raise BadInput("a \\u escape is half of a character")
        nested = [each for each in level if isinstance(each, dict | list)]
        level = [
            item for each in nested for item in ((*each, *each.values()) if isinstance(each, dict) else each)
        ]
        if not level:
            return
    raise BadInput(TOO_DEEP)
