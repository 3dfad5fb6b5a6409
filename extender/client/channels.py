"""A client's gRPC channels. They follow replicas that move and certificates that rotate."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import grpc

from extender.client.files import ClientFiles, read_file
from extender.client.replicas import Replica

_MAX_IDLE = 32
_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.enable_http_proxy", 0),
    # The list of classes names every pending pod.
    ("grpc.max_receive_message_length", -1),
    # Otherwise a new channel inherits another's back-off, and fails although the server is back.
    ("grpc.use_local_subchannel_pool", 1),
]


class _Route(NamedTuple):
    replica: Replica
    pems: tuple[bytes | None, ...]


class Channels:
    """Each channel has one user at a time, so that closing it cannot cut a call short."""

    def __init__(self, files: ClientFiles, tls: bool) -> None:
        self.closed = False
        self._files = files
        self._tls = tls
        self._lock = threading.Lock()
        self._idle: dict[_Route, grpc.Channel] = {}

    @contextmanager
    def to(self, replica: Replica) -> Iterator[grpc.Channel]:
        files = self._files
        paths = (files.ca_file, files.key_file, files.cert_file) if self._tls else ()
        route = _Route(replica, tuple(read_file(path) if path else None for path in paths))
        with self._lock:
            channel = self._idle.pop(route, None) or self._open(route)
        try:
            yield channel
        except BaseException:
            channel.close()
            raise
        with self._lock:
            if self.closed or self._idle.setdefault(route, channel) is not channel:
                channel.close()
            elif len(self._idle) > _MAX_IDLE:
                self._idle.pop(next(iter(self._idle))).close()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            while self._idle:
                self._idle.popitem()[1].close()

    def _open(self, route: _Route) -> grpc.Channel:
        address, name = route.replica
        if not self._tls:
            return grpc.insecure_channel(str(address), _OPTIONS)
        expected = (
            "grpc.ssl_target_name_override",
            str(address._replace(host=self._files.server_name or name)),
        )
        return grpc.secure_channel(
            str(address), grpc.ssl_channel_credentials(*route.pems), [*_OPTIONS, expected]
        )
