"""Keeps a rule that hangs for some pods from holding up the scheduler, which waits for each call."""

from collections.abc import Hashable
from typing import NamedTuple

FIRST_SECONDS = 5.0
LONGEST_SECONDS = 60.0
_MAX_FRAGMENTS = 4096


class _Pause(NamedTuple):
    seconds: float
    until: float


class Pauses:
    """By fragment, and apart from the cache, so that they hold for opted-out pods too."""

    def __init__(self) -> None:
        self._pauses: dict[Hashable, _Pause] = {}

    def holds(self, fragment: Hashable, now: float) -> bool:
        return fragment in self._pauses and now < self._pauses[fragment].until

    def note_timeout(self, fragment: Hashable, now: float) -> None:
        if self.holds(fragment, now):  # Questions that were under way together count once.
            return
        last = self._pauses.pop(fragment, None)
        seconds = min(2 * last.seconds, LONGEST_SECONDS) if last else FIRST_SECONDS
        self._pauses[fragment] = _Pause(seconds, now + seconds)
        if len(self._pauses) > _MAX_FRAGMENTS:
            del self._pauses[next(iter(self._pauses))]

    def note_answer(self, fragment: Hashable) -> None:
        self._pauses.pop(fragment, None)
