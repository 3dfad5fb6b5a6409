"""The read-only page: its files, and the routes that it polls. Those are no public API."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import asdict
from importlib.resources import files
from typing import Any

import grpc
from aiohttp import web
from aiohttp.typedefs import Handler

from extender.model.errors import BadInput
from extender.scheduling.engine import Engine
from extender.server.extender import wire
from extender.server.metrics import Metrics
from extender.server.transport.bodies import json_response
from extender.server.ui.data import NoSuchClass, PageData
from extender.server.ui.history import History

# Trusted Types make the browser refuse any HTML string, should one ever be assigned.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_CONTENT_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def add_page(app: web.Application, engine: Engine, metrics: Metrics) -> None:
    history, data = History(engine, metrics.verb_seconds), PageData(engine)

    async def sampling(_: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(history.run())
        yield
        task.cancel()

    async def status(_: web.Request) -> web.Response:
        return _answer(
            {
                "time": time.time(),
                "live": engine.settings.live,
                "standby": not engine.pods.leading,
                "uncalled": await data.uncalled(),
                "skipped": data.skipped(),
                "stats": asdict(engine.stats()),
                "samples": [*history.samples],
            }
        )

    async def classes(request: web.Request) -> web.Response:
        return _answer(await data.classes(*_search_and_offset(request)))

    async def pending(request: web.Request) -> web.Response:
        return _answer(await data.pending(*_search_and_offset(request)))

    async def nodes(request: web.Request) -> web.Response:
        try:
            return _answer(await data.node_map(request.query.get("class", "")))
        except NoSuchClass as error:
            return _answer({"code": grpc.StatusCode.NOT_FOUND.value[0], "message": str(error)}, 404)

    app.cleanup_ctx.append(sampling)
    app.add_routes(web.get(f"/ui/data/{each.__name__}", each) for each in (status, classes, pending, nodes))
    # One route per file, read now: no request ever names a path on disk, or waits for one.
    for file in files(__package__).joinpath("static").iterdir():
        if content_type := _CONTENT_TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "index.html" else f"/ui/static/{file.name}"
            app.router.add_get(path, _file(file.read_bytes(), content_type))


def _file(body: bytes, content_type: str) -> Handler:
    async def respond(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)

    return respond


def _answer(value: Any, status: int = 200) -> web.Response:
    response = json_response(wire.encode(value), status)
    response.headers.update(_HEADERS)
    return response


def _search_and_offset(request: web.Request) -> tuple[str, int]:
    offset = request.query.get("offset", "0")
    if not (offset.isdecimal() and len(offset) < 10):
        raise BadInput(f"offset must be a whole number of at most 9 digits, not {offset[:32]!r}")
    return request.query.get("search", "").lower(), int(offset)
