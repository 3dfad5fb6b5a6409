"""A bounded log of changes. Writers append; each reader catches up when it is next used."""

from typing import Generic, TypeVar

T = TypeVar("T")


class Journal(Generic[T]):
    def __init__(self, keep: int = 1024) -> None:
        self._keep = keep
        self._entries: list[T] = []
        self.position = 0

    def append(self, entry: T) -> None:
        self._entries.append(entry)
        self.position += 1
        if len(self._entries) > 2 * self._keep:
            del self._entries[: self._keep]

    def extend(self, entries: list[T]) -> None:
        if len(entries) > self._keep // 2:
            # Starting over is then as quick as catching up.
            self.truncate()
        else:
            self._entries += entries
            self.position += len(entries)
            del self._entries[: -2 * self._keep]

    def truncate(self) -> None:
        """Make every reader start over."""
        self._entries.clear()
        self.position += 1

    def since(self, position: int) -> list[T] | None:
        behind = self.position - position
        return None if behind > len(self._entries) else self._entries[len(self._entries) - behind :]


class Cursor(Generic[T]):
    __slots__ = ("_journal", "_position")

    def __init__(self, journal: Journal[T]) -> None:
        self._journal = journal
        self._position = journal.position

    def drain(self) -> list[T] | None:
        """The entries since the last call, or None if the reader is too far behind."""
        position, self._position = self._position, self._journal.position
        return [] if position == self._position else self._journal.since(position)
