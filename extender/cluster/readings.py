"""A version that moves only when something changes that was read since it last moved."""

from collections.abc import Hashable

_MAX_KEYS = 200_000
_ANYONE = "*"


class Readings:
    """Whoever keeps a result together with `version` reads again once it has moved."""

    def __init__(self) -> None:
        self.version = 0
        self._readers: dict[Hashable, str] = {}

    def note(self, key: Hashable, reader: str = _ANYONE) -> None:
        """Call on every read, also of a key that has no value."""
        if self._readers.setdefault(key, reader) != reader:
            self._readers[key] = _ANYONE

    def changed(self, key: Hashable, by: str | None = None) -> None:
        """A change does not concern a reader that made it itself."""
        if self._readers.get(key, by) != by or len(self._readers) > _MAX_KEYS:
            self.forget()

    def forget(self) -> None:
        """Has everyone read again, which drops the keys that nobody reads any more. Never during a read."""
        self.version += bool(self._readers)
        self._readers.clear()
