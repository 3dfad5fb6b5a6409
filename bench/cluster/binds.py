"""Releasing a backlog all at once, and timing its binds."""

import os
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Self
from urllib.parse import urlencode

from bench.cluster.site import NAMESPACES, ROLE, Site
from devkit import ApiError, Process

# The first field of a protobuf WatchEvent is its type.
_ADDED, _ERROR = b"\x0a\x05ADDED", b"\x0a\x05ERROR"


@contextmanager
def paused(process: Process) -> Iterator[None]:
    """The scheduler's watch resumes where it stopped, so it finds the whole backlog when it goes on."""
    os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process.pid, signal.SIGCONT)


class Binds:
    """Notes when each pod of a role gets a node.

    The watch is in protobuf because the API server encodes each event that way for the scheduler anyway.
    """

    def __init__(self, site: Site, role: str) -> None:
        self.times: list[float] = []
        self._server = site.plane.api_server
        self._pool = ThreadPoolExecutor(1)
        selectors = {"labelSelector": f"{ROLE}={role}", "fieldSelector": "spec.nodeName!="}
        path = f"{site.api.path('Pod', namespace=NAMESPACES[0])}?{urlencode(selectors)}"
        version = site.api.request("GET", path)["metadata"]["resourceVersion"]
        self._url = f"{self._server.url}{path}&watch=1&resourceVersion={version}"

    def __enter__(self) -> Self:
        self._watch()
        return self

    def __exit__(self, *_: object) -> None:
        # The reader may have just given its connection back.
        with suppress(RuntimeError, ValueError, OSError):
            self._response.shutdown()
        self._pool.shutdown()
        self._response.close()

    def wait(self, count: int, seconds: float) -> None:
        """Until this many pods are bound, or the time is up."""
        deadline = time.monotonic() + seconds
        while len(self.times) < count and time.monotonic() < deadline:
            if self._reading.done():
                # The API server drops a watch that falls behind for a moment.
                self._reading.result()
                self._watch()
            time.sleep(0.01)

    def _watch(self) -> None:
        headers = {**self._server.http.headers, "Accept": "application/vnd.kubernetes.protobuf;stream=watch"}
        self._response = self._server.http.request(
            "GET", self._url, headers=headers, preload_content=False, timeout=None
        )
        if self._response.status != 200:
            raise ApiError(self._response.status, "the watch that counts binds was refused")
        self._reading = self._pool.submit(self._read)

    def _read(self) -> None:
        # Every watch starts from the same version, so a second one first repeats what was counted.
        seen = 0
        while length := self._response.read(4):
            event = self._response.read(int.from_bytes(length))
            if event.startswith(_ERROR):
                raise RuntimeError(f"the watch that counts binds failed: {event!r}")
            seen += event.startswith(_ADDED)
            if seen > len(self.times):
                self.times.append(time.monotonic())
