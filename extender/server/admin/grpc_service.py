"""eqclass.v1 over gRPC, with the standard health and reflection services."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from extender.model.errors import BadInput, Unavailable
from extender.scheduling.engine import Engine
from extender.server.admin.messages import as_message
from extender.server.admin.methods import METHODS, SERVICE, Method
from extender.server.v1 import eqclass_pb2_grpc

Context = grpc.aio.ServicerContext[Any, Any]

SERVICE_NAME = SERVICE.full_name
HEALTH_POLL_SECONDS = 0.2
# The message travels in a header, and clients drop the whole status if that is large.
MAX_MESSAGE_LENGTH = 1000


class Service(eqclass_pb2_grpc.EqclassServicer):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        for method in METHODS:
            setattr(self, method.name, partial(self._answer, method))

    async def _answer(self, method: Method, request: Message, context: Context) -> Message:
        try:
            return await as_message(await method.handle(self._engine, request), method.descriptor.output_type)
        except BadInput as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error)[:MAX_MESSAGE_LENGTH])
        except Unavailable as error:
            await context.abort(grpc.StatusCode.UNAVAILABLE, str(error))


class Health(health_pb2_grpc.HealthServicer):
    """Serving exactly while the engine is synced."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def Check(
        self, request: health_pb2.HealthCheckRequest, context: Context
    ) -> health_pb2.HealthCheckResponse:
        answer = self._status(request.service)
        if answer.status == answer.SERVICE_UNKNOWN:
            await context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")
        return answer

    async def Watch(
        self, request: health_pb2.HealthCheckRequest, context: Context
    ) -> AsyncIterator[health_pb2.HealthCheckResponse]:
        sent = None
        while True:
            if (answer := self._status(request.service)) != sent:
                yield (sent := answer)
            await asyncio.sleep(HEALTH_POLL_SECONDS)

    def _status(self, service: str) -> health_pb2.HealthCheckResponse:
        answer = health_pb2.HealthCheckResponse
        if service not in ("", SERVICE_NAME):
            return answer(status=answer.SERVICE_UNKNOWN)
        return answer(status=answer.SERVING if self._engine.synced else answer.NOT_SERVING)


def grpc_server(
    engine: Engine,
    interceptors: Sequence[grpc.aio.ServerInterceptor] = (),
    options: Sequence[tuple[str, int]] = (),
) -> grpc.aio.Server:
    # By default gRPC shares a port that is taken, and a second eqclass would get half of the calls.
    server = grpc.aio.server(interceptors=interceptors, options=[("grpc.so_reuseport", 0), *options])
    eqclass_pb2_grpc.add_EqclassServicer_to_server(Service(engine), server)
    health_pb2_grpc.add_HealthServicer_to_server(Health(engine), server)
    reflection.enable_server_reflection([SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return server
