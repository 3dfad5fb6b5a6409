"""Each node's answer for a class, found without calling a plugin or delegate and without moving a counter.

The page asks every few seconds, so looking must cost the user's rules nothing.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from copy import copy
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.cache.rule_query import RuleFailed, RuleQuery
from extender.cache.rule_result import UNKNOWN, RuleResult
from extender.cache.rule_verdicts import RuleVerdicts
from extender.cluster.arrays import Rows
from extender.insight.question import Question
from extender.model.pod import Pod, parse_pod
from extender.rules.base import Rule, RuleTotals
from extender.rules.cel import CelRule
from extender.solver.view import View

# Stands in where a class has no pending pod. A CEL rule reads only the class's key.
_NO_POD = parse_pod(b'{"spec": {}}')
# Each takes 9 bytes per node.
_MAX_CEL_RESULTS = 256

RulePart = tuple[str, Hashable]
"""A rule's name, and what it reads of the pod."""


class Outcome(NamedTuple):
    """Nodes that give the same answer. Each node is in one."""

    kind: Literal["fits", "unasked", "refused"]
    predicate: str
    reason: str
    rows: Rows


class KnownAnswers:
    """CEL rules are evaluated. Of the other rules, only what they have told the scheduler counts."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        # Kept, so that a node is evaluated once and not at every poll.
        self._cel_result = lru_cache(_MAX_CEL_RESULTS)(self._new_cel_result)

    async def outcomes(self, key: ClassKey, pod: Pod | None) -> list[Outcome]:
        """Those that fit, and then the commonest first. Their rows are good until the next await.

        `pod` is a pending member of the class, if it has one.
        """
        query = RuleQuery(self._cache, pod or _NO_POD, fresh=True)
        try:
            return await query.decide(lambda: self._outcomes(key, pod, evaluate=True))
        except RuleFailed:
            return self._outcomes(key, pod, evaluate=False)

    def _outcomes(self, key: ClassKey, pod: Pod | None, *, evaluate: bool) -> list[Outcome]:
        view = View.for_pod(self._cache, pod) if pod else View(self._cache, priority=0)
        verdicts, refused = view.verdicts(key), defaultdict[tuple[str, str], list[Rows]](list)
        for failure in verdicts.failures(np.flatnonzero(view.cluster.nodes.alive)):
            assert failure.predicate is not None
            refused[failure.predicate.name, ", ".join(failure.reasons)].append(failure.rows)
        fitting = np.flatnonzero(verdicts.fits())
        # A cached class may still name a rule that a reload has removed.
        in_force = (rule for rule in key.rules if rule[0] in self._cache.rules.by_name)
        by_rule = {rule[0]: self.rule_verdicts(key, rule, key_is_current=bool(pod)) for rule in in_force}
        for name, verdicts_of_rule in by_rule.items():
            answers = verdicts_of_rule if evaluate else verdicts_of_rule.so_far()
            for reason, rows in answers.refusals(fitting):
                refused[name, reason].append(rows)
            fitting = answers.passing(fitting)
        outcomes = [Outcome("refused", *cause, np.concatenate(parts)) for cause, parts in refused.items()]
        outcomes.sort(key=lambda each: -len(each.rows))
        for name, answers in by_rule.items():
            rows = fitting
            for result in answers.results:
                rows = rows[np.equal(result.codes[rows], UNKNOWN)]
            outcomes.insert(0, Outcome("unasked", name, f"may fit: {name} has not been asked", rows))
            fitting = np.setdiff1d(fitting, rows, assume_unique=True)
        return [each for each in (Outcome("fits", "", "fits", fitting), *outcomes) if len(each.rows)]

    def rule_verdicts(self, key: ClassKey, rule: RulePart, *, key_is_current: bool) -> RuleVerdicts:
        """Reading those of a CEL rule can raise Unanswered. With other rules, an unasked node passes."""
        cached = self._cache.rules.so_far(key._replace(rules=(rule,)))
        in_force = self._cache.rules.by_name[rule[0]]
        # A key from before a reload may lack inputs that the rule now reads.
        if not (isinstance(in_force, CelRule) and (key_is_current or cached.results)):
            return cached
        result = self._cel_result(in_force, rule[1])
        result.catch_up()
        return RuleVerdicts([result])

    def _new_cel_result(self, rule: Rule, fragment: Hashable) -> RuleResult:
        uncounted = copy(rule)
        uncounted.totals = RuleTotals()
        return self._cache.rules.private(uncounted, fragment)


class PolledQuestion(Question):
    """Lets `explain` use the known answers in place of asking the rules."""

    def __init__(self, known: KnownAnswers, cache: Cache) -> None:
        super().__init__(cache)
        self._known = known

    def refusals(self, key: ClassKey, rule: RulePart, rows: Rows) -> Iterator[tuple[str, Rows]]:
        verdicts = self._known.rule_verdicts(key, rule, key_is_current=True)
        return (verdicts.so_far() if self.failures else verdicts).refusals(rows)
