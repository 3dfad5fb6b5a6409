"""What kube-scheduler, the kubelet's probes and Prometheus call. The hot path, so a dict routes it."""

import time
from collections.abc import Awaitable, Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from extender.model.errors import BadInput, Unavailable
from extender.scheduling.engine import Engine
from extender.server.extender import verbs
from extender.server.metrics import Metrics
from extender.server.transport.bodies import json_response, read_body, status_of
from extender.server.transport.rejections import Reason, Rejected

Route = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
Routes = dict[tuple[str, str], Route]

VERBS: dict[str, verbs.Handler] = {
    "filter": verbs.handle_filter,
    "place": verbs.handle_place,
    "batch": verbs.handle_batch,
    "prioritize": verbs.handle_prioritize,
    "preempt": verbs.handle_preempt,
    "bind": verbs.handle_bind,
}
PROBE_PATHS = ("/healthz", "/readyz", "/metrics")
# The scheduler reads `Error` only from a 200.
_WITH_ERROR_FIELD = ("/filter", "/place", "/batch", "/bind")


def verb_routes(engine: Engine, metrics: Metrics, on_call: Callable[[], None] | None) -> Routes:
    """`on_call` runs before each verb, and may refuse it by raising Unavailable."""

    def route(verb: str, handle: verbs.Handler) -> Route:
        observe = metrics.verb_seconds.labels(verb).observe
        # A call that is held on purpose is no slow answer.
        observe_held = metrics.verb_seconds.labels("batch" if verb == "place" else verb).observe

        async def respond(request: web.BaseRequest) -> web.Response:
            started, runs = time.perf_counter(), engine.batch.runs
            try:
                if on_call is not None:
                    on_call()
                return json_response(await handle(engine, await read_body(request)))
            except (BadInput, Unavailable) as error:
                status = 200 if request.path in _WITH_ERROR_FIELD else status_of(error)
                return json_response(verbs.error_body(error), status)
            finally:
                (observe if engine.batch.runs == runs else observe_held)(time.perf_counter() - started)

        return respond

    return {("POST", f"/{verb}"): route(verb, handle) for verb, handle in VERBS.items()}


def probe_routes(engine: Engine, metrics: Metrics) -> Routes:
    async def healthz(_: web.BaseRequest) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.BaseRequest) -> web.Response:
        return web.Response(text="ok\n") if engine.synced else web.Response(text="not synced\n", status=503)

    async def scrape(_: web.BaseRequest) -> web.Response:
        return web.Response(body=metrics.render(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    by_path = dict(zip(PROBE_PATHS, (healthz, readyz, scrape), strict=True))
    return {(method, path): route for method in ("GET", "HEAD") for path, route in by_path.items()}


def router(routes: Routes) -> Route:
    def dispatch(request: web.BaseRequest) -> Awaitable[web.StreamResponse]:
        if route := routes.get((request.method, request.path)):
            return route(request)
        allowed = [method for method, path in routes if path == request.path]
        raise web.HTTPMethodNotAllowed(request.method, allowed) if allowed else web.HTTPNotFound()

    return dispatch


def refusal(path: str, rejected: Rejected) -> web.Response:
    """A limit is one that the scheduler itself may meet, so it is put where the pod's events will show it."""
    for_scheduler = path in _WITH_ERROR_FIELD and rejected.reason in (Reason.TOO_LARGE, Reason.BUSY)
    return json_response(verbs.error_body(rejected), 200 if for_scheduler else rejected.reason.status)
