"""Pods that selectors and affinity cannot tell apart, grouped so that each group is matched once."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, Protocol

import msgspec

from extender.cluster.selector_index import SelectorIndex
from extender.model.affinity import PodTerms, Term
from extender.model.meta import Labels
from extender.model.pod import Pod
from extender.model.selectors import (
    CONTROLLER,
    MAX_SELECTOR_TERMS,
    NAMESPACE,
    NOTHING,
    TERMINATING,
    Requirement,
    Selector,
    matches,
    signed_parts,
)
from extender.model.term_limits import MAX_POD_TERMS


class Traits(msgspec.Struct, frozen=True, gc=False, cache_hash=True):
    labels: tuple[tuple[str, str], ...]
    terms: PodTerms
    priority: int


class HeldTerm(NamedTuple):
    """A term of a pod that holds room, or one of its `signed_parts`. Only sums of weights have a meaning."""

    term: Term
    weight: int
    required: bool = False
    """Whether it is required affinity, whose weight is the profile's."""
    repels: bool = False
    """Whether it is required anti-affinity. Other terms only move scores."""
    in_bulk: bool = False
    """Whether it is found through its `_Bulk`, and in no index."""


def selectable_labels(pod: Pod) -> Labels:
    metadata = pod.metadata
    labels = metadata.labels | {NAMESPACE: metadata.namespace}
    if controller := metadata.controller:
        labels[CONTROLLER] = controller.uid
    if metadata.deletion_timestamp:
        labels[TERMINATING] = ""
    return labels


def traits_of(pod: Pod) -> Traits:
    return Traits(tuple(sorted(selectable_labels(pod).items())), pod.terms, pod.spec.priority)


class RowCounts(Protocol):
    """Pods per node row. `held` counts reservations too, `placed` does not.

    The two are one dict until a pod is reserved.
    """

    placed: dict[int, int]
    held: dict[int, int]


def count_pods(counts: RowCounts, pods: list[tuple[int, int]], reserved: bool) -> None:
    """`pods` has rows, each with how many pods come or go."""
    if reserved and counts.held is counts.placed:
        counts.held = counts.placed.copy()
    for per_row in (
        (counts.held,) if reserved or counts.held is counts.placed else (counts.held, counts.placed)
    ):
        for row, number in pods:
            if total := per_row.pop(row, 0) + number:
                per_row[row] = total


class Lookalikes(msgspec.Struct, eq=False, gc=False):
    traits: Traits
    labels: Labels
    held_terms: tuple[HeldTerm, ...]
    placed: dict[int, int]
    held: dict[int, int]


class _Bulk:
    """The anti-affinity of a pod that is past the limits on terms, and that someone else has placed."""

    def __init__(self, terms: tuple[Term, ...]) -> None:
        self.held = tuple([HeldTerm(term, 1, repels=True, in_bulk=True) for term in terms])
        self._keys = {each.key for term in terms for each in term.selector}
        self._remembered = lru_cache(maxsize=256)(self._match)

    def matching(self, labels: Labels) -> list[HeldTerm]:
        return self._remembered(frozenset(label for label in labels.items() if label[0] in self._keys))

    def _match(self, read: frozenset[tuple[str, str]]) -> list[HeldTerm]:
        """Of the terms that differ only in their selector, one is enough to close the domain."""
        labels = dict(read)
        found = (each for each in self.held if matches(each.term.selector, labels))
        return list({each.term._replace(selector=()): each for each in found}.values())


_bulk_of = lru_cache(maxsize=8)(_Bulk)


def _is_past_limits(terms: PodTerms) -> bool:
    repelling = terms.anti_affinity
    return len(repelling) > MAX_POD_TERMS or any(
        len(each.selector) > MAX_SELECTOR_TERMS for each in repelling
    )


@lru_cache(maxsize=4096)
def held_terms(terms: PodTerms) -> tuple[HeldTerm, ...]:
    whole = [HeldTerm(term, 1, repels=True) for term in terms.anti_affinity]
    whole += [HeldTerm(*pull) for pull in terms.pulls()]
    # A part that a pod has twice weighs twice.
    weights = Counter[HeldTerm]()
    for held in whole:
        for part, sign in signed_parts(held.term.selector):
            weights[held._replace(term=held.term._replace(selector=part), weight=0)] += sign * held.weight
    return tuple(
        [held._replace(weight=weight) for held, weight in weights.items() if weight or not held.repels]
    )


def _with_namespaces(term: Term) -> Selector:
    """A namespace selector is left to the reader, since a namespace's labels can change."""
    if term.namespace_selector != NOTHING:
        return term.selector
    return (Requirement(NAMESPACE, "In", term.namespaces), *term.selector)


class LookalikeIndex:
    def __init__(self) -> None:
        self.repelling_terms = SelectorIndex[HeldTerm]()
        self.pulling_terms = SelectorIndex[HeldTerm]()
        self.repelling_version = 0
        self._by_traits: dict[Traits, Lookalikes] = {}
        # Dicts and not sets: the garbage collector skips a dict that holds nothing of interest to it.
        self._by_label: dict[tuple[str, str], dict[Lookalikes, None]] = {}
        self._by_term: dict[HeldTerm, set[Lookalikes]] = {}
        self._bulks: dict[Lookalikes, _Bulk] = {}

    def get(self, traits: Traits) -> Lookalikes:
        group = self._by_traits.get(traits)
        if group is None:
            bulk = _bulk_of(traits.terms.anti_affinity) if _is_past_limits(traits.terms) else None
            terms = bulk.held if bulk else held_terms(traits.terms)
            pods: dict[int, int] = {}
            group = self._by_traits[traits] = Lookalikes(traits, dict(traits.labels), terms, pods, pods)
            if bulk:
                self._bulks[group] = bulk
                self.repelling_version += 1
            for label in traits.labels:
                self._by_label.setdefault(label, {})[group] = None
            for held in group.held_terms:
                if held not in self._by_term:
                    self._by_term[held] = set()
                    if not bulk:
                        self._index_of(held).add(held, _with_namespaces(held.term))
                    self.repelling_version += held.repels
                self._by_term[held].add(group)
        return group

    def drop(self, group: Lookalikes) -> None:
        del self._by_traits[group.traits]
        if self._bulks.pop(group, None):
            self.repelling_version += 1
        for label in group.traits.labels:
            del self._by_label[label][group]
            if not self._by_label[label]:
                del self._by_label[label]
        for held in group.held_terms:
            self._by_term[held].remove(group)
            if not self._by_term[held]:
                del self._by_term[held]
                self._index_of(held).discard(held)
                self.repelling_version += held.repels

    def matching(self, selector: Selector) -> Iterator[Lookalikes]:
        choices = [
            [self._by_label.get((each.key, value), ()) for value in each.values]
            for each in selector
            if each.operator == "In"
        ]
        groups = min(choices, key=lambda sets: sum(map(len, sets))) if choices else [self._by_traits.values()]
        return (group for bucket in groups for group in bucket if matches(selector, group.labels))

    def terms_repelling(self, labels: Labels) -> list[HeldTerm]:
        found = self.repelling_terms.matching(labels)
        for bulk in set(self._bulks.values()) if self._bulks else ():
            found += bulk.matching(labels)
        return found

    def holding(self, term: HeldTerm) -> Iterator[Lookalikes]:
        return iter(self._by_term.get(term, ()))

    def _index_of(self, held: HeldTerm) -> SelectorIndex[HeldTerm]:
        return self.repelling_terms if held.repels else self.pulling_terms
