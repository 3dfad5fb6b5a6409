"""Preferred pod affinity and anti-affinity, the pod's own and that of running pods."""

from typing import NamedTuple

import numpy as np

from extender.cluster.arrays import Rows, highest, lowest
from extender.cluster.cluster import Cluster
from extender.cluster.domains import counts_by_key
from extender.cluster.lookalikes import HeldTerm, selectable_labels
from extender.model.pod import Pod
from extender.model.profile import Profile
from extender.model.selectors import Selector, matches
from extender.scoring.base import MAX_SCORE, Scorer, Scores


class Pulls(NamedTuple):
    own: tuple[tuple[str, Selector, int], ...]
    others: tuple[tuple[HeldTerm, int], ...]
    """The terms of running pods, each with its weight under the profile."""


class InterPodAffinity(Scorer[Pulls]):
    name = "InterPodAffinity"

    def __init__(self, fragment: Pulls, cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        tallies = cluster.counts.tallies
        own = [(key, tallies.parts_matching(selector, weight)) for key, selector, weight in fragment.own]
        others = [
            (held.term.topology_key, [(tallies.holding(held), weight)]) for held, weight in fragment.others
        ]
        self._pulls = counts_by_key(self.nodes, (*own, *others))

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster, profile: Profile) -> Pulls | None:
        if profile.ignore_preferred_terms_of_existing_pods and not pod.terms.preferences:
            # The scheduler then skips their required terms too.
            return None
        namespaces = cluster.namespaces
        own = [
            (term.topology_key, namespaces.resolve(term), weight) for term, weight in pod.terms.preferences
        ]
        matching = cluster.counts.terms_pulling(selectable_labels(pod))
        others = sorted(
            (held, held.weight * (profile.hard_pod_affinity_weight if held.required else 1))
            for held in matching
            if namespaces.covers(held.term, pod.metadata.namespace)
        )
        return Pulls(tuple(own), tuple(others)) if own or others else None

    def counts_copies(self, pod: Pod) -> bool:
        labels = selectable_labels(pod)
        return any(matches(selector, labels) for _, selector, _ in self.fragment.own)

    def score(self, rows: Rows) -> Scores:
        raw = np.zeros(len(rows), np.int64)
        for counts in self._pulls:
            counts.refresh()
            raw += counts.held[counts.domain_of[rows]]
        least = lowest(raw)
        span = highest(raw) - least
        return (MAX_SCORE * ((raw - least) / span)).astype(np.int64) if span else 0
