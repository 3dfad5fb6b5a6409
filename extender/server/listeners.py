"""Opens the ports, and closes them after the requests in flight have had time to finish."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from aiohttp import web
from prometheus_client import Gauge
from prometheus_client.registry import Collector

from extender.model.address import Address, Addresses
from extender.scheduling.engine import Engine
from extender.server.admin.grpc_service import grpc_server
from extender.server.admin.json_app import admin_app
from extender.server.extender.app import Routes, probe_routes, router, verb_routes
from extender.server.metrics import Metrics, Reloads
from extender.server.transport.access import Access
from extender.server.transport.connections import Connections
from extender.server.transport.grpc_guard import GrpcGate, server_credentials, server_options
from extender.server.transport.http_guard import Gate, http_logger
from extender.server.transport.keyring import Keyring
from extender.server.transport.limits import IDLE_SECONDS, PORT_LIMITS
from extender.server.transport.rejections import Rejections
from extender.server.ui.app import add_page

__all__ = ["Addresses", "listening"]

# Long enough for a bind, and well inside a pod's 30 s of grace.
DRAIN_SECONDS = 10.0
# Only a health watch lasts longer, and that never ends.
GRPC_DRAIN_SECONDS = 1.0
# Each bind in flight has a connection of its own.
BACKLOG = 1024


@asynccontextmanager
async def listening(
    engine: Engine,
    wanted: Addresses,
    api_requests: Mapping[tuple[str, int], int] | None = None,
    on_call: Callable[[], None] | None = None,
    reloads: Reloads | None = None,
    keyring: Keyring | None = None,
    collectors: Sequence[Collector] = (),
) -> AsyncIterator[Addresses]:
    """Yields the addresses in use, which differ from those wanted where a port is 0."""
    metrics = Metrics(engine, {} if api_requests is None else api_requests, reloads or Reloads())
    for collector in collectors:
        metrics.registry.register(collector)
    admin = admin_app(engine)
    add_page(admin, engine, metrics)
    probes = probe_routes(engine, metrics)
    async with AsyncExitStack() as stack:
        ports = _Ports(stack, keyring or Keyring(Access()), metrics)
        yield Addresses(
            await ports.serve_routes("listen", wanted.listen, verb_routes(engine, metrics, on_call) | probes),
            await ports.serve_app("admin", wanted.admin, admin),
            await ports.serve_grpc(engine, wanted.grpc),
            wanted.probes and await ports.serve_routes("probes", wanted.probes, probes),
        )


class _Ports:
    def __init__(self, stack: AsyncExitStack, keyring: Keyring, metrics: Metrics) -> None:
        self._stack = stack
        self._keyring = keyring
        self._rejections = Rejections(metrics.registry)
        Gauge(
            "eqclass_credentials_last_reload_successful",
            "0 while a certificate or token file is refused and an older one is in force.",
            registry=metrics.registry,
        ).set_function(lambda: keyring.is_current)
        self._in_background(keyring.follow())

    async def serve_routes(self, port: str, address: Address, routes: Routes) -> Address:
        make_request = partial(
            web.BaseRequest, loop=asyncio.get_running_loop(), client_max_size=PORT_LIMITS[port].body_bytes
        )
        # A call ends when the scheduler hangs up, and with it the binds that were sent on its behalf.
        server = web.Server(
            router(routes),
            request_factory=make_request,
            handler_cancellation=True,
            **self._http_options(port),
        )
        return await self._serve_http(port, address, web.ServerRunner(server, shutdown_timeout=DRAIN_SECONDS))

    async def serve_app(self, port: str, address: Address, app: web.Application) -> Address:
        runner = web.AppRunner(app, shutdown_timeout=DRAIN_SECONDS, **self._http_options(port))
        return await self._serve_http(port, address, runner)

    async def serve_grpc(self, engine: Engine, address: Address) -> Address:
        try:
            # gRPC does not say why a bind failed, so try it with a plain socket first.
            family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
            socket.create_server(address, family=family).close()
            server = grpc_server(engine, [GrpcGate(self._keyring, self._rejections)], server_options())
            if self._keyring.access.uses_tls("grpc"):
                number = server.add_secure_port(str(address), server_credentials(self._keyring))
            else:
                number = server.add_insecure_port(str(address))
        except (OSError, RuntimeError, TypeError) as error:
            raise address.cannot_listen("grpc", error) from None
        await server.start()
        self._stack.push_async_callback(server.stop, GRPC_DRAIN_SECONDS)
        return Address(address.host, number)

    def _http_options(self, port: str) -> dict[str, Any]:
        return {
            "access_log": None,
            "logger": http_logger(port, self._rejections),
            "keepalive_timeout": IDLE_SECONDS,
            "auto_decompress": False,
        }

    async def _serve_http(self, port: str, address: Address, runner: web.BaseRunner) -> Address:
        await runner.setup()
        http = runner.server
        assert http is not None
        gate = Gate(port, address.host, http.request_handler, self._keyring, self._rejections)
        http.request_handler = gate.handle
        connections = Connections(port, http, self._keyring, self._rejections)
        self._in_background(connections.drop_stalled())
        self._stack.push_async_callback(runner.cleanup)
        self._stack.callback(connections.close_unproven)
        listeners = self._bind(port, address)
        for listener in listeners:
            listener.setblocking(False)
            self._in_background(connections.accept(listener))
        return Address(address.host, listeners[0].getsockname()[1])

    def _bind(self, port: str, address: Address) -> list[socket.socket]:
        """A name such as localhost may stand for an address of a family that this host lacks."""
        listeners, number = [], address.port
        try:
            found = socket.getaddrinfo(address.host, None, type=socket.SOCK_STREAM)
            for family, host in dict.fromkeys((each[0], each[4][0]) for each in found):
                try:
                    listener = socket.create_server((host, number), family=family, backlog=BACKLOG)
                except OSError as error:
                    if len(found) > 1 and error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                        continue
                    raise
                listeners.append(self._stack.enter_context(listener))
                number = listener.getsockname()[1]
            if not listeners:
                raise OSError(errno.EADDRNOTAVAIL, "")
        except (OSError, UnicodeError) as error:
            raise address.cannot_listen(port, error) from None
        return listeners

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)

        async def stop() -> None:
            task.cancel()
            await asyncio.wait([task])

        self._stack.push_async_callback(stop)
