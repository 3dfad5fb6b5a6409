"""HTTP to the API server. Every failure leaves here as an ApiError."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

import aiohttp
import msgspec
from yarl import URL

from extender.kube.credentials import Credentials
from extender.kube.proxies import SOCKS_SCHEMES, SocksConnector
from extender.model.api_server import ApiError

T = TypeVar("T")

JSON = "application/json"
MAX_RETRIES = 10
CONNECT_SECONDS = 5.0
# Whatever silenced a watch may have silenced the idle connections too. They are gone when it times out.
KEEP_IDLE_SECONDS = 2.0
# Below the scheduler's httpTimeout, so that a verb which waits on us can still say what went wrong.
REQUEST_SECONDS = 8.0

Retryable = Callable[[int], bool]
"""The statuses after which a request may be sent again, if the server says when."""


def when_busy(status: int) -> bool:
    return status == 429 or status >= 500


def when_throttled(status: int) -> bool:
    return status == 429


def never(status: int) -> bool:
    return False


class _Status(msgspec.Struct):
    message: str


class Client:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self.requests: Counter[tuple[str, int]] = Counter()
        """By method and status, which is 0 if no answer came."""
        # The engine bounds its own writes; a queue here would turn waiting into unknown outcomes.
        pool: dict[str, Any] = {"limit": 0, "keepalive_timeout": KEEP_IDLE_SECONDS}
        proxy = credentials.proxy
        socks = SocksConnector(proxy, **pool) if proxy and proxy.scheme in SOCKS_SCHEMES else None
        self._session = aiohttp.ClientSession(
            connector=socks or aiohttp.TCPConnector(**pool),
            proxy=None if socks else proxy,
            cookie_jar=aiohttp.DummyCookieJar(),
            # Compression costs the event loop more than it saves inside a cluster.
            headers={"User-Agent": f"eqclass/{version('eqclass-extender')}", "Accept-Encoding": "identity"},
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(
        self,
        path: str,
        shape: type[T],
        query: Mapping[str, str] | None = None,
        accept: str = JSON,
        seconds: float = REQUEST_SECONDS,
    ) -> T:
        target = f"{path}?{urlencode(query)}" if query else path
        with _as_api_error("GET", path):
            async with await self._open("GET", target, {"Accept": accept}, seconds) as response:
                data = await response.read()
        try:
            return msgspec.json.decode(data, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ApiError(0, f"GET {path}: unreadable answer: {error}") from None

    async def write(
        self,
        method: str,
        path: str,
        body: object,
        retry: Retryable,
        content_type: str = JSON,
        seconds: float | None = None,
    ) -> bytes:
        headers = {"Accept": JSON, "Content-Type": content_type}
        with _as_api_error(method, path):
            data = msgspec.json.encode(body)
            async with await self._open(
                method, path, headers, seconds or REQUEST_SECONDS, data, retry
            ) as response:
                return await response.read()

    async def lines(self, path: str, query: Mapping[str, str], seconds: float) -> AsyncGenerator[list[bytes]]:
        """Batches of whole lines, until the server ends the stream. It is an error if that takes longer."""
        target = f"{path}?{urlencode(query)}"
        with _as_api_error("GET", path):
            async with await self._open("GET", target, {"Accept": JSON}, seconds, stream=True) as response:
                unfinished: list[bytes] = []
                async for chunk in response.content.iter_any():
                    *whole, rest = chunk.split(b"\n")
                    if whole:
                        whole[0] = b"".join([*unfinished, whole[0]])
                        unfinished.clear()
                        yield whole
                    unfinished.append(rest)

    async def _open(
        self,
        method: str,
        target: str,
        headers: dict[str, str],
        seconds: float,
        body: bytes | None = None,
        retry: Retryable = when_busy,
        stream: bool = False,
    ) -> aiohttp.ClientResponse:
        deadline = time.monotonic() + seconds
        retries = 0
        renewed = False
        while True:
            access = await self._credentials.current()
            total = seconds if stream else max(deadline - time.monotonic(), 1)
            try:
                response = await self._session.request(
                    method,
                    URL(access.server + target, encoded=True),
                    data=body,
                    headers=(*headers.items(), *access.headers),
                    ssl=access.tls,
                    server_hostname=access.server_name,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(total, connect=CONNECT_SECONDS, ceil_threshold=math.inf),
                )
            except Exception:
                self.requests[method, 0] += 1
                raise
            self.requests[method, response.status] += 1
            if response.status < 300:
                return response
            async with response:
                error = ApiError(response.status, _message(response, await response.read()))
            if response.status == 401 and not renewed and await self._credentials.renew(access):
                renewed = True
                continue
            wait = response.headers.get("Retry-After", "")
            in_time = wait.isdecimal() and time.monotonic() + float(wait) < deadline
            if not (in_time and retry(response.status) and retries < MAX_RETRIES):
                raise error
            retries += 1
            await asyncio.sleep(float(wait))


def _message(response: aiohttp.ClientResponse, body: bytes) -> str:
    try:
        return msgspec.json.decode(body, type=_Status).message
    except (msgspec.DecodeError, UnicodeDecodeError):
        return f"HTTP {response.status}: {body[:200].decode(errors='replace').strip() or response.reason}"


@contextmanager
def _as_api_error(method: str, path: str) -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientHttpProxyError as error:  # Its own text has the proxy's password.
        raise ApiError(0, f"{method} {path}: the proxy answered HTTP {error.status}") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise ApiError(0, f"{method} {path}: {str(error) or 'timed out'}") from None
