"""One decision about one pod. Deciding never awaits; between attempts, the user's rules are asked."""

import asyncio
import logging
import random
from collections.abc import Callable, Hashable
from typing import TypeVar

from extender.cache.identity import ClassKey
from extender.cache.rule_result import RuleResult
from extender.cache.rule_verdicts import NO_RULES, RuleVerdicts, Unanswered
from extender.cache.verdicts import Verdicts
from extender.cluster.arrays import Rows
from extender.model.errors import Unavailable
from extender.model.pod import Pod
from extender.rules.base import Rule, RuleError
from extender.scheduling.context import Context

log = logging.getLogger(__name__)

T = TypeVar("T")

# Inside the httpTimeout that scheduler-config writes.
DEADLINE_SECONDS = 8.0


class RuleFailed(Unavailable):
    pass


class Inquiry:
    __slots__ = ("_context", "_count", "_results", "_waived", "bypass", "pod")

    def __init__(self, context: Context, pod: Pod, *, bypass: bool, count: bool = False) -> None:
        """`count` is for a pod that the scheduler asks about, which shows once in the statistics."""
        self.pod = pod
        self.bypass = bypass
        self._context = context
        self._count = count
        self._results: dict[tuple[Rule, Hashable], RuleResult] = {}
        self._waived: set[str] = set()

    def verdicts(self, key: ClassKey) -> Verdicts:
        """Reading them can raise Unanswered."""
        classes = self._context.classes
        if self._count:
            verdicts, self._count = classes.answer(key, self.pod.metadata, bypass=self.bypass), False
        else:
            verdicts = classes.peek(key, bypass=self.bypass)
        return verdicts.with_rules(self.rules(key)) if key.rules else verdicts

    def rules(self, key: ClassKey) -> RuleVerdicts:
        if not key.rules:
            return NO_RULES
        book, class_id, results = self._context.book, self._context.classes.id_of(key), []
        for name, fragment in key.rules:
            rule = book.by_name[name]
            result = self._results.get((rule, fragment))
            if result is None:
                result = (
                    book.private(rule, fragment) if self.bypass else book.cached(rule, fragment, self.pod.uid)
                )
                self._results[rule, fragment] = result
            result.used_by(class_id)
            result.catch_up()
            results.append(result)
        return RuleVerdicts(results, self._waived)

    async def decide(self, attempt: Callable[[], T]) -> T:
        """`attempt` must change nothing that it cannot repeat until it has read all the verdicts it needs."""
        deadline = None
        while True:
            try:
                return attempt()
            except Unanswered as question:
                result, rows = question.result, question.rows
            deadline = deadline or asyncio.get_running_loop().time() + DEADLINE_SECONDS
            await self._ask(result, rows, deadline)
            self._context.require_sync()

    async def audit(self, rows: Rows) -> None:
        """The class cache audits the built-in predicates itself."""
        context = self._context
        if self.bypass or random.random() >= context.settings.audit_fraction:
            return
        for result in self.rules(context.cache.key_of(self.pod)).results:
            try:
                result.catch_up()
                differing = await result.audit(self.pod, rows)
            except RuleError:
                return
            context.classes.audits += differing is not None
            if differing:
                context.classes.audit_mismatches += 1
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
            minute = int(self._context.clock() // 60)
            self._context.warn_once((rule.name, minute), "%s gave no answer: %s", rule.name, error)
            if not rule.passes_on_error:
                raise RuleFailed(f"{rule.name} gave no answer: {error}") from None
            self._waived.add(rule.name)
