"""Replicas repeat the same spec, so what is computed from it is computed once and shared."""

from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

import msgspec

V = TypeVar("V")

_MAX_ENTRIES = 4096
_MAX_BYTES_OF_KEYS = 16 * 2**20
_encode = msgspec.json.Encoder().encode


@lru_cache(maxsize=_MAX_ENTRIES)
def shared(text: str) -> str:
    """One copy of a name that many objects have. `sys.intern` never frees one on Python 3.12."""
    return text


class Memo(Generic[V]):
    """Keyed by the encoded inputs, since API objects hold dicts and cannot be hashed."""

    def __init__(self) -> None:
        self._values = OrderedDict[bytes, V]()
        self._bytes = 0

    def get(self, inputs: object, compute: Callable[[], V]) -> V:
        key = _encode(inputs)
        value = self._values.get(key)
        if value is None:
            self._values[key] = value = compute()
            self._bytes += len(key)
            while len(self._values) > _MAX_ENTRIES or self._bytes > _MAX_BYTES_OF_KEYS:
                self._bytes -= len(self._values.popitem(last=False)[0])
        return value
