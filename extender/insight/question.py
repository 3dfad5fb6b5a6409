"""Reads the answers about one pod, and leaves the cache, its counts and its rules' results as they were."""

from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

import numpy as np

from extender.cache.identity import ClassKey
from extender.cache.rule_result import UNKNOWN
from extender.cache.rule_verdicts import RuleVerdicts
from extender.cache.verdicts import Verdicts
from extender.cluster.arrays import Rows
from extender.model.pod import Pod
from extender.rules.base import NOT_CHECKED
from extender.scheduling.context import Context
from extender.scheduling.inquiry import Inquiry, RuleFailed

T = TypeVar("T")


class Question:
    def __init__(self, context: Context, pod: Pod) -> None:
        self.context = context
        self.pod = pod
        self.failures: dict[str, str] = {}
        """By rule, why it gave no answer."""
        # With results of its own, so that no scheduling request queues behind what it asks the rules.
        self._inquiry = Inquiry(context, pod, bypass=True)
        self._earlier: Inquiry | None = None
        self._opted_out = False
        self._asking = ""

    async def decide(self, attempt: Callable[[], T]) -> T:
        """`attempt` runs again after each answer from a rule. It sees the room as this pod would."""
        context = self.context
        context.require_sync()
        self._opted_out = await context.opt_outs.resolve(self.pod.metadata)
        if self._earlier is not None and not self._opted_out:
            self._inquiry, self._earlier.pod = self._earlier, self.pod

        def as_the_pod() -> T:
            context.require_sync()
            context.ledger.view_as(self.pod.spec.priority)
            return attempt()

        while True:
            try:
                return await self._inquiry.decide(as_the_pod)
            except RuleFailed as error:
                self.failures[self._asking] = str(error)

    def follow(self, earlier: "Question") -> None:
        """Take over what the rules told a question that is finished, and which of them failed."""
        if not earlier._opted_out:
            self._earlier = earlier._inquiry
        self.failures |= earlier.failures

    def built_in(self, key: ClassKey) -> Verdicts:
        return self.context.classes.peek(key, bypass=self._opted_out)

    def failures_for(self, key: ClassKey) -> list[str]:
        return [f"{self.failures[name]}." for name, _ in key.rules if name in self.failures]

    def refusals(self, key: ClassKey, rule: tuple[str, Hashable], rows: Rows) -> Iterator[tuple[str, Rows]]:
        """The cached answers come first, since those are what the scheduler is told."""
        alone, name = key._replace(rules=(rule,)), rule[0]
        for cached in [] if self._opted_out else self.context.book.existing(alone):
            cached.catch_up()
            yield from RuleVerdicts([cached]).so_far().refusals(rows)
            rows = rows[np.equal(cached.codes[rows], UNKNOWN)]
        if name in self.failures:
            yield f"{NOT_CHECKED} ({name})", rows
        else:
            self._asking = name
            yield from self._inquiry.rules(alone).refusals(rows)


class Series:
    """Makes questions that are decided one after the other, so that no rule is asked the same twice."""

    def __init__(self) -> None:
        self._last: Question | None = None

    def __call__(self, context: Context, pod: Pod) -> Question:
        question = Question(context, pod)
        if self._last is not None:
            question.follow(self._last)
        self._last = question
        return question
