"""Reads the file given to --config."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from extender.manifests.conform import conform, shown
from extender.manifests.documents import STANDARD_INPUT, Document, parse_documents, plain, read_text
from extender.model.config import DEFAULT_CONFIG, Config
from extender.model.errors import BadField, BadInput

_HEADER = {"apiVersion": DEFAULT_CONFIG.api_version, "kind": DEFAULT_CONFIG.kind}
_HEADER_ADVICE = "this version reads " + " with ".join(f"`{key}: {value}`" for key, value in _HEADER.items())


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
            written = self._document().value
            # First, since the other complaints about a file of another kind would only mislead.
            for key, supported in _HEADER.items():
                found = plain(written.get(key)) if isinstance(written, dict) else None
                if found != supported:
                    problem = "is missing" if found is None else f"{shown(found)} is not supported"
                    raise BadField((key,), f"{problem}; {_HEADER_ADVICE}")
            return msgspec.convert(conform(written, Config), Config)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        try:
            yield
        except BadField as error:
            raise BadInput(f"{self._document().where(error.place)}: {error}") from None

    def _document(self) -> Document:
        documents = parse_documents(self.text, self.path)
        if len(documents) != 1:
            raise BadInput(f"{self.path}: expected one document, found {len(documents)}; {_HEADER_ADVICE}")
        return documents[0]
