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
from kubernetes_asyncio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from extender.model.errors import BadInput
from extender.model.tls import client_context

log = logging.getLogger(__name__)

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REFRESH_SECONDS = 60.0
PLUGIN_TIMEOUT_SECONDS = 60.0
# A server that rejects everything must not make us run an exec plugin for every request.
MIN_RENEWAL_GAP_SECONDS = 1.0

Loader = Callable[[Configuration, bool], Awaitable[None]]
"""Fills in the configuration. The flag asks it to forget any token that it has cached."""


@dataclass(frozen=True)
class Access:
    server: str
    authorization: str = ""
    tls: ssl.SSLContext | bool = True
    server_name: str | None = None
    proxy: str | None = None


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
            source, loader = "the pod's service account", _load_in_cluster
        else:
            source = _kubeconfig_paths(kubeconfig)
            loader = _Kubeconfig(source, context).load
        with _blaming(source):
            return cls(loader, await _read(loader, renew=False))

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
    if kubeconfig is None and not context and not _any_exists(_ambient_paths()):
        return "default"
    source = _kubeconfig_paths(kubeconfig)
    with _blaming(source):
        merged = KubeConfigMerger(source)
        name = _choose_context(merged, context)
        return str(_contexts(merged)[name].get("namespace") or "default") if name else "default"


class _Kubeconfig:
    def __init__(self, paths: str, context: str | None) -> None:
        self._paths = paths
        self._loader: KubeConfigLoader | None = None
        # Pinned, or `kubectl config use-context` would move a running process to another cluster.
        self._context = context

    async def load(self, into: Configuration, renew: bool) -> None:
        if self._loader is None or renew:
            merged = KubeConfigMerger(self._paths)
            self._context = _choose_context(merged, self._context)
            self._loader = KubeConfigLoader(merged.config, self._context, config_base_path=None)
        await self._loader.load_and_set(into)


def _choose_context(merged: KubeConfigMerger, wanted: str | None) -> str | None:
    # The library lets the last file choose the context, where kubectl takes the first.
    named = (file.get("current-context") for file in merged.config_files.values())
    name = wanted or next(filter(None, named), None)
    if name and name not in (known := _contexts(merged)):
        raise ValueError(f"no context is named {name!r}; there are: {', '.join(sorted(known)) or 'none'}")
    return name


def _contexts(merged: KubeConfigMerger) -> dict[str, dict[str, str]]:
    files = reversed(merged.config_files.values())
    return {each["name"]: each.get("context") or {} for file in files for each in file.get("contexts") or ()}


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The library reports a malformed file with whatever it trips over.
        raise BadInput(f"cannot load credentials from {source}: {_describe(error)}") from None


def _uses_service_account(kubeconfig: Path | None, context: str | None) -> bool:
    in_a_pod = bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and (SERVICE_ACCOUNT / "token").exists()
    return in_a_pod and kubeconfig is None and not context


async def _load_in_cluster(into: Configuration, renew: bool) -> None:
    token, authority = str(SERVICE_ACCOUNT / "token"), str(SERVICE_ACCOUNT / "ca.crt")
    InClusterConfigLoader(token, authority, try_refresh_token=False).load_and_set(into)


def _kubeconfig_paths(given: Path | None) -> str:
    if given is not None:
        if not given.exists():
            raise BadInput(f"{given}: no such file")
        return str(given)
    if not _any_exists(paths := _ambient_paths()):
        raise BadInput(f"no service account and no kubeconfig at {paths}: give --kubeconfig or --snapshot")
    return paths


def _ambient_paths() -> str:
    return os.environ.get("KUBECONFIG") or "~/.kube/config"


def _any_exists(paths: str) -> bool:
    return any(path and Path(path).expanduser().exists() for path in paths.split(os.pathsep))


async def _read(loader: Loader, renew: bool) -> Access:
    found = Configuration(host="")
    async with asyncio.timeout(PLUGIN_TIMEOUT_SECONDS):
        await loader(found, renew)
    if not found.host or not found.host.startswith(("http://", "https://")):
        raise ValueError(f"the server must be an http:// or https:// URL, not {found.host!r}")
    files = (found.ssl_ca_cert, found.cert_file, found.key_file)
    contents = tuple(Path(file).read_bytes() for file in files if file)  # noqa: ASYNC240 (small and local)
    return Access(
        server=found.host,
        authorization=found.api_key.get("BearerToken", "").strip(),
        tls=_tls_context(*files, found.verify_ssl, contents),
        server_name=found.tls_server_name,
        proxy=found.proxy,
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
    if isinstance(error, TimeoutError):
        return f"the exec plugin gave no answer in {PLUGIN_TIMEOUT_SECONDS:.0f} s"
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:  # Its own text may quote a token.
        return f"line {error.problem_mark.line + 1} is not valid YAML"
    if isinstance(error, TypeError | AttributeError | KeyError | AssertionError):
        return "not a valid kubeconfig"
    return str(error)
