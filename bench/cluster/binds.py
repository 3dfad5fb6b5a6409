"""Timing binds from a watch."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self
from urllib.parse import urlencode

from bench.cluster.site import NAMESPACES, PROTOBUF, ROLE, Site
from devkit import ApiError

# The first field of a protobuf WatchEvent is its type. The first of the object's own is its name.
_ADDED, _MODIFIED, _ERROR = b"\x0a\x05ADDED", b"\x0a\x08MODIFIED", b"\x0a\x05ERROR"
_NAME = re.compile(rb"\x0a[\x08-\x2c]([a-z][a-z0-9-]*-\d{6})\x12")


class Binds:
    """Notes when each pod of a role gets a node. With `or_refusals`, when it is first tried.

    The watch is in protobuf because the API server encodes each event that way for the scheduler anyway.
    """

    def __init__(self, site: Site, role: str, or_refusals: bool = False) -> None:
        self.times: dict[str, float] = {}
        """By pod name, in the order seen."""
        self._server = site.plane.api_server
        self._pool = ThreadPoolExecutor(1)
        self._progress = threading.Event()
        self._wanted = 0
        self._type = _MODIFIED if or_refusals else _ADDED
        selectors = {
            "labelSelector": f"{ROLE}={role}",
            "fieldSelector": "" if or_refusals else "spec.nodeName!=",
        }
        pods = site.api.path("Pod", namespace=NAMESPACES[0])
        version = site.api.request("GET", f"{pods}?fieldSelector=metadata.name=-")["metadata"][
            "resourceVersion"
        ]
        self._url = f"{self._server.url}{pods}?{urlencode(selectors)}&watch=1&resourceVersion={version}"

    def __enter__(self) -> Self:
        self._watch()
        return self

    def __exit__(self, *_: object) -> None:
        # The reader may have just given its connection back.
        with suppress(RuntimeError, ValueError, OSError):
            self._response.shutdown()
        self._pool.shutdown()
        self._response.close()

    def wait(self, count: int, seconds: float) -> bool:
        """Until this many pods are bound, or the time is up. Returns whether they are."""
        deadline, self._wanted = time.monotonic() + seconds, count
        self._progress.clear()
        while len(self.times) < count and time.monotonic() < deadline:
            if self._reading.done():
                # The API server drops a watch that falls behind for a moment.
                self._reading.result()
                self._watch()
            self._progress.wait(0.02)
        return len(self.times) >= count

    def _watch(self) -> None:
        headers = {**self._server.http.headers, "Accept": f"{PROTOBUF};stream=watch"}
        self._response = self._server.http.request(
            "GET", self._url, headers=headers, preload_content=False, timeout=None
        )
        if self._response.status != 200:
            raise ApiError(self._response.status, "the watch that counts binds was refused")
        self._reading = self._pool.submit(self._read)

    def _read(self) -> None:
        while length := self._response.read(4):
            event = self._response.read(int.from_bytes(length))
            if event.startswith(_ERROR):
                raise RuntimeError(f"the watch that counts binds failed: {event!r}")
            if event.startswith(self._type):
                # Every watch starts from the same version, so a second one first repeats what was seen.
                self.times.setdefault(_NAME.search(event)[1].decode(), time.monotonic())
                if len(self.times) == self._wanted:
                    self._progress.set()
