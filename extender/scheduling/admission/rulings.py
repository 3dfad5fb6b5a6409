"""What the user's rules say about a gang's roles, on every node."""

from typing import NamedTuple

import numpy as np

from extender.cache.identity import ClassKey
from extender.cache.rule_verdicts import RuleVerdicts, Unanswered
from extender.cluster.arrays import Mask
from extender.model.pod import Pod
from extender.scheduling.context import Context
from extender.scheduling.inquiry import Inquiry


class Permission(NamedTuple):
    nodes: Mask
    refusals: list[tuple[str, int]]
    """How many of the other nodes are refused for each reason."""


class Unasked(Exception):
    """A rule has to be asked about this pod before its gang can be planned."""

    def __init__(self, pod: Pod) -> None:
        self.pod = pod


class Rulings:
    """For one decision. It also keeps answers that may not be cached, and errors that count as a pass."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._inquiries: dict[object, Inquiry] = {}

    def permission(self, pod: Pod, key: ClassKey) -> Permission:
        """Raises Unasked."""
        try:
            return self._permission(self._inquiry(pod, key).rules(key))
        except Unanswered:
            raise Unasked(pod) from None

    def so_far(self, _: Pod, key: ClassKey) -> Permission:
        """Rules that have not been asked pass."""
        return self._permission(self._context.book.so_far(key))

    async def ask(self, pod: Pod) -> None:
        """Raises Unavailable, such as RuleFailed."""
        # The config, and with it the key, may change while we wait.
        key_of = self._context.cache.key_of
        inquiry = self._inquiry(pod, key_of(pod))
        await inquiry.decide(lambda: self._permission(inquiry.rules(key_of(pod))))

    def _inquiry(self, pod: Pod, key: ClassKey) -> Inquiry:
        if key.rules not in self._inquiries:
            bypass = bool(key.rules) and self._context.opt_outs.check(pod.metadata)
            self._inquiries[key.rules] = Inquiry(self._context, pod, bypass=bypass)
        return self._inquiries[key.rules]

    def _permission(self, rules: RuleVerdicts) -> Permission:
        permitted = self._context.nodes.alive.copy()
        refusals = list(rules.refusals(np.flatnonzero(permitted)))
        for _, rows in refusals:
            permitted[rows] = False
        return Permission(permitted, [(reason, len(rows)) for reason, rows in refusals])
