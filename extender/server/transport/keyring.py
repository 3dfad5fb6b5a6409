"""The server's certificates and tokens, kept in step with their files."""

import asyncio
import hmac
import logging
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NoReturn, TypeVar

from extender.client.files import read_tokens
from extender.model.errors import BadInput
from extender.model.files import read_file
from extender.server.transport.access import Access

log = logging.getLogger(__name__)

T = TypeVar("T")

POLL_SECONDS = 1.0
BAD_TOKEN = "the bearer token is missing or wrong"


@dataclass(frozen=True, repr=False)
class Certificates:
    chain: bytes
    key: bytes
    client_ca: bytes | None
    one_way: ssl.SSLContext
    mutual: ssl.SSLContext


class _Rotating(Generic[T]):
    """What some files hold, or held when they were last usable."""

    def __init__(self, what: str, load: Callable[[T | None], T]) -> None:
        self.current = load(None)
        self.problem = ""
        self._what = what
        self._load = load
        self._last_seen = ""

    def refresh(self) -> None:
        try:
            loaded = self._load(self.current)
        except BadInput as error:
            # Seen once, it may be a certificate whose key is still being written.
            if str(error) == self._last_seen != self.problem:
                self.problem = str(error)
                log.error("keeping the %s in use: %s", self._what, error)
            self._last_seen = str(error)
            return
        changed, self.current = loaded != self.current, loaded
        self.problem = self._last_seen = ""
        if changed:
            log.info("reloaded the %s", self._what)


class Keyring:
    def __init__(self, access: Access) -> None:
        """Raises BadInput if a file cannot be used."""
        self.access = access
        self._tokens: _Rotating[tuple[bytes, ...]] | None = None
        self._certificates: _Rotating[Certificates] | None = None
        if token_file := access.token_file:
            self._tokens = _Rotating("tokens", lambda _: read_tokens(token_file))
        if (cert := access.tls_cert) and (key := access.tls_key):
            self._certificates = _Rotating(
                "certificates", lambda old: _load(cert, key, access.client_ca, old)
            )
        self._followed = [each for each in (self._tokens, self._certificates) if each is not None]

    @property
    def certificates(self) -> Certificates:
        assert self._certificates is not None
        return self._certificates.current

    @property
    def is_current(self) -> bool:
        return not any(each.problem for each in self._followed)

    def tls_context(self, port: str) -> ssl.SSLContext | None:
        if not self.access.uses_tls(port):
            return None
        return self.certificates.mutual if self.access.wants_certificate(port) else self.certificates.one_way

    def accepts(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        if self._tokens is None or scheme.lower() != "bearer" or not token.isascii():
            return False
        return any(hmac.compare_digest(token.strip().encode(), each) for each in self._tokens.current)

    async def follow(self) -> None:
        """By path and by content: a mounted Secret changes by a swap of symlinks."""
        while self._followed:
            await asyncio.sleep(POLL_SECONDS)
            for each in self._followed:
                await asyncio.to_thread(each.refresh)


def _load(cert: Path, key: Path, client_ca: Path | None, old: Certificates | None) -> Certificates:
    def read() -> tuple[bytes, bytes, bytes | None]:
        return read_file(cert), read_file(key), read_file(client_ca) if client_ca else None

    pems = read()
    if old is not None and pems == (old.chain, old.key, old.client_ca):
        return old
    one_way, mutual = _context(cert, key), _context(cert, key)
    mutual.verify_mode = ssl.CERT_REQUIRED
    if client_ca:
        try:
            mutual.load_verify_locations(client_ca)
        except OSError:
            raise BadInput(f"{client_ca} holds no CA certificate in PEM form") from None
    # OpenSSL read the files by itself, and gRPC must get the bytes that it accepted.
    return Certificates(*pems, one_way, mutual) if read() == pems else _load(cert, key, client_ca, old)


def _context(cert: Path, key: Path) -> ssl.SSLContext:
    def no_password() -> NoReturn:
        raise BadInput(f"{key} is encrypted")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(cert, key, no_password)
    except OSError as error:
        cause = f": {reason}" if (reason := getattr(error, "reason", None)) else ""
        raise BadInput(f"{cert} and {key} are not a certificate and its key in PEM form{cause}") from None
    return context
