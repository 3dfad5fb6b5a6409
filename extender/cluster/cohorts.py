"""Pods that selectors and affinity cannot tell apart, grouped so that each group is matched once."""

from collections.abc import Iterator
from typing import NamedTuple

from extender.cluster.selector_index import SelectorIndex
from extender.model.affinity import PodTerms, Term
from extender.model.meta import Labels
from extender.model.pod import Pod
from extender.model.selectors import CONTROLLER, NAMESPACE, TERMINATING, Selector, matches


class Traits(NamedTuple):
    labels: tuple[tuple[str, str], ...]
    terms: PodTerms
    priority: int


class HeldTerm(NamedTuple):
    """A term of a pod that holds room. `weight` is None for required anti-affinity."""

    term: Term
    weight: int | None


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


class RowCounts:
    """Pods per node row. `held` counts reservations too, `placed` does not."""

    __slots__ = ("held", "placed")

    def __init__(self) -> None:
        self.placed: dict[int, int] = {}
        self.held: dict[int, int] = {}

    def add(self, row: int, reserved: bool, sign: int) -> None:
        for counts in (self.held,) if reserved else (self.held, self.placed):
            if total := counts.pop(row, 0) + sign:
                counts[row] = total


class Cohort(RowCounts):
    __slots__ = ("held_terms", "labels", "traits")

    def __init__(self, traits: Traits) -> None:
        super().__init__()
        self.traits = traits
        self.labels = dict(traits.labels)
        # A term that a pod lists twice pulls twice.
        weights: dict[Term, int] = {}
        for term, weight in traits.terms.pulls():
            weights[term] = weights.get(term, 0) + weight
        repelling = [HeldTerm(term, None) for term in traits.terms.anti_affinity]
        self.held_terms = (*repelling, *(HeldTerm(*pull) for pull in weights.items()))


class Cohorts:
    def __init__(self) -> None:
        self.repelling_terms = SelectorIndex[HeldTerm]()
        self.pulling_terms = SelectorIndex[HeldTerm]()
        self.repelling_version = 0
        self._by_traits: dict[Traits, Cohort] = {}
        self._by_label: dict[tuple[str, str], set[Cohort]] = {}
        self._by_term: dict[HeldTerm, set[Cohort]] = {}

    def get(self, traits: Traits) -> Cohort:
        cohort = self._by_traits.get(traits)
        if cohort is None:
            cohort = self._by_traits[traits] = Cohort(traits)
            for label in traits.labels:
                self._by_label.setdefault(label, set()).add(cohort)
            for held in cohort.held_terms:
                if held not in self._by_term:
                    self._by_term[held] = set()
                    self._index_of(held).add(held, held.term.selector)
                    self.repelling_version += held.weight is None
                self._by_term[held].add(cohort)
        return cohort

    def drop(self, cohort: Cohort) -> None:
        del self._by_traits[cohort.traits]
        for label in cohort.traits.labels:
            self._by_label[label].remove(cohort)
            if not self._by_label[label]:
                del self._by_label[label]
        for held in cohort.held_terms:
            self._by_term[held].remove(cohort)
            if not self._by_term[held]:
                del self._by_term[held]
                self._index_of(held).discard(held)
                self.repelling_version += held.weight is None

    def matching(self, selector: Selector) -> Iterator[Cohort]:
        choices = [
            [self._by_label.get((each.key, value), ()) for value in each.values]
            for each in selector
            if each.operator == "In"
        ]
        groups = min(choices, key=lambda sets: sum(map(len, sets))) if choices else [self._by_traits.values()]
        return (cohort for group in groups for cohort in group if matches(selector, cohort.labels))

    def holding(self, term: HeldTerm) -> Iterator[Cohort]:
        return iter(self._by_term.get(term, ()))

    def _index_of(self, held: HeldTerm) -> SelectorIndex[HeldTerm]:
        return self.repelling_terms if held.weight is None else self.pulling_terms
