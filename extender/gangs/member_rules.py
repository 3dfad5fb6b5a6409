"""What the user's rules say about a gang's roles, on every node."""

from typing import NamedTuple

import numpy as np

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.cache.rule_query import RuleQuery
from extender.cache.rule_verdicts import RuleVerdicts, Unanswered
from extender.cluster.arrays import Mask
from extender.model.pod import Pod


class Permission(NamedTuple):
    nodes: Mask
    refusals: list[tuple[str, int]]
    """How many of the other nodes are refused for each reason."""


class Unasked(Exception):
    """A rule has to be asked about this pod before its gang can be planned."""

    def __init__(self, pod: Pod) -> None:
        self.pod = pod


class MemberRules:
    """For one decision. It also keeps answers that may not be cached, and errors that count as a pass."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._queries: dict[object, RuleQuery] = {}

    def permission(self, pod: Pod, key: ClassKey) -> Permission:
        """Raises Unasked."""
        try:
            return self._permission(self._query(pod, key).verdicts(key))
        except Unanswered:
            raise Unasked(pod) from None

    def so_far(self, _: Pod, key: ClassKey) -> Permission:
        """Rules that have not been asked pass."""
        return self._permission(self._cache.rules.so_far(key))

    async def ask(self, pod: Pod) -> None:
        """Raises Unavailable, such as RuleFailed."""
        # The config, and with it the key, may change while we wait.
        key_of = self._cache.key_of
        query = self._query(pod, key_of(pod))
        await query.decide(lambda: self._permission(query.verdicts(key_of(pod))))

    def _query(self, pod: Pod, key: ClassKey) -> RuleQuery:
        fresh = bool(key.rules) and self._cache.opt_outs.check(pod.metadata)
        asked_for = key.rules, pod.uid if fresh else ""
        if asked_for not in self._queries:
            self._queries[asked_for] = RuleQuery(self._cache, pod, fresh=fresh)
        return self._queries[asked_for]

    def _permission(self, rules: RuleVerdicts) -> Permission:
        permitted = self._cache.cluster.nodes.alive.copy()
        refusals = list(rules.refusals(np.flatnonzero(permitted)))
        for _, rows in refusals:
            permitted[rows] = False
        return Permission(permitted, [(reason, len(rows)) for reason, rows in refusals])
