"""Opens the three ports, and closes them after the requests in flight have had time to finish."""

import os
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from aiohttp import web

from extender.model.errors import BadInput
from extender.scheduling.engine import Engine
from extender.server.address import Address
from extender.server.admin_app import admin_app
from extender.server.grpc_service import grpc_server
from extender.server.metrics import Metrics, Reloads
from extender.server.scheduler_app import scheduler_app

# The scheduler drops an idle connection after 90 s. If we closed first, a POST could be lost in between.
KEEPALIVE_SECONDS = 300.0
# Long enough for a bind, and well inside a pod's 30 s of grace.
DRAIN_SECONDS = 10.0
# Only a health watch lasts longer, and that never ends.
GRPC_DRAIN_SECONDS = 1.0
# Each bind in flight has a connection of its own.
BACKLOG = 1024


class Addresses(NamedTuple):
    listen: Address
    admin: Address
    grpc: Address


@asynccontextmanager
async def listening(
    engine: Engine,
    wanted: Addresses,
    api_requests: Mapping[tuple[str, int], int] | None = None,
    on_call: Callable[[], None] | None = None,
    reloads: Reloads | None = None,
) -> AsyncIterator[Addresses]:
    """Yields the addresses in use, which differ from those wanted where a port is 0."""
    metrics = Metrics(engine, {} if api_requests is None else api_requests, reloads or Reloads())
    async with AsyncExitStack() as stack:
        yield Addresses(
            await _serve_http(stack, scheduler_app(engine, metrics, on_call), wanted.listen, "--listen"),
            await _serve_http(stack, admin_app(engine), wanted.admin, "--admin"),
            await _serve_grpc(stack, engine, wanted.grpc),
        )


async def _serve_http(stack: AsyncExitStack, app: web.Application, address: Address, flag: str) -> Address:
    runner = web.AppRunner(
        app,
        access_log=None,
        keepalive_timeout=KEEPALIVE_SECONDS,
        shutdown_timeout=DRAIN_SECONDS,
        auto_decompress=False,
    )
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, address.host, address.port, backlog=BACKLOG).start()
    except (OSError, UnicodeError) as error:
        raise _cannot_listen(address, flag, error) from None
    return Address(address.host, runner.addresses[0][1])


async def _serve_grpc(stack: AsyncExitStack, engine: Engine, address: Address) -> Address:
    try:
        # gRPC does not say why a bind failed, so try it with a plain socket first.
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        socket.create_server(address, family=family).close()
        server = grpc_server(engine)
        port = server.add_insecure_port(str(address))
    except (OSError, RuntimeError, TypeError) as error:
        raise _cannot_listen(address, "--grpc", error) from None
    await server.start()
    stack.push_async_callback(server.stop, GRPC_DRAIN_SECONDS)
    return Address(address.host, port)


def _cannot_listen(address: Address, flag: str, error: Exception) -> BadInput:
    code = getattr(error, "errno", None) or 0
    return BadInput(f"cannot listen on {address} ({flag}): {os.strerror(code) if code > 0 else error}")
