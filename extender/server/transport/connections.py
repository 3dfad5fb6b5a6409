"""One HTTP port's connections. Those that stall are dropped, and are the first to go when room is short."""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Callable
from typing import cast

from extender.server.transport import limits
from extender.server.transport.keyring import Keyring
from extender.server.transport.rejections import Reason, Rejected, Rejections

log = logging.getLogger(__name__)

# Less than this in transit is not accounted for. The scheduler's usual request is a tenth of it.
_SMALL_BYTES = 64 * 1024
_SWEEP_SECONDS = 1.0
_ACCEPT_RETRY_SECONDS = 1.0


class Connections:
    """The dicts are ordered, the least recently used first."""

    def __init__(
        self, port: str, http: Callable[[], asyncio.Protocol], keyring: Keyring, rejections: Rejections
    ) -> None:
        self._open: dict[Connection, None] = {}
        self._unproven: dict[Connection, None] = {}
        """No request of theirs has been let in yet."""
        self._large: dict[Connection, int] = {}
        self._port = port
        self._limits = limits.PORT_LIMITS[port]
        self._http = http
        self._keyring = keyring
        self._rejections = rejections

    async def accept(self, listener: socket.socket) -> None:
        """Not `create_server`, which would fix the certificates and hide the handshakes that stall."""
        while True:
            try:
                accepted, address = await asyncio.get_running_loop().sock_accept(listener)
            except ConnectionError:
                continue
            except OSError as error:
                log.error("--%s cannot accept a connection: %s", self._port, error)
                await asyncio.sleep(_ACCEPT_RETRY_SECONDS)
            else:
                tls = self._keyring.tls_context(self._port)
                self._add(Connection(self, self._http(), accepted, address[0], tls))

    async def drop_stalled(self) -> None:
        """One sweep costs less than a timer for each request."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            horizon = time.monotonic() - limits.TRANSFER_SECONDS
            for connection in [each for each in self._open if 0 < each.in_transit_since < horizon]:
                self.drop(connection, Reason.STALLED, f"a transfer took over {limits.TRANSFER_SECONDS:g}s")

    def close_unproven(self) -> None:
        """At shutdown, so that only clients in good standing are waited for."""
        for connection in list(self._unproven):
            connection.abort()

    def note_use(self, connection: "Connection") -> None:
        self._unproven.pop(connection, None)
        if connection in self._open:
            self._open[connection] = self._open.pop(connection)

    def hold(self, connection: "Connection", size: int) -> None:
        self._large[connection] = size
        while sum(self._large.values()) > self._limits.buffered_bytes:
            oldest = next((each for each in self._large if not each.answering), connection)
            self.drop(oldest, Reason.BUSY, "too many large bodies are in transit")

    def release(self, connection: "Connection") -> None:
        self._large.pop(connection, None)

    def drop(self, connection: "Connection", reason: Reason, message: str) -> None:
        self._rejections.note(self._port, connection.peer, Rejected(reason, message))
        self.remove(connection)
        connection.abort()

    def remove(self, connection: "Connection") -> None:
        self._open.pop(connection, None)
        self._unproven.pop(connection, None)
        self.release(connection)

    def _add(self, new: "Connection") -> None:
        self._open[new] = self._unproven[new] = None
        if len(self._open) > (limit := self._limits.connections):
            # Newcomers push each other out only once they have half, so a full port still admits some.
            among = self._unproven if 2 * len(self._unproven) > limit else self._open
            oldest = next(each for each in among if not each.answering)
            self.drop(oldest, Reason.BUSY, f"the port is at its limit of {limit} connections")


class Connection(asyncio.Protocol):
    """Stands between the transport and aiohttp's protocol."""

    def __init__(
        self,
        pool: Connections,
        http: asyncio.Protocol,
        accepted: socket.socket,
        peer: str,
        tls: ssl.SSLContext | None,
    ) -> None:
        self.peer = peer
        self.answering = False
        self.in_transit_since = 0.0
        self._pool = pool
        self._http = http
        self._received = 0
        self._socket: socket.socket | None = accepted
        """Until the loop takes it over."""
        self._transport: asyncio.Transport | None = None
        self._opening = asyncio.create_task(self._open(accepted, tls))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if not self.answering:
            self.expect_more()
        self._received += len(data)
        if self._received > _SMALL_BYTES:
            self._pool.hold(self, self._received)
        self._http.data_received(data)

    def pause_writing(self) -> None:
        assert self._transport is not None
        self.in_transit_since = time.monotonic()
        self._http.pause_writing()
        self._pool.hold(self, self._transport.get_write_buffer_size())

    def resume_writing(self) -> None:
        self.end_answer()
        self._http.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self._pool.remove(self)
        if self._transport is not None:
            self._http.connection_lost(error)

    def expect_more(self) -> None:
        self.in_transit_since = self.in_transit_since or time.monotonic()

    def begin_answer(self) -> None:
        """A request has arrived in full and was let in."""
        self.answering, self.in_transit_since = True, 0.0
        self._pool.note_use(self)

    def end_answer(self) -> None:
        self.answering, self.in_transit_since, self._received = False, 0.0, 0
        self._pool.release(self)

    def abort(self) -> None:
        if self._transport is not None:
            self._transport.abort()
        elif self._opening.cancel() and self._socket is not None:
            self._socket.close()

    async def _open(self, accepted: socket.socket, tls: ssl.SSLContext | None) -> None:
        self._socket = None
        seconds = limits.HANDSHAKE_SECONDS if tls else None
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: self, accepted, ssl=tls, ssl_handshake_timeout=seconds
            )
        except ssl.SSLError as error:
            self._pool.drop(self, Reason.TLS, f"the TLS handshake failed: {error.reason}")
        except ConnectionAbortedError:
            self._pool.drop(self, Reason.STALLED, f"no TLS handshake within {limits.HANDSHAKE_SECONDS:g}s")
        except OSError:
            self._pool.remove(self)  # It hung up, as a TCP probe does.
