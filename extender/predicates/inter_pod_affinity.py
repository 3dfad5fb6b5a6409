"""Required pod affinity and anti-affinity, the pod's own and that of running pods."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from extender.cluster.arrays import Mask, Rows, Where
from extender.cluster.cluster import Cluster
from extender.cluster.columns import ABSENT
from extender.cluster.domains import DomainCounts, counts_by_key
from extender.cluster.lookalikes import HeldTerm, held_terms, selectable_labels
from extender.cluster.tallies import Tally
from extender.model.affinity import Term
from extender.model.pod import Pod
from extender.model.selectors import Selector, conjunction, matches
from extender.predicates.base import UNLIMITED, Codes, DomainLimit, Predicate, merged

NOT_NEAR, OWN_RULE, OTHERS_RULE = 1, 2, 3


class Rules(NamedTuple):
    near: Selector
    """A pod attracts only if it matches all affinity terms at once."""
    near_keys: tuple[str, ...]
    attracts_itself: bool
    away_from: tuple[tuple[str, Selector], ...]
    repelled_by: tuple[Term | HeldTerm, ...]
    """The parts of running pods' terms that select this pod. An ordinary one is given bare."""

    @property
    def repelling(self) -> list[HeldTerm]:
        return [_once(each) if isinstance(each, Term) else each for each in self.repelled_by]


def _once(term: Term) -> HeldTerm:
    return HeldTerm(term, 1, repels=True)


class InterPodAffinity(Predicate[Rules]):
    name = "InterPodAffinity"
    messages = (
        "node(s) didn't match pod affinity rules",
        "node(s) didn't match pod anti-affinity rules",
        "node(s) didn't satisfy existing pods anti-affinity rules",
    )
    replaces_plugin = depends_on_pods = True

    def __init__(self, fragment: Rules, cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        nodes, tallies = cluster.nodes, cluster.counts.tallies
        self._near = [
            DomainCounts(nodes, tallies.parts_matching(fragment.near), key) for key in fragment.near_keys
        ]
        others = [
            (each.term.topology_key, [(tallies.holding(each), each.weight)]) for each in fragment.repelling
        ]
        own = [(key, tallies.parts_matching(selector)) for key, selector in fragment.away_from]
        # In reverse order of precedence, since a later code overwrites an earlier one.
        self._away = [
            (counts, code)
            for terms, code in ((others, OTHERS_RULE), (own, OWN_RULE))
            for counts in counts_by_key(nodes, terms)
        ]
        self._first = self._is_first()

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Rules | None:
        if pod.over_limit:
            return None
        namespaces, terms = cluster.namespaces, pod.terms
        labels = selectable_labels(pod)
        repelling = cluster.counts.terms_repelling(labels)
        if not (repelling or terms.affinity or terms.anti_affinity):
            return None
        # With its own terms in from the start, the first replica to run does not change the others' class.
        repelling.update(
            each for each in held_terms(terms) if each.repels and matches(each.term.selector, labels)
        )
        in_scope = sorted(each for each in repelling if namespaces.covers(each.term, pod.metadata.namespace))
        near = conjunction(each for term in terms.affinity for each in namespaces.resolve(term))
        rules = Rules(
            near,
            tuple(sorted({term.topology_key for term in terms.affinity})),
            matches(near, labels),
            tuple(sorted({(term.topology_key, namespaces.resolve(term)) for term in terms.anti_affinity})),
            tuple([each.term if each == _once(each.term) else each for each in in_scope]),
        )
        return rules if rules.near_keys or rules.away_from or rules.repelled_by else None

    def catch_up(self) -> list[int] | None:
        rows = merged(counts.refresh() for counts in (*self._near, *(counts for counts, _ in self._away)))
        if rows == []:
            return rows
        before, self._first = self._first, self._is_first()
        return rows if before == self._first else None

    def evaluate(self, rows: Where) -> Codes:
        codes = np.zeros(len(self.nodes.alive[rows]), np.uint8)
        for counts, code in self._away:
            if counts.has_domains:
                codes[counts.held[counts.domain_of[rows]] > 0] = code
        # Affinity must hold both with and without the reserved pods, which may never arrive.
        first_placed, first_held = self._first
        for counts in self._near:
            domains = counts.domain_of[rows]
            if first_held:
                codes[domains == ABSENT] = NOT_NEAR
            else:
                codes[(counts.held if first_placed else counts.placed)[domains] == 0] = NOT_NEAR
        return codes

    def domain_limits(self, pod: Pod) -> list[DomainLimit] | None:
        if self._near and any(self._first):
            # The first pod decides where the others may go.
            return None
        labels = selectable_labels(pod)
        keys = {key for key, selector in self.fragment.away_from if matches(selector, labels)}
        limits = []
        for column in map(self.nodes.labels.column, sorted(keys)):
            # A node that passes has no such pod in its domain. One without the label takes any number.
            pods = np.zeros(len(column.values), np.int64)
            pods[ABSENT] = -UNLIMITED
            limits.append(DomainLimit(column.ids, pods, 0))
        return limits

    def curable(self, rows: Rows, codes: Codes) -> Mask:
        return codes > NOT_NEAR

    def obstacles(self) -> Iterable[Tally]:
        return [counts.tally for counts, _ in self._away]

    def _is_first(self) -> tuple[bool, bool]:
        """Whether the pod may start its own group: judged without, and with, the reserved pods."""
        if not self.fragment.attracts_itself:
            return False, False
        return not any(each.placed.any() for each in self._near), not any(
            each.held.any() for each in self._near
        )
