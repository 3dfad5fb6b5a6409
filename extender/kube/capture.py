"""Reads a whole cluster once, and writes nothing to it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Raw

from extender.kube.client import JSON, Client
from extender.kube.credentials import Credentials
from extender.kube.discovery import Discovery, server_version
from extender.kube.live import LiveCluster
from extender.kube.paths import group_root, segment
from extender.kube.pod_groups import served_group_kinds
from extender.kube.reflector import PAGE_SECONDS, PAGE_SIZE, Page
from extender.manifests.snapshot import UNREADABLE, Snapshot
from extender.manifests.stored import OWNER, STORED_KINDS, is_owner, stored_kind
from extender.model.api_server import ApiError
from extender.model.gangs import is_gang_member
from extender.model.kinds import CONTROLLER_KINDS, OPTIONAL_KINDS, POD, REQUIRED_KINDS
from extender.model.meta import OwnerReference, Part
from extender.model.server_info import API_VERSION, ServerInfo

log = logging.getLogger(__name__)

Progress = Callable[[str, int], None]
"""Is told a kind, and how many of it have been read so far."""
Receiver = Callable[[str, str, Raw], None]
"""Is given each object's apiVersion, kind and JSON. It raises one of UNREADABLE to skip the object."""

_METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_OWNER_READS = 16


class _Links(Part, frozen=True):
    name: str = ""
    namespace: str = ""
    owner_references: tuple[OwnerReference, ...] = ()


class _Linked(Part, frozen=True):
    metadata: _Links = _Links()
    status: Raw = Raw(b"{}")


class _Phase(Part, frozen=True):
    phase: str = ""


_decode_links = msgspec.json.Decoder(_Linked).decode
_Wanted = dict[tuple[str, str], OwnerReference]
"""By the namespace of what it owns, and its name."""


async def read_cluster(
    kubeconfig: Path | None, context: str | None, progress: Progress | None = None
) -> Snapshot:
    snapshot = Snapshot()
    await list_cluster(kubeconfig, context, snapshot.add_object, progress)
    return snapshot


async def list_cluster(
    kubeconfig: Path | None, context: str | None, receive: Receiver, progress: Progress | None = None
) -> None:
    """Raises BadInput for the credentials, and ApiError for the cluster."""
    async with Client(await Credentials.find(kubeconfig, context)) as client:
        await _Reader(client, receive, progress or (lambda kind, count: None)).read()


class _Reader:
    def __init__(self, client: Client, receive: Receiver, progress: Progress) -> None:
        self._client = client
        self._receive = receive
        self._progress = progress
        self._discovery = Discovery(client)
        self._seen: set[tuple[str, OwnerReference]] = set()
        self._unread: dict[tuple[str, str], _Wanted] = defaultdict(dict)
        self._listed = set(OPTIONAL_KINDS)

    async def read(self) -> None:
        for (_, kind), stored in STORED_KINDS.items():
            if stored.path and kind not in CONTROLLER_KINDS:
                await self._read_kind(kind, stored.path)
        for served in await served_group_kinds(self._client):
            await self._read_kind(served.name.partition(".")[0], served.path)
        while self._unread:
            api_version, kind = next(iter(self._unread))
            try:
                await self._read_owners(api_version, kind, self._unread.pop((api_version, kind)))
            except ApiError as error:
                self._listed.discard(kind)
                # An answer does not depend on the opt-out, so one broken API must not stop the question.
                log.warning(
                    "cannot read owners of kind %r, which count as not annotated: %r", kind, str(error)
                )
        info = ServerInfo(version=await server_version(self._client), listed=tuple(sorted(self._listed)))
        self._receive(API_VERSION, "ServerInfo", Raw(msgspec.json.encode(info)))

    async def _read_kind(self, kind: str, path: str) -> None:
        api_version = "/".join(path.split("/")[2:-1])
        try:
            await self._list(api_version, kind, path, _counts if kind == POD.name else lambda data: True)
        except ApiError as error:
            if error.status == 404 and kind in OPTIONAL_KINDS:
                return
            if error.status != 403 or kind in REQUIRED_KINDS:
                raise
            self._listed.discard(kind)
            log.warning("going on without %s objects, which this user may not list", kind)

    async def _read_owners(self, api_version: str, kind: str, wanted: _Wanted) -> None:
        if (location := await self._discovery.locate(api_version, kind)) is None:
            return
        served, resource = location
        names = {(namespace if resource.namespaced else "", name) for namespace, name in wanted}

        def is_wanted(data: Raw) -> bool:
            links = _decode_links(data).metadata
            return (links.namespace, links.name) in names

        try:
            await self._list(served, kind, f"{group_root(served)}/{segment(resource.name)}", is_wanted)
        except ApiError as error:
            if error.status not in (403, 405):
                raise
            self._listed.discard(kind)
            await self._get_owners(served, kind, wanted)

    async def _get_owners(self, api_version: str, kind: str, wanted: _Wanted) -> None:
        """The role that `serve` runs under may get owners, but not list them."""
        cluster, queue = LiveCluster(self._client), list(wanted.items())
        for start in range(0, len(queue), _OWNER_READS):
            reads = [cluster.read_owner(key[0], owner) for key, owner in queue[start : start + _OWNER_READS]]
            for found in await asyncio.gather(*reads, return_exceptions=True):
                if isinstance(found, BaseException):
                    raise found
                if found:
                    self._take(api_version, kind, Raw(msgspec.json.encode({"metadata": found})))
            self._progress(kind, start + len(reads))

    async def _list(self, api_version: str, kind: str, path: str, keep: Callable[[Raw], bool]) -> None:
        query, count = {"limit": str(PAGE_SIZE)}, 0
        accept = _METADATA_ONLY if stored_kind(api_version, kind) is OWNER else JSON
        while True:
            page = await self._client.get(path, Page, query, accept, seconds=PAGE_SECONDS)
            for data in page.items or ():
                try:
                    if keep(data):
                        self._take(api_version, kind, data)
                except UNREADABLE as error:  # As `serve` does.
                    log.warning("skipping the %s %r: %r", kind, _decode_links(data).metadata.name, str(error))
            count += len(page.items or ())
            self._progress(kind, count)
            if not page.metadata.next_page:
                return
            query["continue"] = page.metadata.next_page

    def _take(self, api_version: str, kind: str, data: Raw) -> None:
        self._receive(api_version, kind, data)
        if kind != POD.name and not is_owner(api_version, kind):
            return
        owned = _decode_links(data).metadata
        for owner in owned.owner_references:
            if owner.controller and (owned.namespace, owner) not in self._seen:
                self._seen.add((owned.namespace, owner))
                if is_owner(owner.api_version, owner.kind):
                    self._unread[owner.api_version, owner.kind][owned.namespace, owner.name] = owner


def _counts(pod: Raw) -> bool:
    """A finished pod holds no room, but one that succeeded counts towards its gang's minimum."""
    phase = msgspec.json.decode(_decode_links(pod).status, type=_Phase).phase
    return is_gang_member(POD.decode(pod)) if phase == "Succeeded" else phase != "Failed"
