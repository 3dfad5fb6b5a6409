"""A user's rule's answers for one fragment. Nodes are asked about only when a decision needs them."""

import asyncio
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from extender.cluster.arrays import EVERY_ROW, Mask, Rows, Where, widened
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.rules.base import NOT_CHECKED, PASSES, Rule, RuleError

UNKNOWN, PASSED = 0, 1
# Bounds the size of a request, and how long it takes to write and read one.
BATCH = 500
_ERROR_SECONDS = 5.0
# A delegate that words every node differently would make the pod's message grow with the cluster.
_MAX_REASONS = 16
_MAX_REASON_LENGTH = 200
_OTHER_REASONS = "node(s) were refused for other reasons"
_MAX_CLASS_IDS = 256


class RuleResult:
    def __init__(self, rule: Rule, fragment: Hashable, cluster: Cluster, clock: Callable[[], float]) -> None:
        self.rule = rule
        self.codes = np.zeros(cluster.nodes.capacity, np.uint8)
        self._fragment = fragment
        self._cluster = cluster
        self._clock = clock
        self._reasons = {PASSES: PASSED}
        self._class_ids: set[str] = set()
        self._expires = np.zeros(len(self.codes))
        self._next_expiry = float("inf")
        self._sources = [
            cluster.nodes.view_stamps,
            *([cluster.nodes.pod_stamps] if rule.depends_on_pods else []),
        ]
        self._seen = [source.version for source in self._sources]
        self._flight: asyncio.Task[None] | None = None
        # For each question under way, the rows that have been outdated since it was put.
        self._outdated: dict[object, Mask] = {}

    def used_by(self, class_id: str) -> None:
        if len(self._class_ids) < _MAX_CLASS_IDS:
            self._class_ids.add(class_id)

    def may_serve(self, class_ids: frozenset[str]) -> bool:
        return len(self._class_ids) == _MAX_CLASS_IDS or not self._class_ids.isdisjoint(class_ids)

    def reason(self, code: int) -> str:
        return f"{list(self._reasons)[code - PASSED]} ({self.rule.name})"

    def catch_up(self) -> None:
        if len(self.codes) != (capacity := self._cluster.nodes.capacity):
            self.codes, self._expires = widened(self.codes, capacity), widened(self._expires, capacity)
            self._outdated = {question: widened(rows, capacity) for question, rows in self._outdated.items()}
        for index, source in enumerate(self._sources):
            if self._seen[index] != source.version:
                self._forget(source.since(self._seen[index]))
                self._seen[index] = source.version
        if self._next_expiry != float("inf") and (now := self._clock()) >= self._next_expiry:
            self.codes[self._expires <= now] = UNKNOWN
            self._next_expiry = float(self._expires[self.codes != UNKNOWN].min(initial=float("inf")))

    def invalidate(self, nodes: Mask | None) -> None:
        self.catch_up()
        self._forget(EVERY_ROW if nodes is None else nodes)

    async def fill(self, pod: Pod, rows: Rows) -> None:
        """Some rows may stay unknown, so look again. A caller that gives up does not end the question."""
        if self._flight is None or self._flight.done():
            self._flight = asyncio.create_task(self._fill(pod, rows))
            self._flight.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.shield(self._flight)

    async def audit(self, pod: Pod, rows: Rows) -> list[str] | None:
        """Ask again where there is an answer. Returns the nodes that differ, or None if none was asked."""
        rows = rows[self.codes[rows] != UNKNOWN][:BATCH]
        if not len(rows):
            return None
        rows, answers = await self._ask(pod, rows)
        cached, fresh = self.codes[rows], np.array([answer == PASSES for answer in answers], np.bool_)
        differing = self._cluster.nodes.names_of(rows[(cached != UNKNOWN) & ((cached == PASSED) != fresh)])
        if differing:
            self.invalidate(None)
            self._store(rows, answers)
        return differing

    async def _fill(self, pod: Pod, rows: Rows) -> None:
        rows = np.unique(rows)
        for start in range(0, len(rows), BATCH):
            self.catch_up()
            batch = rows[start : start + BATCH]
            batch = batch[self._cluster.nodes.alive[batch] & (self.codes[batch] == UNKNOWN)]
            if len(batch):
                self._store(*await self._ask(pod, batch))
                await asyncio.sleep(0)

    async def _ask(self, pod: Pod, rows: Rows) -> tuple[Rows, list[str]]:
        """Only the answers that no change or invalidation has overtaken."""
        rule, question = self.rule, object()
        if rule.pauses.holds(self._fragment, self._clock()):
            raise RuleError(
                f"it did not answer within {rule.timeout}s for such a pod, and is not asked again yet"
            )
        rule.totals.calls += 1
        rule.totals.nodes += len(rows)
        self._outdated[question] = np.zeros(len(self.codes), np.bool_)
        try:
            async with asyncio.timeout(rule.timeout):
                answers = await rule.ask(self._fragment, pod, rows, self._cluster)
            self.catch_up()
        except (RuleError, TimeoutError) as error:
            rule.totals.errors += 1
            if isinstance(error, TimeoutError):
                rule.pauses.note_timeout(self._fragment, self._clock())
            raise RuleError(str(error) or f"it did not answer within {rule.timeout}s") from None
        finally:
            current = ~self._outdated.pop(question)[rows]
        rule.pauses.note_answer(self._fragment)
        failed = answers.count(NOT_CHECKED)
        rule.totals.errors += failed
        rule.totals.refusals += len(answers) - answers.count(PASSES) - failed
        return rows[current], [answer for answer, keep in zip(answers, current, strict=True) if keep]

    def _store(self, rows: Rows, answers: Sequence[str]) -> None:
        if not self.codes.any():
            self._reasons = {PASSES: PASSED}
        self.codes[rows] = [self._code(answer) for answer in answers]
        lifetimes = np.full(len(rows), self.rule.ttl)
        if self.rule.errors_may_pass:
            lifetimes[[answer == NOT_CHECKED for answer in answers]] = min(self.rule.ttl, _ERROR_SECONDS)
        self._expires[rows] = self._clock() + lifetimes
        self._next_expiry = float(self._expires[rows].min(initial=self._next_expiry))

    def _code(self, answer: str) -> int:
        answer = answer[:_MAX_REASON_LENGTH]
        if answer not in self._reasons and len(self._reasons) > _MAX_REASONS:
            answer = _OTHER_REASONS
        return self._reasons.setdefault(answer, PASSED + len(self._reasons))

    def _forget(self, rows: Where | Mask) -> None:
        self.codes[rows] = UNKNOWN
        for outdated in self._outdated.values():
            outdated[rows] = True
