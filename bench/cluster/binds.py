"""Releasing a backlog all at once, and timing its binds."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self
from urllib.parse import urlencode

import urllib3

from bench.cluster.site import NAMESPACES, ROLE, Site
from tests.harness import Process

# The first field of a protobuf WatchEvent is its type.
_ADDED = b"\x0a\x05ADDED"


@contextmanager
def paused(process: Process) -> Iterator[None]:
    """The scheduler's watch holds what it misses, so it finds the whole backlog when it goes on."""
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
        self._site = site
        self._role = role
        self._reader = threading.Thread(target=self._read, daemon=True)

    def __enter__(self) -> Self:
        server = self._site.plane.api_server
        selectors = {"labelSelector": f"{ROLE}={self._role}", "fieldSelector": "spec.nodeName!="}
        path = f"{self._site.api.path('Pod', namespace=NAMESPACES[0])}?{urlencode(selectors)}"
        version = self._site.api.request("GET", path)["metadata"]["resourceVersion"]
        self._response = server.http.request(
            "GET",
            f"{server.url}{path}&watch=1&resourceVersion={version}",
            headers={**server.http.headers, "Accept": "application/vnd.kubernetes.protobuf;stream=watch"},
            preload_content=False,
            timeout=None,
        )
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._reader.is_alive():
            self._response.shutdown()
        self._reader.join()
        self._response.close()

    def wait(self, count: int, seconds: float) -> None:
        """Until this many pods are bound, or the time is up."""
        deadline = time.monotonic() + seconds
        while len(self.times) < count and time.monotonic() < deadline:
            if not self._reader.is_alive():
                raise RuntimeError("the watch that counts binds ended early")
            time.sleep(0.01)

    def _read(self) -> None:
        try:
            while length := self._response.read(4):
                if self._response.read(int.from_bytes(length)).startswith(_ADDED):
                    self.times.append(time.monotonic())
        except urllib3.exceptions.HTTPError:
            return  # Shut down by us; otherwise `wait` reports it.
