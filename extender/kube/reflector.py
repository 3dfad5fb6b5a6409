"""Keeps one kind of object in step with the API server: list, then watch, and list again if need be.

It also knows up to what time it has every change. A watch that ends on time does not show that, since the
server drops what it had not yet sent. Two things do:

- A watch ran its full length with no change, so nothing was waiting to be sent.
- The watch has reached a version that a separate read found to be the server's latest at that time.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import aclosing, suppress

import msgspec

from extender.kube.backoff import Backoff
from extender.kube.client import Client
from extender.kube.paths import segment
from extender.kube.sink import Sink
from extender.model.api_server import ApiError
from extender.model.errors import BadInput
from extender.model.kinds import POD, Kind, KubeObject
from extender.model.meta import Part, is_older

log = logging.getLogger(__name__)

UNFINISHED_PODS = "status.phase!=Succeeded,status.phase!=Failed"
PAGE_SIZE = 500
# The server cuts a list at 60 s.
PAGE_SECONDS = 70.0
# A page that takes longer is asked for once more, in case it is the connection that is dead.
PROMPT_PAGE_SECONDS = 10.0
# A quiet watch looks like a dead one until the server ends it. Resuming costs one request and no list.
WATCH_SECONDS = 5
LATE_END_SECONDS = 3.0
# The server keeps about this much history. Beyond it, a list may mend what resuming has not.
HISTORY_SECONDS = 75.0
# Before jitter, which may double it. The scheduler's own back-off of up to 10 s comes on top.
LONGEST_PAUSE_SECONDS = 2.0
SHORT_WATCH_SECONDS = 1.0
# How often the server's latest version is read, for a kind that is changing.
CHECKPOINT_SECONDS = 2.0
_MAX_CHECKPOINTS = 64
# With one name in one namespace, the server looks up a single key. No object is expected to have this one.
_CHECKPOINT_QUERY = {"fieldSelector": "metadata.name=eqclass-checkpoint"}
# The server's clock may run a little faster than ours.
_FULL_LENGTH = 0.9
# A few milliseconds of work, which is as long as a verb should wait for the event loop.
OBJECTS_PER_TURN = 50


class _Identity(Part, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class _Identified(Part, frozen=True):
    metadata: _Identity = _Identity()


class _ListMeta(Part, frozen=True):
    resource_version: str
    next_page: str = msgspec.field(default="", name="continue")


class Page(Part, frozen=True):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class _Event(Part, frozen=True):
    type: str
    object: msgspec.Raw


class _Status(Part, frozen=True):
    code: int = 0
    message: str = ""


_decode_event = msgspec.json.Decoder(_Event).decode


class _CannotResume(ApiError):
    """The watch itself said so, or made no sense."""


class Reflector:
    def __init__(
        self, client: Client, kind: Kind[KubeObject], sink: Sink, on_listed: Callable[[bool], None]
    ) -> None:
        self._client = client
        self._kind = kind
        self._sink = sink
        self._on_listed = on_listed
        self._query = {"fieldSelector": UNFINISHED_PODS} if kind is POD else {}
        self._retries = Backoff(most=LONGEST_PAUSE_SECONDS)
        self._relists = Backoff()
        self._last_failure: tuple[str, int, float] | None = None
        self._listed_at = self.current_at = time.monotonic()
        """When the sink was last known to have every change."""
        self._version = ""
        """Where to resume the watch. Empty while a list is needed."""
        self._changes = 0
        self._last_changed: msgspec.Raw | None = None
        """None once a watch has been quiet."""
        self._checkpoints: deque[tuple[str, float]] = deque(maxlen=_MAX_CHECKPOINTS)
        """Versions that the watch has yet to reach, each with the time at which it was asked for."""

    async def run(self, until: tuple[int, ...] = ()) -> None:
        """Raises an ApiError whose status is in `until`, and retries after any other."""
        while True:
            started = time.monotonic()
            try:
                if not self._version:
                    self._version = await self._list()
                    # Every page shows the cluster as it was at the first.
                    self._listed_at, self.current_at = time.monotonic(), started
                    self._on_listed(True)
                await self._watch()
            except ApiError as error:
                if error.status in until:
                    raise
                await self._recover(error, started)

    async def take_checkpoints(self) -> None:
        """Runs beside `run`. Without it, `current_at` advances only while nothing changes."""
        while True:
            await asyncio.sleep(CHECKPOINT_SECONDS)
            if self._last_changed is None:
                continue
            path, asked_at = self._kind.path, time.monotonic()
            with suppress(ApiError):  # The watch reports an outage.
                if namespace := _identify(self._last_changed).namespace:
                    root, _, resource = path.rpartition("/")
                    path = f"{root}/namespaces/{segment(namespace)}/{resource}"
                page = await self._client.get(path, Page, _CHECKPOINT_QUERY)
                self._checkpoints.append((page.metadata.resource_version, asked_at))
                self._pass_checkpoints()

    def _pass_checkpoints(self) -> None:
        while self._checkpoints and self._version and not is_older(self._version, self._checkpoints[0][0]):
            self.current_at = max(self.current_at, self._checkpoints.popleft()[1])

    async def _recover(self, error: ApiError, started: float) -> None:
        now, action = time.monotonic(), "watch" if self._version else "list"
        stuck = error.status >= 500 and now - self.current_at > HISTORY_SECONDS
        if self._version and (_needs_list(error) or stuck):
            self._version = ""
            self._on_listed(False)
            # Verbs fail until the list is in, so don't wait, unless the last list was of no use either.
            if error.status == 410 and now - self._listed_at > SHORT_WATCH_SECONDS:
                log.info("the %s watch has expired, listing again", self._kind.name)
                return
            pause = (self._relists if _needs_list(error) else self._retries).next_pause()
        else:
            # An attempt that timed out has waited long enough.
            pause = max(0, started + self._retries.next_pause() - now)
        # One warning for each way of failing in an outage, since retries are frequent.
        failure = (action, error.status, self.current_at)
        level = logging.DEBUG if failure == self._last_failure else logging.WARNING
        self._last_failure = failure
        log.log(level, "cannot %s %s: %s; next try in %.1f s", action, self._kind.name, error, pause)
        await asyncio.sleep(pause)

    async def _list(self) -> str:
        """With no resourceVersion, so never older than what we have seen. Any failure starts it over."""
        uids: set[str] = set()
        self._sink.begin_list(self._kind)
        query = self._query | {"limit": str(PAGE_SIZE)}
        while True:
            page = await self._page(query)
            for count, item in enumerate(page.items or (), 1):
                uids.add(self._put(item)[0])
                if count % OBJECTS_PER_TURN == 0:
                    await asyncio.sleep(0)
            if not page.metadata.next_page:
                self._sink.retain(self._kind, uids)
                return page.metadata.resource_version
            query["continue"] = page.metadata.next_page

    async def _page(self, query: dict[str, str]) -> Page:
        try:
            return await self._client.get(self._kind.path, Page, query, seconds=PROMPT_PAGE_SECONDS)
        except ApiError as error:
            if error.status:
                raise
        return await self._client.get(self._kind.path, Page, query, seconds=PAGE_SECONDS)

    async def _watch(self) -> None:
        query = self._query | {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        started, count, changes = time.monotonic(), 0, self._changes
        lines = self._client.lines(self._kind.path, query, WATCH_SECONDS + LATE_END_SECONDS)
        async with aclosing(lines) as batches:
            async for batch in batches:
                for line in filter(None, batch):
                    self._version = self._apply(line) or self._version
                    count += 1
                    if count % OBJECTS_PER_TURN == 0:
                        await asyncio.sleep(0)
                self._pass_checkpoints()
        lasted = time.monotonic() - started
        if lasted >= _FULL_LENGTH * WATCH_SECONDS:
            self._retries.reset()
            if changes == self._changes:
                self.current_at = max(self.current_at, started + min(lasted, WATCH_SECONDS))
                self._last_changed = None
        elif not count and lasted < SHORT_WATCH_SECONDS:
            raise _CannotResume(500, "the watch ended at once, with no event")

    def _apply(self, line: bytes) -> str:
        """Returns the event's version."""
        try:
            event = _decode_event(line)
            if event.type == "ERROR":
                status = msgspec.json.decode(event.object, type=_Status)
                raise _CannotResume(status.code or 500, status.message)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            # Resuming would only fetch the same line again, and skipping it could lose a deletion.
            raise _CannotResume(500, f"unreadable event: {error}") from None
        if event.type not in ("ADDED", "MODIFIED", "DELETED"):
            return _identify(event.object).resource_version
        self._changes += 1
        self._last_changed = event.object
        return self._remove(event.object) if event.type == "DELETED" else self._put(event.object)[1]

    def _put(self, data: msgspec.Raw) -> tuple[str, str]:
        """Returns the UID and version even of an unreadable object, whose last good version then stays."""
        try:
            obj = self._kind.decode(data)
            self._sink.put(obj)
        except BadInput as error:
            who = _identify(data)
            log.error("skipping %s: %s", "/".join(filter(None, (who.namespace, who.name))), error)
            return who.uid, who.resource_version
        return obj.metadata.uid, obj.metadata.resource_version

    def _remove(self, data: msgspec.Raw) -> str:
        try:
            obj = self._kind.decode(data)
        except BadInput:
            # Whatever else the event carries, the object is gone.
            obj = self._kind.decode(msgspec.json.encode({"metadata": _identify(data), "spec": {}}))
        self._sink.remove(obj)
        return obj.metadata.resource_version


def _needs_list(error: ApiError) -> bool:
    """A server that is busy or away is not helped by a list of everything."""
    return error.status != 429 and (isinstance(error, _CannotResume) or error.definite)


def _identify(data: msgspec.Raw) -> _Identity:
    try:
        return msgspec.json.decode(data, type=_Identified).metadata
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _Identity()
