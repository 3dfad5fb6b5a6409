"""The port that kube-scheduler, the kubelet's probes and Prometheus call."""

import time
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from extender.model.errors import BadInput
from extender.scheduling.answers import Unavailable
from extender.scheduling.engine import Engine
from extender.server import verbs
from extender.server.bodies import json_response, read_body, status_of
from extender.server.metrics import Metrics

# Without nodeCacheCapable a request holds whole Node objects: 5,000 of them at up to 50 KB each.
MAX_BODY_BYTES = 256 * 2**20

VERBS: dict[str, verbs.Handler] = {
    "filter": verbs.handle_filter,
    "place": verbs.handle_place,
    "prioritize": verbs.handle_prioritize,
    "preempt": verbs.handle_preempt,
    "bind": verbs.handle_bind,
}
# The scheduler reads `Error` only from a 200.
_WITH_ERROR_FIELD = ("filter", "place", "bind")


def scheduler_app(engine: Engine, metrics: Metrics, on_call: Callable[[], None] | None) -> web.Application:
    def route(verb: str, handle: verbs.Handler) -> Handler:
        observe = metrics.verb_seconds.labels(verb).observe

        async def respond(request: web.Request) -> web.Response:
            started = time.perf_counter()
            if on_call is not None:
                on_call()
            try:
                return json_response(await handle(engine, await read_body(request)))
            except (BadInput, Unavailable) as error:
                status = 200 if verb in _WITH_ERROR_FIELD else status_of(error)
                return json_response(verbs.error_body(error), status)
            finally:
                observe(time.perf_counter() - started)

        return respond

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if engine.synced else web.Response(text="not synced\n", status=503)

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=metrics.render(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.add_routes(web.post(f"/{verb}", route(verb, handle)) for verb, handle in VERBS.items())
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
    return app
