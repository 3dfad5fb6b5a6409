"""An ordinary extender, plus one call to Invalidate."""

import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from extender.client import Client

NAME = "inventory"
PRODUCT = "example.com/product"


class Inventory:
    """Which products are installed on which nodes. It serves the filter verb while it is entered."""

    def __init__(self) -> None:
        self.installed: set[tuple[str, str]] = set()
        self.asked = Counter[tuple[str | None, str]]()
        """How often each product and node was asked about."""

    def __enter__(self) -> Self:
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    @property
    def delegate(self) -> dict[str, Any]:
        """Its entry under `delegates` in eqclass's config file."""
        url = f"http://127.0.0.1:{self._server.server_port}/filter"
        # The ttl only bounds the harm of an invalidation that gets lost.
        return {"name": NAME, "url": url, "nodeCacheCapable": True, "pod": {"labels": [PRODUCT]}, "ttl": "1h"}

    def install(self, product: str, node: str, eqclass: Client) -> None:
        # In this order, or eqclass could ask in between and cache the old answer again.
        self.installed.add((product, node))
        eqclass.invalidate(predicates=[NAME], nodes=[node])

    def filter(self, arguments: dict[str, Any]) -> dict[str, Any]:
        product = arguments["Pod"]["metadata"].get("labels", {}).get(PRODUCT)
        nodes = arguments["NodeNames"]
        self.asked.update((product, node) for node in nodes)
        lacking = {node for node in nodes if product and (product, node) not in self.installed}
        return {
            "NodeNames": [node for node in nodes if node not in lacking],
            "FailedAndUnresolvableNodes": dict.fromkeys(lacking, f"node(s) didn't have {product} installed"),
        }


def _handler(inventory: Inventory) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(inventory.filter(arguments)).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    return Handler
