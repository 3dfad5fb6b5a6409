"""Per-node counts of the pods that match a selector or hold a term, kept current on each pod event."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from weakref import WeakValueDictionary, finalize

import numpy as np

from extender.cluster.journal import Journal
from extender.cluster.lookalikes import HeldTerm, LookalikeIndex, Lookalikes, count_pod
from extender.cluster.selector_index import SelectorIndex
from extender.model.selectors import Selector

# A tally lives while a result reads it. The newest are also kept, for pods that bypass the cache.
_RECENT = 256


class Tally:
    def __init__(self, lookalikes: Callable[[], Iterator[Lookalikes]]) -> None:
        self.lookalikes = lookalikes
        self.changes = Journal[tuple[int, bool, int]](keep=256)
        found = list(lookalikes())
        placed, held = [each.placed for each in found], [each.held for each in found]
        self.placed = _summed(placed)
        self.held = self.placed.copy() if held == placed else _summed(held)
        self.reserved = sum(self.held.values()) - sum(self.placed.values())

    def record(self, row: int, reserved: bool, sign: int) -> None:
        count_pod(self, row, reserved, sign)
        self.reserved += reserved * sign
        self.changes.append((row, reserved, sign))


class Tallies:
    def __init__(self, lookalikes: LookalikeIndex) -> None:
        self._lookalikes = lookalikes
        self._by_selector = WeakValueDictionary[Selector, Tally]()
        self._by_term = WeakValueDictionary[HeldTerm, Tally]()
        self._selectors = SelectorIndex[Selector]()
        self._abandoned: list[Selector] = []
        self._recent = deque[Tally](maxlen=_RECENT)

    def matching(self, selector: Selector) -> Tally:
        tally = self._by_selector.get(selector)
        if tally is None:
            self._forget_abandoned()
            tally = self._by_selector[selector] = Tally(partial(self._lookalikes.matching, selector))
            self._selectors.add(selector, selector)
            # Only noted here, since a finalizer can run in the middle of a walk over the index.
            finalize(tally, self._abandoned.append, selector).atexit = False
            self._recent.append(tally)
        return tally

    def holding(self, term: HeldTerm) -> Tally:
        tally = self._by_term.get(term)
        if tally is None:
            tally = self._by_term[term] = Tally(partial(self._lookalikes.holding, term))
            self._recent.append(tally)
        return tally

    def record(self, group: Lookalikes, row: int, reserved: bool, sign: int) -> None:
        for selector in self._selectors.matching(group.labels):
            if (tally := self._by_selector.get(selector)) is not None:
                tally.record(row, reserved, sign)
        for term in group.held_terms:
            if (tally := self._by_term.get(term)) is not None:
                tally.record(row, reserved, sign)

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
    occupied = np.flatnonzero(totals)
    return dict(zip(occupied.tolist(), totals[occupied].astype(np.int64).tolist(), strict=True))
