"""Reads a whole cluster once, and writes nothing."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import NamedTuple

import msgspec

from extender.kube.admission import POLICY_KINDS
from extender.kube.client import JSON, Client
from extender.kube.credentials import Credentials
from extender.kube.discovery import Discovery
from extender.kube.live import LiveCluster
from extender.kube.paths import group_root, segment
from extender.kube.reflector import PAGE_SECONDS, PAGE_SIZE, UNFINISHED_PODS
from extender.kube.snapshot import Snapshot
from extender.model.errors import BadInput
from extender.model.kinds import KINDS, POD
from extender.model.meta import OwnerReference, Part
from extender.scheduling.ports import ApiError

log = logging.getLogger(__name__)

Progress = Callable[[str, int], None]
"""Is told a kind, and how many of it have been read so far."""

_METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_OWNER_READS = 16


class Listed(NamedTuple):
    api_version: str
    kind: str
    data: msgspec.Raw


class _Links(Part, frozen=True):
    name: str = ""
    namespace: str = ""
    owner_references: tuple[OwnerReference, ...] = ()


class _Linked(Part, frozen=True):
    metadata: _Links


class _Continuation(Part, frozen=True):
    next_page: str = msgspec.field(default="", name="continue")


class _Page(Part, frozen=True):
    metadata: _Continuation
    items: list[msgspec.Raw] | None = None


_decode_links = msgspec.json.Decoder(_Linked).decode
_Wanted = dict[tuple[str, str], OwnerReference]
"""By the namespace of what it owns, and its name."""


async def read_cluster(
    kubeconfig: Path | None, context: str | None, progress: Progress | None = None
) -> Snapshot:
    """Raises BadInput for the credentials, and ApiError for the cluster."""
    snapshot = Snapshot()
    async for listed in list_cluster(kubeconfig, context, progress):
        try:
            links = _decode_links(listed.data).metadata
            group = listed.api_version.rpartition("/")[0]
            snapshot._add_object((group, listed.kind, links.namespace, links.name), listed.data)
        except BadInput as error:
            log.warning("skipping %r", str(error))  # As `serve` does.
    return snapshot


async def list_cluster(
    kubeconfig: Path | None, context: str | None, progress: Progress | None = None
) -> AsyncIterator[Listed]:
    async with Client(await Credentials.find(kubeconfig, context)) as client:
        async for listed in _Reader(client, progress or (lambda kind, count: None)).everything():
            yield listed


class _Reader:
    def __init__(self, client: Client, progress: Progress) -> None:
        self._client = client
        self._progress = progress
        self._discovery = Discovery(client)
        self._seen: set[tuple[str, OwnerReference]] = set()
        self._unread: dict[tuple[str, str], _Wanted] = defaultdict(dict)

    async def everything(self) -> AsyncIterator[Listed]:
        for kind in KINDS.values():
            query = {"fieldSelector": UNFINISHED_PODS} if kind is POD else {}
            async for data in self._list(kind.name, kind.path, query):
                if kind is POD:
                    self._follow(_decode_links(data).metadata)
                yield Listed(kind.path.split("/", 2)[2].rpartition("/")[0], kind.name, data)
        extras = {name: kind[:2] for name, kind in POLICY_KINDS.items()}
        for name, (api_version, plural) in {
            "PodDisruptionBudget": ("policy/v1", "poddisruptionbudgets"),
            **extras,
        }.items():
            try:
                async for data in self._list(name, f"{group_root(api_version)}/{plural}"):
                    yield Listed(api_version, name, data)
            except ApiError as error:
                _go_on_if_forbidden(error, name)
        while self._unread:
            api_version, name = next(iter(self._unread))
            async for data in self._owners(api_version, name, self._unread.pop((api_version, name))):
                self._follow(_decode_links(data).metadata)
                yield Listed(api_version, name, data)

    def _follow(self, owned: _Links) -> None:
        for owner in owned.owner_references:
            if owner.controller and (owned.namespace, owner) not in self._seen:
                self._seen.add((owned.namespace, owner))
                if not (owner.api_version == "v1" and owner.kind in KINDS):
                    self._unread[owner.api_version, owner.kind][owned.namespace, owner.name] = owner

    async def _owners(self, api_version: str, kind: str, wanted: _Wanted) -> AsyncIterator[msgspec.Raw]:
        try:
            if (location := await self._discovery.locate(api_version, kind)) is None:
                return
            served, resource = location
            names = {(namespace if resource.namespaced else "", name) for namespace, name in wanted}
            try:
                path = f"{group_root(served)}/{segment(resource.name)}"
                async for data in self._list(kind, path, accept=_METADATA_ONLY):
                    links = _decode_links(data).metadata
                    if (links.namespace, links.name) in names:
                        yield data
            except ApiError as error:
                if error.status not in (403, 405):
                    raise
                async for data in self._owners_one_by_one(wanted):
                    yield data
        except ApiError as error:
            # One broken aggregated API must not stop a question about the whole cluster.
            log.warning(
                "cannot read the owners of kind %r, so none counts as opted out: %r", kind, str(error)
            )

    async def _owners_one_by_one(self, wanted: _Wanted) -> AsyncIterator[msgspec.Raw]:
        """The role that `serve` runs under may get owners, but not list them."""
        cluster, queue = LiveCluster(self._client), list(wanted.items())
        for start in range(0, len(queue), _OWNER_READS):
            reads = [cluster.read_owner(key[0], owner) for key, owner in queue[start : start + _OWNER_READS]]
            for found in await asyncio.gather(*reads, return_exceptions=True):
                if isinstance(found, BaseException):
                    raise found
                if found:
                    yield msgspec.Raw(msgspec.json.encode({"metadata": found}))

    async def _list(
        self, kind: str, path: str, query: dict[str, str] | None = None, accept: str = JSON
    ) -> AsyncIterator[msgspec.Raw]:
        query, count = {**(query or {}), "limit": str(PAGE_SIZE)}, 0
        while True:
            page = await self._client.get(path, _Page, query, accept, seconds=PAGE_SECONDS)
            for item in page.items or ():
                yield item
            count += len(page.items or ())
            self._progress(kind, count)
            if not page.metadata.next_page:
                return
            query["continue"] = page.metadata.next_page


def _go_on_if_forbidden(error: ApiError, kind: str) -> None:
    if error.status != 403:
        raise error
    log.warning("going on without %s objects, which this user may not list", kind)
