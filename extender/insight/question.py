"""Asks the user's rules for one request, and leaves the cache and its counts as they were."""

from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

import numpy as np

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.cache.rule_query import RuleFailed, RuleQuery
from extender.cache.rule_result import UNKNOWN
from extender.cache.rule_verdicts import RuleVerdicts
from extender.cluster.arrays import Rows
from extender.model.pod import Pod
from extender.rules.base import NOT_CHECKED

T = TypeVar("T")


class Question:
    """It may be about several pods, one after the other. No rule is asked the same thing twice."""

    _query: RuleQuery

    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.opted_out = False
        """Whether the pod that is being decided has."""
        self.failures: dict[str, str] = {}
        self._shared: RuleQuery | None = None
        self._asking = ""

    async def decide(self, pod: Pod, attempt: Callable[[], T]) -> T:
        """`attempt` runs again after each answer from a rule."""
        self.opted_out = await self.cache.opt_outs.resolve(pod.metadata)
        self.cache.cluster.require_sync()
        # With results of its own, so that no scheduling request queues behind what it asks the rules.
        self._query = RuleQuery(self.cache, pod, fresh=True)
        if not self.opted_out:
            self._query = self._shared = self._shared or self._query
            self._query.pod = pod
        while True:
            try:
                return await self._query.decide(attempt)
            except RuleFailed as error:
                self.failures[self._asking] = f"{error}."

    def failures_for(self, key: ClassKey) -> list[str]:
        """For each rule that gave no answer, why."""
        return [self.failures[name] for name, _ in key.rules if name in self.failures]

    def refusals(self, key: ClassKey, rule: tuple[str, Hashable], rows: Rows) -> Iterator[tuple[str, Rows]]:
        """By live rows. The cached answers come first, since those are what the scheduler is told."""
        alone, name = key._replace(rules=(rule,)), rule[0]
        for cached in [] if self.opted_out else self.cache.rules.existing(alone):
            cached.catch_up()
            yield from RuleVerdicts([cached]).so_far().refusals(rows)
            rows = rows[np.equal(cached.codes[rows], UNKNOWN)]
        if name in self.failures:
            yield f"{NOT_CHECKED} ({name})", rows
        else:
            self._asking = name
            yield from self._query.verdicts(alone).refusals(rows)
