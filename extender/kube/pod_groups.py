"""Follows the kinds that give gangs their size. Any of them may be absent, forbidden or installed later."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from extender.kube.client import Client
from extender.kube.paths import group_root, segment
from extender.kube.reflector import Reflector
from extender.kube.sink import Sink
from extender.model.api_server import ApiError
from extender.model.kinds import GROUP_KINDS, Kind
from extender.model.meta import Part
from extender.model.pod_group import PodGroup

log = logging.getLogger(__name__)

LOOK_AGAIN_SECONDS = 3.0
FORBIDDEN_SECONDS = 60.0
# Past this, only the gangs wait for a kind that cannot be listed.
FIRST_LIST_SECONDS = 10.0


class _Version(Part, frozen=True):
    group_version: str


class _Group(Part, frozen=True):
    name: str
    versions: tuple[_Version, ...] = ()


class _Groups(Part, frozen=True):
    groups: tuple[_Group, ...] = ()


class _Resource(Part, frozen=True):
    name: str
    kind: str


class _Resources(Part, frozen=True):
    resources: tuple[_Resource, ...] | None = None


async def served_group_kinds(client: Client) -> list[Kind[PodGroup]]:
    """Those that the cluster has now, each with its path. Raises ApiError."""
    found: dict[str, Kind[PodGroup]] = {}
    wanted = {name.partition(".")[2] for name in GROUP_KINDS}
    for group in (await client.get("/apis", _Groups)).groups:
        for version in group.versions if group.name in wanted else ():
            root = group_root(version.group_version)
            with suppress(ApiError):  # A definition that is just coming or going.
                for resource in (await client.get(root, _Resources)).resources or ():
                    kind = GROUP_KINDS.get(f"{resource.kind}.{group.name}")
                    if kind is not None and "/" not in resource.name:
                        found.setdefault(kind.name, replace(kind, path=f"{root}/{segment(resource.name)}"))
    return list(found.values())


class PodGroupFollower:
    def __init__(self, client: Client, sink: Sink, on_listed: Callable[[bool], None]) -> None:
        self._client = client
        self._sink = sink
        self._on_listed = on_listed
        self._followed: set[str] = set()
        self._forbidden: set[str] = set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            first_lists = await self._follow_new(tasks)
            if absent := sorted(GROUP_KINDS.keys() - self._followed):
                log.info("not served, so pods that name one wait until it is: %s", ", ".join(absent))
            with suppress(TimeoutError):
                async with asyncio.timeout(FIRST_LIST_SECONDS):
                    for listed in first_lists:
                        await listed.wait()
            self._on_listed(True)
            while True:
                await asyncio.sleep(LOOK_AGAIN_SECONDS)
                await self._follow_new(tasks)

    async def _follow_new(self, tasks: asyncio.TaskGroup) -> list[asyncio.Event]:
        try:
            served = await served_group_kinds(self._client)
        except ApiError as error:
            log.debug("cannot discover the kinds of pod group: %s", error)
            return []
        first_lists = []
        for kind in served:
            if kind.name not in self._followed:
                self._followed.add(kind.name)
                first_lists.append(asyncio.Event())
                tasks.create_task(self._follow(kind, first_lists[-1]))
        return first_lists

    async def _follow(self, kind: Kind[PodGroup], listed: asyncio.Event) -> None:
        try:
            await Reflector(self._client, kind, self._sink, lambda _: listed.set()).run(until=(403, 404))
        except ApiError as error:
            listed.set()
            self._sink.retain(kind, set())
            if error.status == 403:
                if kind.name not in self._forbidden:
                    log.warning("may not read %s, so pods that name one wait: %s", kind.name, error)
                self._forbidden.add(kind.name)
                await asyncio.sleep(FORBIDDEN_SECONDS)
        self._followed.remove(kind.name)
