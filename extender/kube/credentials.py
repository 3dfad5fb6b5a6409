"""The API server's address and our identity, kept fresh as tokens and certificates rotate."""

import asyncio
import logging
import os
import ssl
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import yaml
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config.incluster_config import InClusterConfigLoader
from yarl import URL

from extender.kube.kubeconfig import Headers, Kubeconfig
from extender.kube.proxies import proxy_for
from extender.model.errors import BadInput
from extender.model.files import read_file
from extender.model.tls import client_context

log = logging.getLogger(__name__)

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REFRESH_SECONDS = 60.0
# A server that rejects everything must not make us run an exec plugin for every request.
MIN_RENEWAL_GAP_SECONDS = 1.0

Loader = Callable[[Configuration, bool], Awaitable[Headers]]
"""Fills in the configuration, and returns any further headers. The flag asks it to forget a cached token."""


@dataclass(frozen=True)
class Access:
    server: str
    headers: Headers = ()
    """Who we are, and whom we act as."""
    tls: ssl.SSLContext | bool = True
    server_name: str | None = None
    proxy: URL | None = None


class Credentials:
    def __init__(self, loader: Loader, access: Access) -> None:
        self._loader = loader
        self._access = access
        self._read_at = time.monotonic()
        self._renewed_at = float("-inf")
        self._reading = asyncio.Lock()

    @classmethod
    async def find(cls, kubeconfig: Path | None = None, context: str | None = None) -> Self:
        """The given file, else the pod's service account, else KUBECONFIG, else ~/.kube/config."""
        if _uses_service_account(kubeconfig, context):
            with _blaming("the pod's service account"):
                return cls(_load_in_cluster, await _read(_load_in_cluster, renew=False))
        paths = _kubeconfig_paths(kubeconfig)
        if not any(path.exists() for path in paths):
            listed = ", ".join(map(str, paths))
            raise BadInput(
                f"no service account and no kubeconfig at {listed}: give --kubeconfig or --snapshot"
            )
        with _blaming(*paths):
            loader = _kubeconfig_loader(paths, context)
            return cls(loader, await _read(loader, renew=False))

    @property
    def proxy(self) -> URL | None:
        return self._access.proxy

    @property
    def server(self) -> str:
        return self._access.server

    async def current(self) -> Access:
        # While one request waits for a slow plugin, the others go on with the token in hand.
        if time.monotonic() - self._read_at > REFRESH_SECONDS and not self._reading.locked():
            async with self._reading:
                await self._refresh(renew=False)
        return self._access

    async def renew(self, rejected: Access) -> bool:
        """After a 401: whether there is now something else to try."""
        async with self._reading:
            if self._access == rejected and time.monotonic() - self._renewed_at > MIN_RENEWAL_GAP_SECONDS:
                await self._refresh(renew=True)
                self._renewed_at = time.monotonic()
        return self._access != rejected

    async def _refresh(self, renew: bool) -> None:
        try:
            self._access = await _read(self._loader, renew)
        except Exception as error:
            log.warning("cannot refresh credentials, keeping the old ones: %s", _describe(error))
        self._read_at = time.monotonic()


def default_namespace(kubeconfig: Path | None = None, context: str | None = None) -> str:
    """The one that kubectl would use without `-n`. No exec plugin is run."""
    if _uses_service_account(kubeconfig, context):
        own = SERVICE_ACCOUNT / "namespace"
        return (own.read_text().strip() if own.exists() else "") or "default"
    paths = _kubeconfig_paths(kubeconfig)
    with _blaming(*paths):
        return Kubeconfig(paths, context).namespace


def _kubeconfig_loader(paths: list[Path], context: str | None) -> Loader:
    config = Kubeconfig(paths, context)

    async def load(into: Configuration, renew: bool) -> Headers:
        nonlocal config
        if renew:
            # Pinned, or `kubectl config use-context` would move a running process to another cluster.
            config = Kubeconfig(paths, config.context)
        return await config.load(into)

    return load


@contextmanager
def _blaming(*sources: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The library reports a malformed file with whatever it trips over.
        source = ", ".join(map(str, sources))
        raise BadInput(f"cannot load credentials from {source}: {_describe(error)}") from None


def _uses_service_account(kubeconfig: Path | None, context: str | None) -> bool:
    in_a_pod = bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and (SERVICE_ACCOUNT / "token").exists()
    return in_a_pod and kubeconfig is None and not context


async def _load_in_cluster(into: Configuration, renew: bool) -> Headers:
    token, authority = str(SERVICE_ACCOUNT / "token"), str(SERVICE_ACCOUNT / "ca.crt")
    InClusterConfigLoader(token, authority, try_refresh_token=False).load_and_set(into)
    return ()


def _kubeconfig_paths(given: Path | None) -> list[Path]:
    if given is None:
        listed = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        return [Path(each).expanduser() for each in listed if each]
    if not given.exists():
        raise BadInput(f"{given}: no such file")
    return [given]


async def _read(loader: Loader, renew: bool) -> Access:
    found = Configuration(host="")
    impersonation = await loader(found, renew)
    if not found.host or not found.host.startswith(("http://", "https://")):
        raise ValueError(f"the server must be an http:// or https:// URL, not {found.host!r}")
    files = (found.ssl_ca_cert, found.cert_file, found.key_file)
    token = found.api_key.get("BearerToken", "").strip()
    return Access(
        server=found.host.rstrip("/"),
        headers=(("Authorization", token), *impersonation) if token else impersonation,
        tls=_tls_context(*files, found.verify_ssl, tuple(read_file(file) for file in files if file)),
        server_name=found.tls_server_name,
        proxy=proxy_for(found.host, found.proxy),
    )


@lru_cache(maxsize=1)
def _tls_context(
    authority: str | None, certificate: str | None, key: str | None, verify: bool, contents: object
) -> ssl.SSLContext:
    """Cached until the files' `contents` change, because connections are pooled per context."""
    context = client_context(authority, certificate, key)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _describe(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:  # Its own text may quote a token.
        return f"line {error.problem_mark.line + 1} is not valid YAML"
    if isinstance(error, TypeError | AttributeError | KeyError | AssertionError):
        return "not a valid kubeconfig"
    return str(error)
