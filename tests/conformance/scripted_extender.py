"""An extender that notes which nodes it is offered, and does what the pod's annotation says.

Without the annotation it refuses every node, so that the probe is never bound.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.reference.matching import dig

REFUSAL = "passed every filter"
# The nodes to pass, separated by commas. The pod lands on the first.
CANDIDATES = "conformance.example.com/candidates"


class ScriptedExtender(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.offered_by_uid: dict[str, list[str]] = {}
        self.config = {
            "urlPrefix": f"http://127.0.0.1:{self.server_port}",
            "filterVerb": "filter",
            "prioritizeVerb": "prioritize",
            "weight": 1000,  # More than all the plugins together.
            "nodeCacheCapable": True,
            "httpTimeout": "30s",
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, verb: str, pod: dict, offered: list[str]) -> object:
        candidates = dig(pod, "metadata", "annotations", CANDIDATES)
        if candidates is None:
            self.offered_by_uid[pod["metadata"]["uid"]] = offered
            return {"NodeNames": [], "FailedAndUnresolvableNodes": dict.fromkeys(offered, REFUSAL)}
        names = candidates.split(",")
        return {"NodeNames": names} if verb == "filter" else [{"Host": names[0], "Score": 10}]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # Headers and body in one packet, or each call waits for a delayed ACK.

    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(self.server.answer(self.path.strip("/"), call["Pod"], call["NodeNames"])).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
