"""Private copies of the counts behind a pod's spread and affinity, to which imagined pods can be added."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from extender.cluster.arrays import Integers, Mask, lowest
from extender.cluster.columns import ABSENT
from extender.cluster.eligibility import eligible_nodes
from extender.cluster.lookalikes import HeldTerm, selectable_labels
from extender.cluster.tallies import Tally
from extender.insight.site import Site
from extender.insight.survey import Survey
from extender.model.affinity import Term
from extender.model.placement import Spread
from extender.model.pod import Pod
from extender.model.selectors import Selector, matches
from extender.predicates.base import Codes
from extender.predicates.inter_pod_affinity import NOT_NEAR, OTHERS_RULE, OWN_RULE, InterPodAffinity
from extender.predicates.topology_spread import SKEWED, UNLABELLED, PodTopologySpread


class Batch(NamedTuple):
    """Imagined replicas of one pod, per node."""

    pod: Pod
    replicas: Integers


class Counts:
    """The pods that match a selector, or that hold an anti-affinity term, by topology domain."""

    def __init__(
        self, site: Site, key: str, counted: Selector | Term, pods: dict[int, int], among: Mask | None = None
    ) -> None:
        self.key = key
        self.counted = counted
        self.domain_of, self.values = site.domains(key)
        self._among = self.domain_of != ABSENT if among is None else among & (self.domain_of != ABSENT)
        self.existing = np.flatnonzero(np.bincount(self.domain_of[self._among]))
        self.totals: Integers = np.zeros(len(self.values), np.int64)
        by_row = np.zeros(site.cluster.nodes.capacity, np.int64)
        by_row[np.fromiter(pods, np.intp, len(pods))] = np.fromiter(pods.values(), np.int64, len(pods))
        self._add(
            site.gather(lambda part: by_row if part is site.cluster else np.zeros(part.nodes.capacity, int))
        )

    def includes(self, pod: Pod) -> bool:
        if isinstance(self.counted, Term):
            return self.counted in pod.terms.anti_affinity
        return matches(self.counted, selectable_labels(pod))

    def add(self, batch: Batch) -> None:
        if self.includes(batch.pod):
            self._add(batch.replicas)

    def per_node(self) -> Integers:
        return self.totals[self.domain_of]

    def _add(self, per_node: Integers) -> None:
        self.totals += np.bincount(self.domain_of, per_node * self._among, len(self.totals)).astype(np.int64)


class Skew(NamedTuple):
    spread: Spread
    counts: Counts

    @property
    def has_enough_domains(self) -> bool:
        return len(self.counts.existing) >= max(1, self.spread.min_domains)

    def limit(self) -> int:
        """The most matching pods that a domain may already have."""
        least = lowest(self.counts.totals[self.counts.existing]) if self.has_enough_domains else 0
        return least + self.spread.max_skew - self.spread.counts_itself


class Topology:
    """As in the predicates, what can be helped by a reserved pod is counted both with and without it."""

    def __init__(self, survey: Survey, others: Sequence[Pod] = ()) -> None:
        """`others` are the pods that may be added later, whose anti-affinity the class does not know of."""
        site, pod = survey.site, survey.pod
        tallies, rules = site.cluster.counts.tallies, survey.fragment(InterPodAffinity)
        self.skews = [
            Skew(spread, Counts(site, spread.topology_key, spread.counted, pods, _eligible(site, spread)))
            for spread in survey.fragment(PodTopologySpread) or ()
            for pods in _views(tallies.matching(spread.counted))
        ]
        self.attracts_itself = rules is not None and rules.attracts_itself
        self.near: list[list[Counts]] = []
        self.away: list[tuple[Counts, int]] = []
        if rules is not None:
            for pods in _views(tallies.matching(rules.near)) if rules.near_keys else ():
                self.near.append([Counts(site, key, rules.near, pods) for key in rules.near_keys])
            for key, selector in rules.away_from:
                self.away.append((Counts(site, key, selector, tallies.matching(selector).held), OWN_RULE))
        labels = selectable_labels(pod)
        repelling = set(rules.repelled_by if rules else ()) | {
            term
            for other in others
            for term in other.terms.anti_affinity
            if matches(term.selector, labels) and site.cluster.namespaces.covers(term, pod.metadata.namespace)
        }
        for term in sorted(repelling):
            holders = tallies.holding(HeldTerm(term, None)).held
            self.away.append((Counts(site, term.topology_key, term, holders), OTHERS_RULE))
        self._size = len(site.names)

    def add(self, batch: Batch) -> None:
        near = [counts for group in self.near for counts in group]
        for counts in (*(skew.counts for skew in self.skews), *near, *(counts for counts, _ in self.away)):
            counts.add(batch)

    def starts_a_group(self) -> bool:
        """Whether the next replica may go anywhere, and the others must then follow it."""
        return any(map(self._is_first, self.near))

    def spread_codes(self, skews: Sequence[Skew]) -> Codes:
        codes = np.zeros(self._size, np.uint8)
        for skew in reversed(skews):
            codes[skew.counts.per_node() > skew.limit()] = SKEWED
            codes[skew.counts.domain_of == ABSENT] = UNLABELLED
        return codes

    def affinity_codes(self) -> Codes:
        codes = np.zeros(self._size, np.uint8)
        for counts, code in reversed(self.away):
            codes[counts.per_node() > 0] = code
        for group in self.near:
            first = self._is_first(group)
            for counts in group:
                codes[counts.domain_of == ABSENT if first else counts.per_node() == 0] = NOT_NEAR
        return codes

    def _is_first(self, group: list[Counts]) -> bool:
        return self.attracts_itself and not any(counts.totals.any() for counts in group)


def _views(tally: Tally) -> list[dict[int, int]]:
    return [tally.placed, tally.held] if tally.reserved else [tally.placed]


def _eligible(site: Site, spread: Spread) -> Mask:
    return site.gather(lambda part: eligible_nodes(part.nodes, spread.eligibility))
