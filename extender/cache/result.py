"""One predicate's answer on every node."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from extender.cluster.arrays import EVERY_ROW, Mask
from extender.cluster.cluster import Cluster
from extender.predicates.base import Codes, Predicate


class Result:
    __slots__ = ("__weakref__", "_cluster", "_discarded", "_stale", "codes", "predicate")
    codes: Codes
    _stale: Mask | None
    _discarded: bool

    def __init__(self, kind: type[Predicate[Any]], fragment: Hashable, cluster: Cluster) -> None:
        self._cluster = cluster
        self._build(kind, fragment)

    def catch_up(self) -> None:
        """Evaluate again only the rows that changed since the last use."""
        predicate = self.predicate
        if self._discarded or len(self.codes) != self._cluster.nodes.capacity:
            self._build(type(predicate), predicate.fragment)
            return
        changed = predicate.catch_up()
        if self._stale is not None:
            changed = None if changed is None else [*changed, *np.flatnonzero(self._stale).tolist()]
            self._stale = None
        if changed == []:
            return
        self._cluster.rows_evaluated += len(self._cluster.nodes if changed is None else changed)
        if changed is None:
            self.codes = predicate.evaluate(EVERY_ROW)
        elif len(changed) == 1:
            self.codes[changed[0]] = predicate.evaluate_row(changed[0])
        else:
            rows = np.array(changed, np.intp)
            self.codes[rows] = predicate.evaluate(rows)

    def invalidate(self, nodes: Mask | None) -> None:
        """None stands for all nodes, and also drops whatever the predicate has worked out."""
        if nodes is None or len(nodes) != len(self.codes):
            self._discarded = True
        else:
            self._stale = nodes if self._stale is None else self._stale | nodes

    def _build(self, kind: type[Predicate[Any]], fragment: Hashable) -> None:
        self.predicate = kind(fragment, self._cluster)
        self.codes = self.predicate.evaluate(EVERY_ROW)
        self._stale = None
        self._discarded = False
