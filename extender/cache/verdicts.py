"""A class's answer on every node, as read from its results."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from extender.cache.identity import ClassKey
from extender.cache.result import Result
from extender.cache.rule_verdicts import NO_RULES, RuleVerdicts
from extender.cluster.arrays import EVERY_ROW, Mask, Rows, Where
from extender.cluster.cluster import Cluster
from extender.predicates import PREDICATES
from extender.predicates.base import Predicate


class Failure(NamedTuple):
    """Nodes that fail first on the same predicate, for the same reasons."""

    predicate: Predicate[Any] | None
    """None for a rule of the user's."""
    reasons: tuple[str, ...]
    curable: bool
    rows: Rows


class Verdicts:
    """Current as of the last `catch_up`. With rules, reading them can raise Unanswered."""

    __slots__ = ("_cluster", "_nodes", "results", "rules")

    def __init__(self, results: list[Result], cluster: Cluster, rules: RuleVerdicts = NO_RULES) -> None:
        self.results = results
        self.rules = rules
        self._cluster = cluster
        self._nodes = cluster.nodes

    @classmethod
    def fresh(cls, key: ClassKey, cluster: Cluster) -> "Verdicts":
        """Shares nothing with the cache."""
        parts = zip(PREDICATES, key.fragments, strict=True)
        return cls(
            [Result(kind, fragment, cluster) for kind, fragment in parts if fragment is not None], cluster
        )

    def with_rules(self, rules: RuleVerdicts) -> "Verdicts":
        return Verdicts(self.results, self._cluster, rules)

    def without(self, names: Collection[str]) -> "Verdicts":
        results = [each for each in self.results if each.predicate.name not in names]
        return Verdicts(results, self._cluster, self.rules)

    def catch_up(self) -> None:
        for result in self.results:
            result.catch_up()

    def fits(self, rows: Where = EVERY_ROW) -> Mask:
        refused = ~self._nodes.alive[rows]
        for result in self.results:
            np.logical_or(refused, result.codes[rows], out=refused)
        if self.rules is NO_RULES:
            return ~refused
        return self.rules.narrow(np.arange(len(refused)) if isinstance(rows, slice) else rows, ~refused)

    def fits_row(self, row: int) -> bool:
        """By the built-in filters alone."""
        return self._nodes.alive.item(row) and not any(result.codes.item(row) for result in self.results)

    def fits_but_for(self, ignored: Callable[[Predicate[Any]], bool]) -> Mask:
        """The nodes that pass the other built-in filters. The user's rules are left out too."""
        return Verdicts([each for each in self.results if not ignored(each.predicate)], self._cluster).fits()

    def offerable(self) -> Mask:
        """The nodes that pass the filters which every scheduler runs itself."""
        return self.fits_but_for(lambda predicate: predicate.replaces_plugin)

    def failures(self, rows: Rows) -> Iterator[Failure]:
        rows = rows[self._nodes.alive[rows]]
        for result in self.results:
            codes = result.codes[rows]
            if not codes.any():
                continue
            failed, rows, codes = rows[codes != 0], rows[codes == 0], codes[codes != 0]
            curable = result.predicate.curable(failed, codes)
            for code in np.unique(codes).tolist():
                for flag in (True, False):
                    if len(group := failed[(codes == code) & (curable == flag)]):
                        yield Failure(result.predicate, result.predicate.reasons(code), flag, group)
        for reason, group in self.rules.refusals(rows):
            yield Failure(None, (reason,), False, group)

    def differences(self, other: "Verdicts") -> dict[str, Rows]:
        """By predicate, the nodes on which two answers for one class disagree."""
        pairs = zip(self.results, other.results, strict=True)
        found = [
            (a.predicate.name, np.flatnonzero((a.codes != b.codes) & self._nodes.alive)) for a, b in pairs
        ]
        return {name: rows for name, rows in found if len(rows)}
