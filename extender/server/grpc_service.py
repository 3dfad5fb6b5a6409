"""eqclass.v1 over gRPC, with the standard health and reflection services."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
from google.protobuf import json_format
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from extender.model.errors import BadInput
from extender.scheduling.answers import Unavailable
from extender.scheduling.engine import Engine
from extender.server import admin, wire
from extender.server.v1 import eqclass_pb2 as pb
from extender.server.v1 import eqclass_pb2_grpc

Context = grpc.aio.ServicerContext[Any, Any]

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["Eqclass"].full_name
HEALTH_POLL_SECONDS = 0.2
# The message travels in a header, and clients drop the whole status if that is large.
MAX_MESSAGE_LENGTH = 1000


class Service(eqclass_pb2_grpc.EqclassServicer):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def Classify(self, request: pb.ClassifyRequest, context: Context) -> pb.ClassifyResponse:
        async with _errors_as_status(context):
            return await admin.classify(self._engine, _pod_json(request))

    async def ListClasses(self, request: pb.ListClassesRequest, context: Context) -> pb.ListClassesResponse:
        async with _errors_as_status(context):
            return admin.list_classes(self._engine)

    async def Stats(self, request: pb.StatsRequest, context: Context) -> pb.StatsResponse:
        return admin.stats(self._engine)

    async def Invalidate(self, request: pb.InvalidateRequest, context: Context) -> pb.InvalidateResponse:
        async with _errors_as_status(context):
            return admin.invalidate(self._engine, request)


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


def grpc_server(engine: Engine) -> grpc.aio.Server:
    # By default gRPC shares a port that is taken, and a second eqclass would get half of the calls.
    server = grpc.aio.server(options=[("grpc.so_reuseport", 0)])
    eqclass_pb2_grpc.add_EqclassServicer_to_server(Service(engine), server)
    health_pb2_grpc.add_HealthServicer_to_server(Health(engine), server)
    reflection.enable_server_reflection([SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return server


def _pod_json(request: pb.ClassifyRequest) -> bytes | None:
    if not request.HasField("pod"):
        return None
    try:
        return wire.encode(admin.with_integers(json_format.MessageToDict(request.pod)))
    except (ValueError, json_format.Error) as error:  # A Struct can hold NaN, and JSON cannot.
        raise BadInput(f"invalid Pod: {error}") from None


@asynccontextmanager
async def _errors_as_status(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except BadInput as error:
        await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error)[:MAX_MESSAGE_LENGTH])
    except Unavailable as error:
        await context.abort(grpc.StatusCode.UNAVAILABLE, str(error))
