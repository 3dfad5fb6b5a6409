"""The control plane's own etcd, for filling and emptying a cluster many times faster than its API allows."""

from collections import deque
from collections.abc import Iterable

import grpc

from devkit import Process

_IN_FLIGHT = 200
_COUNT_ONLY = b"\x48\x01"


class Etcd:
    """One key in each request: a watch that resumes within a revision would miss the rest of it."""

    def __init__(self, process: Process) -> None:
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        # Never closed: after Ctrl-C in the middle of a call, that would wait for ever.
        self._channel = grpc.insecure_channel(process.url.removeprefix("http://"), options)
        self._put, self._range, self._delete = (
            self._channel.unary_unary(f"/etcdserverpb.KV/{name}") for name in ("Put", "Range", "DeleteRange")
        )

    def put(self, items: Iterable[tuple[str, bytes]]) -> None:
        _call_each(self._put, (_message(key.encode(), value) for key, value in items))

    def delete(self, keys: Iterable[str]) -> None:
        _call_each(self._delete, (_message(key.encode()) for key in keys))

    def delete_unwatched(self, prefix: str) -> None:
        self._delete(_under(prefix))

    def read(self, prefix: str) -> bytes:
        """The keys and values, undecoded."""
        return self._range(_under(prefix))

    def count(self, prefix: str) -> int:
        answer = self._range(_under(prefix) + _COUNT_ONLY)
        # A short header, then the count as a varint unless it is 0.
        digits = answer[2 + answer[1] :][1:]
        return sum((digit & 0x7F) << 7 * place for place, digit in enumerate(digits))


def _call_each(method: grpc.UnaryUnaryMultiCallable, requests: Iterable[bytes]) -> None:
    calls = deque()
    for request in requests:
        calls.append(method.future(request))
        if len(calls) > _IN_FLIGHT:
            calls.popleft().result()
    for call in calls:
        call.result()


def _under(prefix: str) -> bytes:
    return _message(prefix.encode(), prefix.encode() + b"\xff")


def _message(*fields: bytes) -> bytes:
    """Protobuf, with these as the fields 1, 2, ..."""
    parts = []
    for number, content in enumerate(fields, 1):
        head, length = [number << 3 | 2], len(content)
        while length > 0x7F:
            head.append(length & 0x7F | 0x80)
            length >>= 7
        parts += [bytes([*head, length]), content]
    return b"".join(parts)
