"""Calls the JSON mirror of a running server. The standard library's client is the quickest to load."""

import json
import socket
import ssl
from collections.abc import Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any

from extender.client.files import ClientFiles
from extender.client.replicas import Replica, call_each, replicas_at
from extender.model.address import Address
from extender.model.errors import BadInput, Failure

TIMEOUT_SECONDS = 30

Answer = dict[str, Any]


class Unreachable(Failure):
    """No answer came."""


def call_admin(admin: str, path: str, body: object = None) -> Answer:
    """A POST if there is a body, otherwise a GET."""
    address, caller = _parse(admin)
    return caller.call(Replica(address, address.host), path, body)


def call_every_admin(
    admins: Sequence[str], path: str, body: object
) -> tuple[dict[str, Answer], dict[str, Exception]]:
    """Calls every address that each name resolves to. Returns the answers and the failures, by address."""
    callers = {replica: caller for address, caller in map(_parse, admins) for replica in replicas_at(address)}
    errors: tuple[type[Exception], ...] = (BadInput, Failure)
    return call_each(list(callers), lambda replica: callers[replica].call(replica, path, body), errors)


def _parse(admin: str) -> tuple[Address, "_Caller"]:
    tls = admin.startswith("https://")
    return Address.parse(admin.removeprefix("https://" if tls else "http://").rstrip("/")), _Caller(tls)


class _Caller:
    def __init__(self, tls: bool) -> None:
        files = ClientFiles.find()
        self._headers = {"Content-Type": "application/json", **files.headers()}
        self._server_name = files.server_name
        self._tls = _tls_context(files) if tls else None

    def call(self, replica: Replica, path: str, body: object) -> Answer:
        address = replica.address
        try:
            status, content = self._exchange(replica, path, body)
        except (OSError, HTTPException, UnicodeError) as error:
            cause = f"{error}{self._hint(error)}"
            raise Unreachable(
                f"cannot reach the admin port of `eqclass serve` at {address}: {cause}"
            ) from None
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

    def _exchange(self, replica: Replica, path: str, body: object) -> tuple[int, bytes]:
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        with closing(HTTPConnection(*replica.address)) as connection:
            connection.sock = socket.create_connection(replica.address, TIMEOUT_SECONDS)
            if self._tls is not None:
                name = self._server_name or replica.name
                connection.sock = self._tls.wrap_socket(connection.sock, server_hostname=name)
            connection.request(method, path, data, self._headers)
            response = connection.getresponse()
            return response.status, response.read()

    def _hint(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return " (see EQCLASS_CA_FILE and EQCLASS_SERVER_NAME)"
        if isinstance(error, ConnectionResetError | BrokenPipeError | ssl.SSLError):
            if self._tls is None:
                return " (if it serves TLS, start the address with https://)"
            return " (it may not serve TLS, or may want a client certificate: see EQCLASS_CERT_FILE)"
        return ""


def _tls_context(files: ClientFiles) -> ssl.SSLContext:
    loading = files.ca_file
    try:
        context = ssl.create_default_context(cafile=files.ca_file)
        # The default from Python 3.13 on. Go and gRPC accept certificates that it refuses.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if files.cert_file:
            loading = f"{files.cert_file} with {files.key_file}"
            context.load_cert_chain(files.cert_file, files.key_file)
    except OSError as error:
        raise BadInput(f"cannot use {loading}: {error.strerror}") from None
    return context
