"""Stands in for an API server that is never the bottleneck: it plays back lists and a burst of events."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from urllib.parse import parse_qs, urlsplit

from bench.parts import objects
from bench.parts.objects import Size
from extender.model.kinds import NODE, POD

PAGE_SIZE = 500
EXPIRED = b'{"type":"ERROR","object":{"code":410,"message":"too old"}}\n'


class Replay(ThreadingHTTPServer):
    def __init__(self, size: Size) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages = {
            NODE.path: _pages(list(objects.nodes(size))),
            POD.path: _pages(list(objects.running_pods(size))),
        }
        self.pod_events = SimpleQueue[bytes]()
        self.closing = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    server: Replay

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = parse_qs(url.query)
        self.send_response(200)
        self.end_headers()
        with suppress(ConnectionError):
            if "watch" not in query:
                self.wfile.write(
                    self.server.pages.get(url.path, _pages([]))[int(query.get("continue", "0")[0])]
                )
            elif url.path == POD.path:
                while self.wfile.write(events := self.server.pod_events.get()) and events != EXPIRED:
                    pass
            else:
                self.server.closing.wait()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def replaying(size: Size) -> Iterator[Replay]:
    with Replay(size) as server:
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
