"""Asks the user's rules about a pod on behalf of a decision, which itself never awaits."""

import asyncio
import logging
import random
from collections.abc import Callable, Hashable
from typing import TypeVar

import numpy as np

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.cache.rule_result import RuleResult
from extender.cache.rule_verdicts import NO_RULES, RuleVerdicts, Unanswered
from extender.cluster.arrays import Mask, Rows
from extender.model.errors import Unavailable
from extender.model.pod import Pod
from extender.rules.base import Rule, RuleError

log = logging.getLogger(__name__)

T = TypeVar("T")

# Inside the httpTimeout that scheduler-config writes.
DEADLINE_SECONDS = 8.0


class RuleFailed(Unavailable):
    pass


class RuleQuery:
    """Lasts for one decision. With `fresh`, as for a pod that opted out, it keeps answers of its own."""

    __slots__ = ("_cache", "_results", "_waived", "fresh", "pod")

    def __init__(self, cache: Cache, pod: Pod, *, fresh: bool) -> None:
        self.pod = pod
        self.fresh = fresh
        self._cache = cache
        self._results: dict[tuple[Rule, Hashable], RuleResult] = {}
        self._waived: set[str] = set()

    def verdicts(self, key: ClassKey) -> RuleVerdicts:
        """Reading them raises Unanswered for nodes that a rule has yet to be asked about."""
        if not key.rules:
            return NO_RULES
        rules, class_id, results = self._cache.rules, self._cache.classes.id_of(key), []
        for name, fragment in key.rules:
            rule = rules.by_name[name]
            result = self._results.get((rule, fragment))
            if result is None:
                result = (
                    rules.private(rule, fragment)
                    if self.fresh
                    else rules.cached(rule, fragment, self.pod.uid)
                )
                self._results[rule, fragment] = result
            result.used_by(class_id)
            result.catch_up()
            results.append(result)
        return RuleVerdicts(results, self._waived)

    def allowed(self, key: ClassKey, among: Mask) -> Mask:
        """Those of the nodes that every rule passes. Can raise Unanswered."""
        return self.verdicts(key).narrow(np.arange(len(among)), among) if key.rules else among

    async def decide(self, attempt: Callable[[], T]) -> T:
        """Runs `attempt` again after each answer, so it must read all verdicts before it changes anything."""
        deadline = None
        while True:
            try:
                return attempt()
            except Unanswered as question:
                result, rows = question.result, question.rows
            deadline = deadline or asyncio.get_running_loop().time() + DEADLINE_SECONDS
            await self._ask(result, rows, deadline)
            self._cache.cluster.require_sync()

    async def audit(self, rows: Rows) -> None:
        """Now and then, compares cached answers with new ones. The class cache does so for the filters."""
        classes = self._cache.classes
        if self.fresh or random.random() >= classes.audit_fraction:
            return
        for result in self.verdicts(self._cache.key_of(self.pod)).results:
            try:
                result.catch_up()
                differing = await result.audit(self.pod, rows)
            except RuleError:
                return
            classes.audits += differing is not None
            if differing:
                classes.audit_mismatches += 1
                message = "audit: %s now answers differently for the pod %r on %r; dropped its result"
                log.error(message, result.rule.name, self.pod.full_name, differing[:5])

    async def _ask(self, result: RuleResult, rows: Rows, deadline: float) -> None:
        rule = result.rule
        try:
            async with asyncio.timeout_at(deadline):
                await result.fill(self.pod, rows)
        except TimeoutError:
            raise RuleFailed(f"{rule.name} is still being asked after {DEADLINE_SECONDS:g}s") from None
        except RuleError as error:
            self._cache.rules.warn(rule, error)
            if not rule.passes_on_error:
                raise RuleFailed(f"{rule.name} gave no answer: {error}") from None
            self._waived.add(rule.name)
