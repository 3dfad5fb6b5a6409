"""eqclass.v1 as protobuf JSON over HTTP."""

from functools import partial

import grpc
from aiohttp import web
from aiohttp.typedefs import Handler

from extender.model.errors import BadInput, Unavailable
from extender.scheduling.engine import Engine
from extender.server.admin.methods import METHODS, Method
from extender.server.extender import wire
from extender.server.transport.bodies import json_response, read_body, status_of
from extender.server.transport.limits import PORT_LIMITS


def admin_app(engine: Engine) -> web.Application:
    async def answer(method: Method, request: web.Request) -> web.Response:
        body = await read_body(request) if method.verb == "POST" else b""
        return json_response(wire.encode(await method.answer_json(engine, body)))

    app = web.Application(client_max_size=PORT_LIMITS["admin"].body_bytes, middlewares=[_errors_as_json])
    app.add_routes(web.route(method.verb, method.route, partial(answer, method)) for method in METHODS)
    return app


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
