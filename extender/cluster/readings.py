"""A version that moves only when something changes that was read since it last moved."""

from collections.abc import Hashable

_MAX_KEYS = 200_000


class Readings:
    """Whoever keeps a result together with `version` reads again once it has moved."""

    def __init__(self) -> None:
        self.version = 0
        self._keys: set[Hashable] = set()

    def note(self, key: Hashable) -> None:
        """Call on every read, also of a key that has no value."""
        self._keys.add(key)

    def changed(self, key: Hashable) -> None:
        if key in self._keys or len(self._keys) > _MAX_KEYS:
            self.version += 1
            self._keys.clear()
