"""TLS, the token and the limits of the gRPC port."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError

from extender.server.transport import limits
from extender.server.transport.keyring import BAD_TOKEN, Keyring
from extender.server.transport.rejections import Reason, Rejected, Rejections, too_busy

Context = grpc.aio.ServicerContext[Any, Any]

# The kubelet's gRPC probe has no token.
_OPEN_SERVICE = "/grpc.health.v1.Health/"


def server_options() -> list[tuple[str, int]]:
    share = limits.PORT_LIMITS["grpc"]
    return [
        ("grpc.max_receive_message_length", share.body_bytes),
        ("grpc.max_allowed_incoming_connections", share.connections),
        ("grpc.max_concurrent_streams", 2 * share.requests),
        ("grpc.server_handshake_timeout_ms", int(1000 * limits.HANDSHAKE_SECONDS)),
        ("grpc.max_connection_idle_ms", int(1000 * limits.IDLE_SECONDS)),
    ]


def server_credentials(keyring: Keyring) -> grpc.ServerCredentials:
    in_use = keyring.certificates

    def configuration() -> grpc.ServerCertificateConfiguration:
        return grpc.ssl_server_certificate_configuration([(in_use.key, in_use.chain)], in_use.client_ca)

    def if_rotated() -> grpc.ServerCertificateConfiguration | None:
        """gRPC calls this before each handshake."""
        nonlocal in_use
        if in_use is keyring.certificates:
            return None
        in_use = keyring.certificates
        return configuration()

    mutual = keyring.access.wants_certificate("grpc")
    return grpc.dynamic_ssl_server_credentials(configuration(), if_rotated, mutual)  # type: ignore[arg-type]


class GrpcGate(grpc.aio.ServerInterceptor):
    def __init__(self, keyring: Keyring, rejections: Rejections) -> None:
        self._keyring = keyring
        self._rejections = rejections
        self._limit = limits.PORT_LIMITS["grpc"].requests
        self._answering = 0

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        details: grpc.HandlerCallDetails,
    ) -> Any:
        is_open = details.method.startswith(_OPEN_SERVICE)
        if not is_open and self._keyring.access.wants_token("grpc"):
            authorization = str(dict(details.invocation_metadata).get("authorization", ""))
            if not self._keyring.accepts(authorization):
                # As a stream, so that no message is waited for or read.
                return grpc.stream_stream_rpc_method_handler(self._refuse_token)
        if (handler := await continuation(details)) is None:
            return None

        async def parsed(data: bytes, context: Context) -> object:
            """Left to gRPC, a failure here would be UNKNOWN to the client and a traceback in our log."""
            try:
                return handler.request_deserializer(data)
            except DecodeError:
                await self._refuse(context, Rejected(Reason.MALFORMED, "the request is not valid protobuf"))

        async def single(data: bytes, context: Context) -> object:
            """Called once the message is in, so a client that stalls takes no share."""
            if not is_open and self._answering >= self._limit:
                await self._refuse(context, too_busy(self._limit))
            self._answering += 1
            try:
                return await handler.unary_unary(await parsed(data, context), context)
            finally:
                self._answering -= 1

        async def streamed(messages: AsyncIterator[bytes], context: Context) -> AsyncIterator[object]:
            if handler.request_streaming:
                answers = handler.stream_stream(
                    (await parsed(each, context) async for each in messages), context
                )
            else:
                answers = handler.unary_stream(await parsed(await anext(messages, b""), context), context)
            async for answer in answers:
                yield answer

        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(streamed, None, handler.response_serializer)
        return grpc.unary_unary_rpc_method_handler(single, None, handler.response_serializer)

    async def _refuse_token(self, _: AsyncIterator[bytes], context: Context) -> None:
        await self._refuse(context, Rejected(Reason.TOKEN, BAD_TOKEN))

    async def _refuse(self, context: Context, rejected: Rejected) -> NoReturn:
        self._rejections.note("grpc", context.peer(), rejected)
        await context.abort(rejected.reason.code, str(rejected))
