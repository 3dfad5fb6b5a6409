"""Scores, from scorers that are kept and shared by fragment."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from extender.cache.segmented_lru import SegmentedLru
from extender.cache.size import BYTES_PER_CLASS, slots_for
from extender.cluster.arrays import Integers, Rows
from extender.cluster.cluster import Cluster
from extender.model.config import Config
from extender.model.pod import Pod
from extender.model.profile import Profile
from extender.scoring import scoring_profile, weighted_scorers
from extender.scoring.base import MAX_SCORE, Scorer, Scores


class ScoreCache:
    def __init__(self, cluster: Cluster, config: Config) -> None:
        self._cluster = cluster
        self._config = config.scoring
        self._scorers = SegmentedLru[tuple[type, Hashable, int], Scorer[Any]](2 * config.cache.max_classes)

    def highest_total(self, pod: Pod) -> int:
        return MAX_SCORE * sum(weighted_scorers(self._profile_of(pod)).values())

    def fragments(self, pod: Pod) -> tuple[tuple[type[Scorer[Any]], int, Hashable], ...]:
        """Each scorer that has something to say, with its weight and all that it reads of the pod."""
        cluster, profile = self._cluster, self._profile_of(pod)
        found = [
            (kind, weight, kind.fragment_of(pod, cluster, profile))
            for kind, weight in weighted_scorers(profile).items()
        ]
        return tuple([each for each in found if each[2] is not None])

    def tendency(self, pod: Pod) -> tuple[bool, bool]:
        """Whether a copy of the pod draws the next to its node, and whether it moves other nodes' scores.

        Both together mean that nothing can be foreseen, and the solver places one pod per round.
        """
        scorers = [self._scorer(kind, fragment) for kind, _, fragment in self.fragments(pod)]
        if not all(each.is_monotone for each in scorers):
            return True, True
        return any(each.packs for each in scorers), any(each.counts_copies(pod) for each in scorers)

    def parts(self, pod: Pod, rows: Rows, *, bypass: bool) -> list[tuple[str, int, Scores]]:
        """Name, weight and scores of each scorer that has something to say."""
        cluster = self._cluster
        return [
            (
                kind.name,
                weight,
                (kind(fragment, cluster) if bypass else self._scorer(kind, fragment)).score(rows),
            )
            for kind, weight, fragment in self.fragments(pod)
        ]

    def totals(self, pod: Pod, rows: Rows, *, bypass: bool) -> Integers:
        return total_of(self.parts(pod, rows, bypass=bypass), len(rows))

    def clear(self) -> None:
        self._scorers.clear()

    def _profile_of(self, pod: Pod) -> Profile:
        return scoring_profile(self._cluster.profile_of(pod), self._config)

    def _scorer(self, kind: type[Scorer[Any]], fragment: Hashable) -> Scorer[Any]:
        # With the rows, since a scorer grows with them and its size is taken once.
        key = (kind, fragment, self._cluster.nodes.capacity)
        scorer = self._scorers.get(key)
        if scorer is None:
            scorer = kind(fragment, self._cluster)
            self._scorers.add(key, scorer, slots_for(fragment, [scorer], slot=BYTES_PER_CLASS // 2))
        else:
            self._scorers.promote(key)
        return scorer


def total_of(parts: list[tuple[str, int, Scores]], nodes: int) -> Integers:
    totals, everywhere = np.zeros(nodes, np.int64), 0
    for _, weight, scores in parts:
        if isinstance(scores, int):
            everywhere += weight * scores
        else:
            totals += scores if weight == 1 else weight * scores
    totals += everywhere
    return totals
