"""Scores, from scorers that are kept and shared by fragment."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from extender.cache.segmented_lru import SegmentedLru
from extender.cluster.arrays import Integers, Rows
from extender.cluster.cluster import Cluster
from extender.model.config import ScoringConfig
from extender.model.pod import Pod
from extender.scoring import weighted_scorers
from extender.scoring.base import MAX_SCORE, Scorer


class ScoreCache:
    def __init__(self, cluster: Cluster, config: ScoringConfig, capacity: int) -> None:
        self._cluster = cluster
        self._weights = weighted_scorers(config)
        self._scorers = SegmentedLru[tuple[type, Hashable], Scorer[Any]](capacity)
        self.highest_total = MAX_SCORE * sum(self._weights.values())

    def parts(self, pod: Pod, rows: Rows, *, bypass: bool) -> Iterator[tuple[str, int, Integers]]:
        """Name, weight and scores of each scorer that has something to say."""
        for kind, weight in self._weights.items():
            fragment = kind.fragment_of(pod, self._cluster)
            if fragment is not None:
                scorer = kind(fragment, self._cluster) if bypass else self._scorer(kind, fragment)
                yield kind.name, weight, scorer.score(rows)

    def totals(self, pod: Pod, rows: Rows, *, bypass: bool) -> Integers:
        total = np.zeros(len(rows), np.int64)
        for _, weight, scores in self.parts(pod, rows, bypass=bypass):
            total += scores if weight == 1 else scores * weight
        return total

    def clear(self) -> None:
        self._scorers.clear()

    def _scorer(self, kind: type[Scorer[Any]], fragment: Hashable) -> Scorer[Any]:
        key = (kind, fragment)
        scorer = self._scorers.get(key)
        if scorer is None:
            scorer = kind(fragment, self._cluster)
            self._scorers.add(key, scorer)
        else:
            self._scorers.promote(key)
        return scorer
