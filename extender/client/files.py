"""How a client of the admin API proves who it is, and checks the server."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from extender.model.errors import BadInput

FilePath = str | os.PathLike[str]

_TOKEN = re.compile(rb"[!-~]+")


def read_file(path: FilePath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {os.fspath(path)}: {error.strerror}") from None


def read_tokens(path: FilePath) -> tuple[bytes, ...]:
    """One a line. An error never quotes the file."""
    tokens = tuple(filter(None, map(bytes.strip, read_file(path).splitlines())))
    if not tokens:
        raise BadInput(f"{os.fspath(path)} holds no token")
    if not all(map(_TOKEN.fullmatch, tokens)):
        raise BadInput(f"{os.fspath(path)} must hold one token a line, in printable ASCII without spaces")
    return tokens


@dataclass(frozen=True)
class ClientFiles:
    """Paths and not contents: they are read for each call, so that they can rotate."""

    token_file: FilePath | None
    ca_file: FilePath | None
    cert_file: FilePath | None
    key_file: FilePath | None
    server_name: str | None

    @classmethod
    def find(
        cls,
        token_file: FilePath | None = None,
        ca_file: FilePath | None = None,
        cert_file: FilePath | None = None,
        key_file: FilePath | None = None,
        server_name: str | None = None,
    ) -> Self:
        """What is not given comes from the environment."""
        found = cls(
            token_file or os.environ.get("EQCLASS_TOKEN_FILE") or None,
            ca_file or os.environ.get("EQCLASS_CA_FILE") or None,
            cert_file or os.environ.get("EQCLASS_CERT_FILE") or None,
            key_file or os.environ.get("EQCLASS_KEY_FILE") or None,
            server_name or os.environ.get("EQCLASS_SERVER_NAME") or None,
        )
        if bool(found.cert_file) != bool(found.key_file):
            raise BadInput(
                "a client certificate (EQCLASS_CERT_FILE) and its key (EQCLASS_KEY_FILE) go together"
            )
        return found

    def headers(self) -> dict[str, str]:
        if self.token_file is None:
            return {}
        return {"authorization": f"Bearer {read_tokens(self.token_file)[0].decode()}"}
