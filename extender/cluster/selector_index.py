"""Finds the selectors that match a set of labels without trying them all."""

from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

from extender.model.selectors import NAMESPACE, Selector, matches

T = TypeVar("T", bound=Hashable)
_Label = tuple[str, str]

# No label has this key, not even a pseudo-label.
_UNANCHORED: _Label = ("<>", "")
# Most pods share their namespace with many others, so it is chosen only once a label is this crowded.
_NAMESPACE_HANDICAP = 4


class SelectorIndex(Generic[T]):
    """Each item is filed under the labels that the least crowded `In` requirement of its selector allows."""

    def __init__(self) -> None:
        self._buckets: dict[_Label, dict[T, Selector]] = {}
        self._anchors: dict[T, list[_Label]] = {}

    def add(self, item: T, selector: Selector) -> None:
        if item in self._anchors:
            return
        choices = [[(each.key, value) for value in each.values] for each in selector if each.operator == "In"]
        self._anchors[item] = anchors = min(choices, key=self._crowding, default=[_UNANCHORED])
        for label in anchors:
            self._buckets.setdefault(label, {})[item] = selector

    def discard(self, item: T) -> None:
        for label in self._anchors.pop(item, ()):
            del self._buckets[label][item]
            if not self._buckets[label]:
                del self._buckets[label]

    def matching(self, labels: Mapping[str, str]) -> list[T]:
        if not self._buckets:
            return []
        return [
            item
            for bucket in filter(None, map(self._buckets.get, (_UNANCHORED, *labels.items())))
            for item, selector in bucket.items()
            if matches(selector, labels)
        ]

    def _crowding(self, labels: list[_Label]) -> int:
        handicap = _NAMESPACE_HANDICAP if labels and labels[0][0] == NAMESPACE else 0
        return handicap + sum(len(self._buckets.get(label, ())) for label in labels)
