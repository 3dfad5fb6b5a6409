"""An extender that notes which nodes it is offered and refuses them all, so that no probe is ever bound."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REFUSAL = "passed every filter"


class RefusingExtender(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.offered_by_uid: dict[str, list[str]] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # Headers and body in one packet, or each call waits for a delayed ACK.

    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.offered_by_uid[call["Pod"]["metadata"]["uid"]] = call["NodeNames"]
        failed = dict.fromkeys(call["NodeNames"], REFUSAL)
        body = json.dumps({"NodeNames": [], "FailedAndUnresolvableNodes": failed}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
