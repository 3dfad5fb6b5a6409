"""How a client of the admin API proves who it is, and checks the server."""

import os
import re

from extender.model.errors import BadInput
from extender.model.files import read_file
from extender.model.tls import FilePath

_TOKEN = re.compile(rb"[!-~]+")


def read_tokens(path: FilePath) -> tuple[bytes, ...]:
    """One a line. An error never quotes the file."""
    tokens = tuple(filter(None, map(bytes.strip, read_file(path).splitlines())))
    if not tokens:
        raise BadInput(f"{os.fspath(path)} holds no token")
    if not all(map(_TOKEN.fullmatch, tokens)):
        raise BadInput(f"{os.fspath(path)} must hold one token a line, in printable ASCII without spaces")
    return tokens


class ClientFiles:
    """Paths and not contents: they are read for each call, so that they can rotate."""

    def __init__(
        self,
        token_file: FilePath | None = None,
        ca_file: FilePath | None = None,
        cert_file: FilePath | None = None,
        key_file: FilePath | None = None,
        server_name: str | None = None,
    ) -> None:
        """What is not given comes from the environment."""
        self.token_file = token_file or os.environ.get("EQCLASS_TOKEN_FILE") or None
        self.ca_file = ca_file or os.environ.get("EQCLASS_CA_FILE") or None
        self.cert_file = cert_file or os.environ.get("EQCLASS_CERT_FILE") or None
        self.key_file = key_file or os.environ.get("EQCLASS_KEY_FILE") or None
        self.server_name = server_name or os.environ.get("EQCLASS_SERVER_NAME") or None
        if bool(self.cert_file) != bool(self.key_file):
            raise BadInput(
                "a client certificate (EQCLASS_CERT_FILE) and its key (EQCLASS_KEY_FILE) go together"
            )

    def headers(self) -> dict[str, str]:
        if self.token_file is None:
            return {}
        return {"authorization": f"Bearer {read_tokens(self.token_file)[0].decode()}"}
