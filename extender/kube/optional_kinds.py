"""Follows the kinds that eqclass can do without, and tells the engine which of them it has in full."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from extender.kube.client import Client
from extender.kube.discovery import server_version
from extender.kube.reflector import Reflector
from extender.kube.sink import Sink
from extender.model.api_server import ApiError
from extender.model.kinds import OPTIONAL_KINDS, Kind, KubeObject
from extender.model.server_info import ServerInfo

log = logging.getLogger(__name__)

LOOK_AGAIN_SECONDS = 60.0
VERSION_RETRY_SECONDS = 2.0
# Past this, eqclass becomes ready without a kind that is still being listed.
FIRST_LIST_SECONDS = 10.0


class OptionalKindFollower:
    def __init__(self, client: Client, sink: Sink, on_listed: Callable[[bool], None]) -> None:
        self._client = client
        self._sink = sink
        self._on_listed = on_listed
        self._reflectors: dict[str, Reflector] = {}
        self._listed: set[str] = set()
        self._not_served: set[str] = set()
        self._tried = {name: asyncio.Event() for name in (*OPTIONAL_KINDS, "version")}
        self._version: tuple[int, int] | None = None
        self._told: ServerInfo | None = None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow_version())
            for kind in OPTIONAL_KINDS.values():
                tasks.create_task(self._follow(kind))
            with suppress(TimeoutError):
                async with asyncio.timeout(FIRST_LIST_SECONDS):
                    for tried in self._tried.values():
                        await tried.wait()
            self._on_listed(True)

    def report(self, oldest_seconds: float) -> None:
        """A kind whose watch has been out of touch for longer than that counts as unknown."""
        since = time.monotonic() - oldest_seconds
        current = {name for name in self._listed if self._reflectors[name].current_at >= since}
        info = ServerInfo(version=self._version, listed=tuple(sorted(current | self._not_served)))
        if info != self._told:
            self._told = info
            self._sink.put(info)

    async def _follow(self, kind: Kind[KubeObject]) -> None:
        said = set[int]()
        while True:
            reflector = Reflector(self._client, kind, self._sink, partial(self._note_listed, kind.name))
            self._reflectors[kind.name] = reflector
            async with asyncio.TaskGroup() as tasks:
                checkpoints = tasks.create_task(reflector.take_checkpoints())
                try:
                    await reflector.run(until=(403, 404))
                except ApiError as error:
                    self._note_listed(kind.name, False)
                    self._sink.retain(kind, set())
                    if error.status == 404:
                        self._not_served.add(kind.name)
                    if error.status not in said:
                        said.add(error.status)
                        _say_why(kind, error)
                checkpoints.cancel()
            await asyncio.sleep(LOOK_AGAIN_SECONDS)

    def _note_listed(self, name: str, listed: bool) -> None:
        (self._listed.add if listed else self._listed.discard)(name)
        self._not_served.discard(name)
        self._tried[name].set()

    async def _follow_version(self) -> None:
        """The server may be upgraded while we run."""
        while True:
            pause = VERSION_RETRY_SECONDS
            with suppress(ApiError):  # The watches report an outage.
                self._version, pause = await server_version(self._client), LOOK_AGAIN_SECONDS
            self._tried["version"].set()
            await asyncio.sleep(pause)


def _say_why(kind: Kind[KubeObject], error: ApiError) -> None:
    if error.status == 404:
        log.info("the API server has no %s objects at %s", kind.name, kind.path)
    else:
        log.warning(
            "going on without %s objects; `eqclass doctor` says what that costs: %s", kind.name, error
        )
