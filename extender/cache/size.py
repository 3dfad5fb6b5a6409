"""An estimate of the memory that a cached thing takes."""

from collections.abc import Hashable, Iterable

import msgspec

# A class that takes more counts as several against `cache.maxClasses`. Scorers get as much again.
BYTES_PER_CLASS = 256 * 1024
# As Python objects, against JSON.
_FRAGMENT_OVERHEAD = 8

_encode = msgspec.json.Encoder(enc_hook=str).encode


def slots_for(key: Hashable, holders: Iterable[object], *arrays: object, slot: int = BYTES_PER_CLASS) -> int:
    """Counts the key, the arrays, and those attributes of the holders that have `nbytes`, also in lists."""
    attributes = [part for each in holders for name, part in vars(each).items() if name != "fragment"]
    return 1 + (_FRAGMENT_OVERHEAD * len(_encode(key)) + _nbytes([arrays, attributes])) // slot


def _nbytes(part: object) -> int:
    return sum(map(_nbytes, part)) if isinstance(part, list | tuple) else getattr(part, "nbytes", 0)
