"""What every HTTP request passes before it is routed."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any, cast

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError

from extender.server.extender import wire
from extender.server.extender.app import PROBE_PATHS, refusal
from extender.server.transport import browsers
from extender.server.transport.bodies import json_response, read_body, too_large
from extender.server.transport.connections import Connection
from extender.server.transport.keyring import BAD_TOKEN, Keyring
from extender.server.transport.limits import PORT_LIMITS
from extender.server.transport.rejections import Reason, Rejected, Rejections, too_busy

Handler = Callable[[Any], Awaitable[web.StreamResponse]]

_READING = ("GET", "HEAD")


class Gate:
    def __init__(
        self, port: str, host: str, route: Handler, keyring: Keyring, rejections: Rejections
    ) -> None:
        access = keyring.access
        self._port = port
        self._route = route
        self._keyring = keyring
        self._rejections = rejections
        self._limits = PORT_LIMITS[port]
        self._is_admin = port == "admin"
        self._wants_token = access.wants_token(port)
        # Under TLS a rebound name already fails on the certificate.
        self._checks_host = not access.uses_tls(port)
        self._hosts = {name.lower().removesuffix(".") for name in (host, *access.hosts)}
        self._last_good_host = ""
        self._answering = 0

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if (transport := request.transport) is None:
            return web.Response(status=400)  # Nobody is left to read it.
        connection = cast(Connection, transport.get_protocol())
        try:
            self._check(request)
            if request.body_exists:
                connection.expect_more()
                await self._receive(request)
            if self._answering >= self._limits.requests and request.path not in PROBE_PATHS:
                raise too_busy(self._limits.requests)
        except Rejected as rejected:
            return self._refuse(request, rejected)
        connection.begin_answer()
        self._answering += 1
        try:
            return await self._route(request)
        finally:
            self._answering -= 1
            connection.end_answer()

    def _check(self, request: web.BaseRequest) -> None:
        headers, reading = request.headers, request.method in _READING
        if self._checks_host and (host := headers.get(hdrs.HOST, "")) != self._last_good_host:
            browsers.check_host(host, self._hosts)
            self._last_good_host = host
        # The page itself holds no data, so a link may lead to it.
        if self._is_admin and reading and (request.path == "/" or request.path.startswith("/ui/static/")):
            return
        browsers.check_origin(request, own_page=self._is_admin)
        if self._wants_token and not self._keyring.accepts(headers.get(hdrs.AUTHORIZATION, "")):
            raise Rejected(Reason.TOKEN, BAD_TOKEN)
        if not reading:
            browsers.check_content_type(request)

    async def _receive(self, request: web.BaseRequest) -> None:
        limit = self._limits.body_bytes
        if (request.content_length or 0) > limit:
            raise too_large(limit)
        if request.headers.get(hdrs.EXPECT, "").lower() == "100-continue" and request.transport is not None:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = await read_body(request)
        # A verb checks only its pod, which is far cheaper than checking whole nodes.
        if self._is_admin and wire.is_nested_too_deeply(body):
            raise Rejected(Reason.MALFORMED, f"invalid request: {wire.TOO_DEEP}")

    def _refuse(self, request: web.BaseRequest, rejected: Rejected) -> web.Response:
        if request.transport is not None:
            self._rejections.note(self._port, request.remote, rejected)
        if self._is_admin:
            body = wire.encode({"code": rejected.reason.code.value[0], "message": str(rejected)})
            response = json_response(body, rejected.reason.status)
        else:
            response = refusal(request.path, rejected)
        if rejected.reason is Reason.TOKEN:
            response.headers[hdrs.WWW_AUTHENTICATE] = "Bearer"
        response.force_close()
        return response


def http_logger(port: str, rejections: Rejections) -> logging.Logger:
    """For aiohttp, whose report of a malformed request quotes it: that may be a token, or a pod's env."""

    def keep(record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        if not isinstance(error, HttpProcessingError | web.RequestPayloadError):
            return True
        rejections.note(port, "a client", Rejected(Reason.MALFORMED, "the request is not valid HTTP/1.1"))
        return False

    logger = logging.Logger("aiohttp.server")
    logger.parent = logging.getLogger("aiohttp.server")
    logger.setLevel(logging.WARNING)
    logger.addFilter(keep)
    return logger
