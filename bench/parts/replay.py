"""Stands in for an API server: it plays back lists and a burst of events, and takes binds."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from urllib.parse import parse_qs, urlsplit

from bench.parts import objects
from bench.parts.objects import Size
from extender.model.kinds import NODE, POD

PAGE_SIZE = 500
EXPIRED = b'{"type":"ERROR","object":{"code":410,"message":"too old"}}\n'


class Replay(ThreadingHTTPServer):
    # Above the binds that eqclass has in flight.
    request_queue_size = 128

    def __init__(self, size: Size, pending: dict[str, bytes]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages = {
            NODE.path: _pages(list(objects.nodes(size))),
            POD.path: _pages([*objects.running_pods(size), *pending.values()]),
        }
        self.pending = pending
        self.pod_events = SimpleQueue[bytes]()
        self.closing = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    server: Replay
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = parse_qs(url.query)
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        with suppress(ConnectionError):
            if "watch" in query:
                self._watch(url.path, float(query["timeoutSeconds"][0]))
            else:
                # Without a limit it is no list, but a question for the latest version.
                pages = self.server.pages.get(url.path if "limit" in query else "", _pages([]))
                self.wfile.write(pages[int(query.get("continue", "0")[0])])

    def _watch(self, path: str, seconds: float) -> None:
        """It ends on time, or eqclass would take itself to be out of touch."""
        if path != POD.path:
            self.server.closing.wait(seconds)
            return
        deadline, events = time.monotonic() + seconds, b""
        with suppress(Empty):
            while events != EXPIRED and (left := deadline - time.monotonic()) > 0:
                self.wfile.write(events := self.server.pod_events.get(timeout=left))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("/binding"):
            binding = json.loads(body)
            pod = objects.bound(
                self.server.pending.pop(binding["metadata"]["name"]), binding["target"]["name"]
            )
            self.server.pod_events.put(b'{"type":"MODIFIED","object":%s}\n' % pod)
        self.wfile.write(b"HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\n{}")

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def replaying(size: Size, pending: dict[str, bytes]) -> Iterator[Replay]:
    """`pending` is by name, and loses each pod that is bound."""
    with Replay(size, pending) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.pod_events.put(EXPIRED)
            server.shutdown()


def _pages(items: list[bytes]) -> list[bytes]:
    starts = range(0, max(1, len(items)), PAGE_SIZE)
    return [
        b'{"metadata":{"resourceVersion":"1","continue":"%s"},"items":[%s]}'
        % (b"%d" % number if number < len(starts) else b"", b",".join(items[start : start + PAGE_SIZE]))
        for number, start in enumerate(starts, 1)
    ]
