"""Calls the JSON mirror of a running server. The standard library's client is the quickest to load."""

import json
from http.client import HTTPConnection, HTTPException
from typing import Any

from extender.cli.output import Failure
from extender.model.errors import BadInput
from extender.server.address import Address

TIMEOUT_SECONDS = 30


def call_admin(admin: str, path: str, body: object = None) -> dict[str, Any]:
    """A POST if there is a body, otherwise a GET."""
    address = Address.parse(admin.removeprefix("http://").rstrip("/"))
    method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
    try:
        connection = HTTPConnection(address.host, address.port, timeout=TIMEOUT_SECONDS)
        try:
            connection.request(method, path, data, {"Content-Type": "application/json"})
            response = connection.getresponse()
            content = response.read()
        finally:
            connection.close()
    except (OSError, HTTPException, UnicodeError) as error:
        raise Failure(f"cannot reach the admin port of `eqclass serve` at {address}: {error}") from None
    try:
        answer = json.loads(content)
    except ValueError:
        answer = None
    if not isinstance(answer, dict) or (response.status != 200 and "message" not in answer):
        raise Failure(f"{address} is not the admin port of `eqclass serve` (HTTP {response.status})")
    if response.status != 200:
        raise (BadInput if response.status == 400 else Failure)(answer["message"])
    return answer
