"""Reads the file given to --config."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from extender.cli.config_shape import HEADER_ADVICE, to_config
from extender.manifests.documents import STANDARD_INPUT, Document, parse_documents, read_text
from extender.model.config import Config
from extender.model.errors import BadField, BadInput


class ConfigFile(NamedTuple):
    """The text is kept, so that an error found later still gets the right line."""

    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> Self:
        if path == STANDARD_INPUT:
            raise BadInput("the config must be a file, not standard input, because it is read again")
        return cls(path, read_text(path))

    def parse(self) -> Config:
        with self.locating_errors():
            return to_config(self._document().value)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        try:
            yield
        except BadField as error:
            raise BadInput(f"{self._document().where(error.place)}: {error}") from None

    def _document(self) -> Document:
        documents = parse_documents(self.text, self.path)
        if len(documents) != 1:
            raise BadInput(f"{self.path}: expected one document, found {len(documents)}; {HEADER_ADVICE}")
        return documents[0]
