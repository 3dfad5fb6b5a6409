"""Questions that may be put every few seconds: they call no plugin or delegate, and move no counter."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from copy import copy
from dataclasses import replace
from functools import lru_cache, partial
from typing import Literal, NamedTuple

import numpy as np

from extender.cache.identity import ClassKey
from extender.cache.rule_result import UNKNOWN, RuleResult
from extender.cache.rule_verdicts import RuleVerdicts
from extender.cluster.arrays import Rows
from extender.insight.census import Members, first_reasons
from extender.insight.question import Question
from extender.model.pod import Pod, parse_pod
from extender.rules.base import Rule, RuleTotals
from extender.rules.cel import CelRule
from extender.scheduling.context import Context

# Stands in where a class has no pending pod. A CEL rule reads only the class's key.
NO_POD = parse_pod(b'{"spec": {}}')
# Each takes 9 bytes per node.
_MAX_CEL_RESULTS = 256

CelResults = Callable[[Rule, Hashable], RuleResult]


class Outcome(NamedTuple):
    """Each node has one."""

    kind: Literal["fits", "unasked", "refused"]
    predicate: str
    reason: str
    rows: Rows


class Glance(Question):
    """CEL rules are evaluated. Of the others, only what they have told the scheduler counts."""

    def __init__(self, cel_results: CelResults, context: Context, pod: Pod) -> None:
        super().__init__(context, pod)
        self._cel_results = cel_results

    def refusals(self, key: ClassKey, rule: tuple[str, Hashable], rows: Rows) -> Iterator[tuple[str, Rows]]:
        verdicts = RuleVerdicts(self._results(key, rule))
        return (verdicts if self._evaluates(key, rule) else verdicts.so_far()).refusals(rows)

    async def outcomes(self, members: Members) -> list[Outcome]:
        """Those that fit, and then the commonest first. Their rows are good until the next await."""
        ledger = self.context.ledger

        def attempt() -> list[Outcome]:
            own = ledger.get(self.pod.uid)
            with ledger.without([own] if own else []):
                return self._outcomes(replace(members, pods=[self.pod]))

        return await self.decide(attempt)

    def _outcomes(self, members: Members) -> list[Outcome]:
        key = members.key
        fitting, refused = first_reasons(self.context, replace(members, key=key._replace(rules=())))
        # A cached class may still name a rule that a reload has removed.
        rules = [rule for rule in key.rules if rule[0] in self.context.book.by_name]
        for rule in rules:
            for reason, rows in list(self.refusals(key, rule, fitting)):
                refused.append((rule[0], reason, rows))
                fitting = np.setdiff1d(fitting, rows, assume_unique=True)
        by_cause = defaultdict[tuple[str, str], list[Rows]](list)
        for name, reason, rows in refused:
            by_cause[name, reason].append(rows)
        outcomes = [Outcome("refused", *cause, np.concatenate(parts)) for cause, parts in by_cause.items()]
        outcomes.sort(key=lambda each: -len(each.rows))
        for rule in rules:
            rows = self._unasked(key, rule, fitting)
            outcomes.insert(0, Outcome("unasked", rule[0], f"may fit: {rule[0]} has not been asked", rows))
            fitting = np.setdiff1d(fitting, rows, assume_unique=True)
        return [each for each in (Outcome("fits", "", "fits", fitting), *outcomes) if len(each.rows)]

    def _unasked(self, key: ClassKey, rule: tuple[str, Hashable], rows: Rows) -> Rows:
        for result in self._results(key, rule):
            rows = rows[np.equal(result.codes[rows], UNKNOWN)]
        return rows

    def _evaluates(self, key: ClassKey, rule: tuple[str, Hashable]) -> bool:
        # Without a pod, the key may be from before a reload, and lack inputs that the rule now reads.
        current = self.pod is not NO_POD or bool(self._cached(key, rule))
        return current and isinstance(self.context.book.by_name[rule[0]], CelRule)

    def _cached(self, key: ClassKey, rule: tuple[str, Hashable]) -> list[RuleResult]:
        return self.context.book.existing(key._replace(rules=(rule,)))

    def _results(self, key: ClassKey, rule: tuple[str, Hashable]) -> list[RuleResult]:
        name, fragment = rule
        if self._evaluates(key, rule):
            results = [self._cel_results(self.context.book.by_name[name], fragment)]
        else:
            results = self._cached(key, rule)
        for result in results:
            result.catch_up()
        return results


def glances(context: Context) -> Callable[[Context, Pod], Glance]:
    """They share their CEL results, so that a node is evaluated once and not at every poll."""

    @lru_cache(_MAX_CEL_RESULTS)
    def cel_results(rule: Rule, fragment: Hashable) -> RuleResult:
        uncounted = copy(rule)
        uncounted.totals = RuleTotals()
        return context.book.private(uncounted, fragment)

    return partial(Glance, cel_results)
