"""A loopback proxy in front of the real API server, for the faults that the server cannot be made to show."""

import asyncio
import json
import math
import ssl
import threading
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import Self

import aiohttp
from aiohttp import web
from yarl import URL

from devkit import ControlPlane
from tests.kube.fakes import EXPIRED, write_kubeconfig

_PASSED_HEADERS = ("Accept", "Content-Type", "Retry-After")


class Outcome(Enum):
    DENIED = "answered 403, as by an admission policy"
    THROTTLED = "answered 429"
    TIMED_OUT = "answered 504, and never sent on"
    STORED_TIMED_OUT = "sent on, and answered 504"
    STORED_CUT = "sent on, and the connection cut"
    SILENT = "never answered"


_REFUSALS = {Outcome.DENIED: (403, "Forbidden"), Outcome.THROTTLED: (429, "TooManyRequests")}


@dataclass(frozen=True)
class Bind:
    pod: str
    node: str
    batched: bool


@dataclass
class Fault:
    choose: Callable[[web.Request], Outcome | None]
    hits: int = 0


def is_bind(request: web.Request) -> bool:
    return request.path.endswith("/binding")


def pod_of(request: web.Request) -> str:
    """The name of the pod that it binds, if it is a bind."""
    return request.path.split("/")[-2] if is_bind(request) else ""


def is_watch(request: web.Request) -> bool:
    return "watch" in request.query


class Proxy:
    """A context manager. It runs in a thread of its own, and its clients use `kubeconfig`."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._faults: list[Fault] = []
        self._silent: set[asyncio.BaseTransport] = set()
        self._watches: set[asyncio.BaseTransport] = set()
        self._expired: set[str] = set()
        self.reads: Counter[str] = Counter()
        """Those that are neither watches nor checkpoints, by path."""
        self.binds: list[Bind] = []
        """Those of eqclass since `hold_batch`, as they came in."""
        self.held: list[Bind] = []
        self.waiting = 0
        """The held binds whose sender still waits for the answer."""
        self._let_through = 0.0
        self._released = asyncio.Event()
        self._released.set()

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        cluster = {"server": f"http://127.0.0.1:{self._run(self._start())}"}
        self.kubeconfig = write_kubeconfig(self._plane.new_file("proxied.yaml"), cluster, {"token": "unused"})
        return self

    def __exit__(self, *_: object) -> None:
        self._run(self._runner.cleanup())
        self._run(self._session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @contextmanager
    def failing(self, choose: Callable[[web.Request], Outcome | None]) -> Iterator[Fault]:
        """`choose` says what becomes of each new request. None leaves it to an outer fault, if any."""
        fault = Fault(choose)
        self._faults = [fault, *self._faults]
        try:
            yield fault
        finally:
            self._faults = self._faults[1:]

    def hold_batch(self, after: int) -> None:
        """Lets so many batched binds through. The others wait for `release`, and meet the faults then."""
        self.binds, self.held, self._let_through, self._released = [], [], after, asyncio.Event()

    def pass_new_binds(self) -> None:
        self._let_through = math.inf

    def release(self) -> None:
        self._loop.call_soon_threadsafe(self._released.set)

    def silence(self, *, only_watches: bool = False) -> None:
        """Every open connection, busy or idle, stays open and never carries another byte."""

        async def silence() -> None:
            connections = (each.transport for each in self._runner.server.connections)
            self._silent.update(self._watches if only_watches else filter(None, connections))

        self._run(silence())

    def cut_watches(self, *, expire: Iterable[str] = ()) -> None:
        """The next watch of each path in `expire` is told that its version is too old."""

        async def cut() -> None:
            self._expired.update(expire)
            for transport in list(self._watches):
                transport.close()

        self._run(cut())

    def _run(self, work: Coroutine):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self) -> int:
        tls = ssl.create_default_context(cafile=self._plane.certificate)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls),
            headers={"Authorization": f"Bearer {self._plane.token}", "Accept-Encoding": "identity"},
            timeout=aiohttp.ClientTimeout(),
        )
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return self._runner.addresses[0][1]

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        transport, body, outcome = request.transport, await request.read(), None
        if is_bind(request) and request.content_type == "application/json":
            await self._note_bind(json.loads(body))
        for fault in self._faults:
            if outcome := fault.choose(request):
                fault.hits += 1
                break
        if outcome is Outcome.SILENT:
            self._silent.add(transport)
        if is_watch(request):
            self._watches.add(transport)
        try:
            await self._stall_if_silent(transport)
            if is_watch(request) and request.path in self._expired:
                self._expired.remove(request.path)
                return web.Response(body=EXPIRED)
            if outcome is None:
                return await self._relay(request, body)
            if outcome in (Outcome.STORED_TIMED_OUT, Outcome.STORED_CUT):
                async with self._send(request, body) as answer:
                    await answer.read()
            if outcome is not Outcome.STORED_CUT:
                return _refusal(*_REFUSALS.get(outcome, (504, "Timeout")))
        except (aiohttp.ClientError, OSError):
            await self._stall_if_silent(transport)
        finally:
            self._watches.discard(transport)
        transport.close()
        return web.Response()

    async def _note_bind(self, binding: dict) -> None:
        metadata = binding["metadata"]
        bind = Bind(metadata["name"], binding["target"]["name"], "resourceVersion" in metadata)
        self.binds.append(bind)
        self._let_through -= bind.batched
        if bind.batched and self._let_through < 0 and not self._released.is_set():
            self.held.append(bind)
            self.waiting += 1
            try:
                await self._released.wait()
            finally:
                self.waiting -= 1

    async def _relay(self, request: web.Request, body: bytes) -> web.StreamResponse:
        async with self._send(request, body) as answer:
            await self._stall_if_silent(request.transport)
            response = web.StreamResponse(status=answer.status, headers=_passed(answer.headers))
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await self._stall_if_silent(request.transport)
                await response.write(chunk)
        await self._stall_if_silent(request.transport)
        return response

    def _send(self, request: web.Request, body: bytes):
        url = URL(self._plane.api_server.url + request.raw_path, encoded=True)
        if request.method == "GET" and not is_watch(request) and "checkpoint" not in request.query_string:
            self.reads[request.path] += 1
        return self._session.request(request.method, url, data=body or None, headers=_passed(request.headers))

    async def _stall_if_silent(self, transport: asyncio.BaseTransport) -> None:
        if transport in self._silent:
            await asyncio.Event().wait()


def _passed(headers) -> dict[str, str]:
    return {name: headers[name] for name in _PASSED_HEADERS if name in headers}


def _refusal(code: int, reason: str) -> web.Response:
    headers = {"Retry-After": "1"} if code == 429 else None
    status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": reason, "code": code}
    return web.json_response(status | {"message": f"the proxy answers {code}"}, status=code, headers=headers)
