"""eqclass.v1 as protobuf JSON over HTTP."""

import grpc
import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from google.protobuf import json_format
from google.protobuf.message import Message

from extender.model.errors import BadInput
from extender.scheduling.answers import Unavailable
from extender.scheduling.engine import Engine
from extender.server import admin, wire
from extender.server.bodies import json_response, read_body, status_of
from extender.server.v1 import eqclass_pb2 as pb

# As for gRPC. etcd stores no object over 1.5 MiB.
MAX_BODY_BYTES = 4 * 2**20


class _ClassifyRequest(msgspec.Struct, forbid_unknown_fields=True):
    """Not parsed as the protobuf message, whose Struct would round large integers."""

    pod: msgspec.Raw = wire.NULL


def admin_app(engine: Engine) -> web.Application:
    async def classify(request: web.Request) -> web.Response:
        pod = wire.decode(await read_body(request), _ClassifyRequest).pod
        return _answer(await admin.classify(engine, None if pod == wire.NULL else pod))

    async def list_classes(_: web.Request) -> web.Response:
        return _answer(admin.list_classes(engine))

    async def stats(_: web.Request) -> web.Response:
        return _answer(admin.stats(engine))

    async def invalidate(request: web.Request) -> web.Response:
        try:
            selection = json_format.Parse(await read_body(request) or b"{}", pb.InvalidateRequest())
        except (json_format.ParseError, UnicodeDecodeError) as error:
            raise BadInput(f"invalid request: {' '.join(str(error).split())}") from None
        return _answer(admin.invalidate(engine, selection))

    app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[_errors_as_json])
    app.router.add_post("/v1/classify", classify)
    app.router.add_get("/v1/classes", list_classes)
    app.router.add_get("/v1/stats", stats)
    app.router.add_post("/v1/invalidate", invalidate)
    return app


def _answer(message: Message) -> web.Response:
    fields = json_format.MessageToDict(message, always_print_fields_with_no_presence=True)
    return json_response(wire.encode(admin.with_integers(fields)))


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except BadInput as error:
        code, message, status = grpc.StatusCode.INVALID_ARGUMENT, str(error), status_of(error)
    except Unavailable as error:
        code, message, status = grpc.StatusCode.UNAVAILABLE, str(error), status_of(error)
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
        code, status = grpc.StatusCode.UNIMPLEMENTED, error.status
        message = f"no route for {request.method} {request.raw_path}"
    # Messages quote the request, which may hold half of a surrogate pair.
    message = message.encode(errors="backslashreplace").decode()
    return json_response(wire.encode({"code": code.value[0], "message": message}), status)
