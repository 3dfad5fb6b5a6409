"""Scores, from scorers that are kept and shared by fragment."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from extender.cache.segmented_lru import SegmentedLru
from extender.cluster.arrays import Integers, Rows
from extender.cluster.cluster import Cluster
from extender.model.config import ScoringConfig
from extender.model.pod import Pod
from extender.scoring import weighted_scorers
from extender.scoring.base import MAX_SCORE, Scorer, Scores


class ScoreCache:
    def __init__(self, cluster: Cluster, config: ScoringConfig, capacity: int) -> None:
        self._cluster = cluster
        self._weights = weighted_scorers(config)
        self._scorers = SegmentedLru[tuple[type, Hashable], Scorer[Any]](capacity)
        self.highest_total = MAX_SCORE * sum(self._weights.values())

    def parts(self, pod: Pod, rows: Rows, *, bypass: bool) -> list[tuple[str, int, Scores]]:
        """Name, weight and scores of each scorer that has something to say."""
        cluster = self._cluster
        return [
            (
                kind.name,
                weight,
                (kind(fragment, cluster) if bypass else self._scorer(kind, fragment)).score(rows),
            )
            for kind, weight in self._weights.items()
            if (fragment := kind.fragment_of(pod, cluster)) is not None
        ]

    def totals(self, pod: Pod, rows: Rows, *, bypass: bool) -> Integers:
        common, weights, vectors = 0, [], []
        for _, weight, scores in self.parts(pod, rows, bypass=bypass):
            if isinstance(scores, int):
                common += weight * scores
            else:
                weights.append(weight)
                vectors.append(scores)
        totals: Integers = np.dot(weights, vectors) if vectors else np.zeros(len(rows), np.int64)
        return totals + common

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
