"""What the user's rules say about a pod, as far as they have been asked."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from extender.cache.rule_result import PASSED, UNKNOWN, RuleResult
from extender.cluster.arrays import Mask, Rows


class Unanswered(Exception):
    """A decision needs answers that it must wait for. It starts again once they are in."""

    def __init__(self, result: RuleResult, rows: Rows) -> None:
        self.result = result
        self.rows = rows


class RuleVerdicts:
    """Each rule is asked only about the nodes that pass those before it."""

    __slots__ = ("_waived", "results")

    def __init__(self, results: Sequence[RuleResult] = (), waived: Collection[str] = ()) -> None:
        """For a rule named in `waived`, a node that has no answer passes."""
        self.results = results
        self._waived = waived

    def so_far(self) -> "RuleVerdicts":
        return RuleVerdicts(self.results, [result.rule.name for result in self.results])

    def once_assumed(self) -> "RuleVerdicts":
        """Those that can still judge a pod that holds its room."""
        return RuleVerdicts(
            [each for each in self.results if not each.rule.counts_assumed_pods], self._waived
        )

    def narrow(self, rows: Rows, fitting: Mask) -> Mask:
        """`fitting`, without the rows that a rule refuses."""
        for result in self.results:
            codes = result.codes[rows]
            if np.count_nonzero(codes) < len(codes) and result.rule.name not in self._waived:
                unknown = fitting & (codes == UNKNOWN)
                if unknown.any():
                    raise Unanswered(result, rows[unknown])
            fitting = fitting & (codes <= PASSED)
        return fitting

    def passing(self, rows: Rows) -> Rows:
        return rows[self.narrow(rows, np.ones(len(rows), np.bool_))]

    def refusals(self, rows: Rows) -> Iterator[tuple[str, Rows]]:
        self.passing(rows)
        for result in self.results:
            codes = result.codes[rows]
            for code in np.unique(codes[codes > PASSED]).tolist():
                yield result.reason(code), rows[codes == code]
            rows = rows[codes <= PASSED]


NO_RULES = RuleVerdicts()
