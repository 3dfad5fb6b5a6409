"""Reads the file given to --config."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from extender.cli.config_shape import HEADER_ADVICE, to_config
from extender.kube.documents import BadYaml, line_of, parse_yaml, read_text, refuse_tags
from extender.model.config import Config
from extender.model.errors import BadConfig, BadInput


class ConfigFile(NamedTuple):
    """The text is kept, so that an error found later still gets the right line."""

    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(path, read_text(path))

    def parse(self) -> Config:
        try:
            refuse_tags(self.text, self.path)
            documents = parse_yaml(self.text, self.path)
        except BadYaml as error:
            raise BadInput(f"{error}{_advice(self.text, error)}") from None
        if len(documents) != 1:
            raise BadInput(f"{self.path}: expected one document, found {len(documents)}; {HEADER_ADVICE}")
        with self.locating_errors():
            return to_config(documents[0])

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        try:
            yield
        except BadConfig as error:
            raise BadInput(f"{self.path}, line {line_of(self.text, error.place)}: {error}") from None


def _advice(text: str, error: BadYaml) -> str:
    """The parser's own words seldom point at these common slips."""
    if error.line is None or "duplicate key" in str(error):
        return ""
    lines = text.splitlines()[: error.line]
    line = lines[-1] if lines else ""
    if re.match(r" *\t", line):
        return "; indent with spaces, not tabs"
    if line.startswith("```"):
        return "; remove the Markdown fence"
    # It makes a key part of a string, so the parser stumbles only on a later line.
    for number, each in enumerate(lines, 1):
        if re.search(r"^ *\xa0|:\xa0", each):
            return f"; line {number} has a no-break space where a plain one belongs"
    if re.search(r"\bcel: +[^|>\s]", line):
        return "; put the whole expression in single quotes, or on its own lines after `cel: |`"
    return ""


def read_config(path: Path) -> Config:
    return ConfigFile.read(path).parse()
