"""Per-node counts of the pods that match a selector or hold a term, kept current on each pod event."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from weakref import WeakValueDictionary, finalize

import numpy as np

from extender.cluster.journal import Journal
from extender.cluster.lookalikes import HeldTerm, LookalikeIndex, Lookalikes, RowCounts, count_pods
from extender.cluster.selector_index import SelectorIndex
from extender.model.selectors import Selector, signed_parts

# A tally lives while a result reads it. The newest are also kept, for pods that bypass the cache.
_RECENT = 256
# A dict's cost for each row, and all that a tally takes besides.
_BYTES_PER_ROW, _BYTES_BESIDES = 40, 2048


class Tally:
    def __init__(self, own: Callable[[], Iterator[Lookalikes]], base: "Tally | None") -> None:
        self._own, self._base = own, base
        self._readers = 0
        self.changes = Journal[tuple[int, bool, int]](keep=256)
        found: list[RowCounts] = [*own(), *([base] if base else ())]
        placed, held = [each.placed for each in found], [each.held for each in found]
        self.placed: dict[int, int] = _summed(placed)
        self.held: dict[int, int] = self.placed if held == placed else _summed(held)
        self.reserved = 0 if held == placed else sum(self.held.values()) - sum(self.placed.values())

    def lookalikes(self) -> Iterator[Lookalikes]:
        """The groups of live pods that it counts."""
        return self._base.lookalikes() if self._base else self._own()

    def add_reader(self) -> int:
        """Returns the bytes that this reader is charged: all for the first, half for the second and so on."""
        self._readers += 1
        return (_BYTES_BESIDES + 2 * _BYTES_PER_ROW * len(self.held)) // self._readers

    def record(self, pods: list[tuple[int, int]], reserved: bool) -> None:
        count_pods(self, pods, reserved)
        if reserved:
            self.reserved += sum(number for _, number in pods)
        self.changes.extend([(row, reserved, number) for row, number in pods])


Parts = list[tuple[Tally, int]]
"""Tallies to be added up, each times its weight."""


class Tallies:
    """With a `base`, each tally starts as the sum of that one's and what `lookalikes` has."""

    def __init__(self, lookalikes: LookalikeIndex, base: "Tallies | None") -> None:
        self._lookalikes, self._base = lookalikes, base
        self._by_selector = WeakValueDictionary[Selector, Tally]()
        self._by_term = WeakValueDictionary[HeldTerm, Tally]()
        self._selectors = SelectorIndex[Selector]()
        self._abandoned: list[Selector] = []
        self._recent = deque[Tally](maxlen=_RECENT)

    def matching(self, selector: Selector) -> Tally:
        tally = self._by_selector.get(selector)
        if tally is None:
            self._forget_abandoned()
            base = self._base.matching(selector) if self._base else None
            tally = self._by_selector[selector] = Tally(partial(self._lookalikes.matching, selector), base)
            self._selectors.add(selector, selector)
            # Only noted here, since a finalizer can run in the middle of a walk over the index.
            finalize(tally, self._abandoned.append, selector).atexit = False
            self._recent.append(tally)
        return tally

    def parts_matching(self, selector: Selector, weight: int = 1) -> Parts:
        """The same count as `matching`, from tallies that more selectors can share."""
        return [(self.matching(part), sign * weight) for part, sign in signed_parts(selector)]

    def holding(self, term: HeldTerm) -> Tally:
        tally = self._by_term.get(term)
        if tally is None:
            base = self._base.holding(term) if self._base else None
            tally = self._by_term[term] = Tally(partial(self._lookalikes.holding, term), base)
            self._recent.append(tally)
        return tally

    def record(self, group: Lookalikes, pods: list[tuple[int, int]], reserved: bool) -> None:
        for selector in self._selectors.matching(group.labels):
            if (tally := self._by_selector.get(selector)) is not None:
                tally.record(pods, reserved)
        for term in group.held_terms:
            if (tally := self._by_term.get(term)) is not None:
                tally.record(pods, reserved)

    def _forget_abandoned(self) -> None:
        while self._abandoned:
            selector = self._abandoned.pop()
            if selector not in self._by_selector:
                self._selectors.discard(selector)


def _summed(parts: list[dict[int, int]]) -> dict[int, int]:
    if len(parts) < 2:
        return dict(*parts)
    rows = np.fromiter(chain.from_iterable(parts), np.intp)
    totals = np.bincount(rows, np.fromiter(chain.from_iterable(map(dict.values, parts)), np.int64))
    occupied = np.flatnonzero(totals > 0)
    return dict(zip(occupied.tolist(), totals[occupied].astype(np.int64).tolist(), strict=True))
