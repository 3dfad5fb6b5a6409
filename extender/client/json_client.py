"""The commands' way to a running server: the JSON form of the admin API, on its `--admin` port."""

import json
import socket
import ssl
from collections.abc import Sequence
from contextlib import closing
from http.client import BadStatusLine, HTTPConnection, HTTPException
from typing import Any

from extender.client.files import ClientFiles
from extender.client.replicas import Replica, call_each, replicas_at
from extender.model.address import Address
from extender.model.errors import BadInput, Failure
from extender.model.tls import client_context

TIMEOUT_SECONDS = 30
_WRONG_PORT = "If that is its --grpc port, give its --admin port instead"

Answer = dict[str, Any]


class Unreachable(Failure):
    """No answer came."""


def call_admin(admin: str, path: str, body: object = None) -> Answer:
    """A POST if there is a body, otherwise a GET."""
    address, tls = _parse(admin)
    return _call(Replica(address, address.host), tls, path, body)


def call_every_admin(
    admins: Sequence[str], path: str, body: object
) -> tuple[dict[str, Answer], dict[str, Exception]]:
    """Calls every address that each name resolves to. Returns the answers and the failures, by address."""
    tls = {replica: tls for address, tls in map(_parse, admins) for replica in replicas_at(address)}
    return call_each(list(tls), lambda replica: _call(replica, tls[replica], path, body), Failure, BadInput)


def _parse(admin: str) -> tuple[Address, bool]:
    tls = admin.startswith("https://")
    return Address.parse(admin.removeprefix("https://" if tls else "http://").rstrip("/")), tls


def _call(replica: Replica, tls: bool, path: str, body: object) -> Answer:
    address, files = replica.address, ClientFiles()
    headers = {"Content-Type": "application/json", **files.headers()}
    context = client_context(files.ca_file, files.cert_file, files.key_file) if tls else None
    method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
    try:
        with closing(HTTPConnection(*address)) as connection:
            connection.sock = socket.create_connection(address, TIMEOUT_SECONDS)
            if context is not None:
                name = files.server_name or replica.name
                connection.sock = context.wrap_socket(connection.sock, server_hostname=name)
            connection.request(method, path, data, headers)
            response = connection.getresponse()
            status, content = response.status, response.read()
    except (OSError, HTTPException, UnicodeError) as error:
        cause = _cause(error, tls)
        raise Unreachable(f"cannot reach the admin port of `eqclass serve` at {address}: {cause}") from None
    try:
        answer = json.loads(content)
    except ValueError:
        answer = None
    if not isinstance(answer, dict) or (status != 200 and "message" not in answer):
        raise Failure(f"{address} is not the admin port of `eqclass serve` (HTTP {status})")
    if status == 401:
        raise Failure(f"{answer['message']} (set EQCLASS_TOKEN_FILE)")
    if status != 200:
        raise (BadInput if status == 400 else Failure)(answer["message"])
    return answer


def _cause(error: Exception, tls: bool) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error} (see EQCLASS_CA_FILE and EQCLASS_SERVER_NAME)"
    if isinstance(error, ConnectionResetError | BrokenPipeError | ssl.SSLError):
        hint = (
            "it may not serve TLS, or may want a client certificate: see EQCLASS_CERT_FILE"
            if tls
            else "if it serves TLS, start the address with https://"
        )
        return f"{error} ({hint}). {_WRONG_PORT}"
    # The text of a BadStatusLine is the bytes that came.
    return f"it does not speak HTTP/1.1. {_WRONG_PORT}" if isinstance(error, BadStatusLine) else str(error)
