"""Reads the YAML and JSON files that users give us."""

import json
from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from extender.model.errors import BadInput


class BadYaml(BadInput):
    def __init__(self, path: Path, mark: Any, problem: str | None) -> None:
        self.line: int | None = mark.line + 1 if mark else None
        super().__init__(f"{path}, line {self.line}: {problem}" if mark else f"{path}: {problem}")


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        # PyYAML keeps the last of two equal keys, which would drop half of two files joined by `cat`.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"duplicate key {key.value!r}", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# To Kubernetes a timestamp is a string, and so is a lone "=".
for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def read_text(path: Path) -> str:
    """In UTF-8, or in the UTF-16 that PowerShell redirects to."""
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise BadInput(f"{path}: not UTF-8 or UTF-16 text (at byte {error.start})") from None


def parse_yaml(text: str, path: Path) -> list[Any]:
    """The documents that are not empty."""
    try:
        return [document for document in yaml.load_all(text, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        raise BadYaml(path, error.problem_mark, error.problem) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None


def refuse_tags(text: str, path: Path) -> None:
    """Refuses unknown tags. `parse_yaml` drops a lone `!` in silence, which would invert a CEL rule."""
    with suppress(yaml.YAMLError):  # For `parse_yaml` to report.
        for event in yaml.parse(text, _Loader):
            tag = getattr(event, "tag", None)
            if tag is not None and tag not in _Loader.yaml_constructors:
                raise BadYaml(path, event.start_mark, "YAML reads a leading `!` as a tag, so quote the value")


def line_of(text: str, place: Sequence[str | int]) -> int:
    """In valid YAML of one document. If `place` is absent, the line of the nearest thing around it."""
    node = next(each for each in yaml.compose_all(text, _Loader) if not each.tag.endswith(":null"))
    mark = node.start_mark
    for step in place:
        steps: dict[str | int, tuple[yaml.Node, yaml.Node]] = {}
        if isinstance(node, yaml.MappingNode):
            steps = {key.value: (key, value) for key, value in node.value}
        elif isinstance(node, yaml.SequenceNode):
            steps = {index: (item, item) for index, item in enumerate(node.value)}
        if step not in steps:
            break
        start, node = steps[step]
        mark = start.start_mark
    return int(mark.line) + 1
