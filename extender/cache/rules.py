"""The user's rules in force, and their cached results."""

from collections.abc import Callable, Hashable
from weakref import WeakSet

from extender.cache.classes import Scope
from extender.cache.identity import ClassKey
from extender.cache.rule_result import RuleResult
from extender.cache.rule_verdicts import RuleVerdicts
from extender.cache.segmented_lru import SegmentedLru
from extender.cluster.cluster import Cluster
from extender.model.background import WarnOnce
from extender.rules.base import Rule


class RuleCache:
    def __init__(self, cluster: Cluster, capacity: int, clock: Callable[[], float]) -> None:
        self.by_name: dict[str, Rule] = {}
        self.version = 0
        self._cluster = cluster
        self._clock = clock
        self._warn_once = WarnOnce()
        self._cached = SegmentedLru[tuple[Rule, Hashable], tuple[RuleResult, str]](capacity)
        # Also those that only a call under way holds, which an invalidation must reach too.
        self._alive = WeakSet[RuleResult]()

    def warn(self, rule: Rule, error: Exception) -> None:
        """At most once a minute for each rule."""
        self._warn_once((rule.name, int(self._clock() // 60)), "%s gave no answer: %s", rule.name, error)

    def replace(self, rules: tuple[Rule, ...], capacity: int) -> list[Rule]:
        """Returns the rules that are no longer in force, whose results are dropped."""
        retired = [rule for rule in self.by_name.values() if rule not in rules]
        self.by_name = {rule.name: rule for rule in rules}
        self.version += 1
        for key in [key for key, _ in self._cached.items() if key[0] in retired]:
            self._cached.remove(key)
        self._cached.resize(capacity * max(1, len(rules)))
        return retired

    def cached(self, rule: Rule, fragment: Hashable, uid: str) -> RuleResult:
        key = (rule, fragment)
        entry = self._cached.get(key)
        if entry is None:
            entry = (self.private(rule, fragment), uid)
            self._cached.add(key, entry)
        elif entry[1] != uid:
            self._cached.promote(key)
        return entry[0]

    def so_far(self, key: ClassKey) -> RuleVerdicts:
        """What is cached for the class. A node that a rule has not been asked about passes."""
        results = self.existing(key)
        for result in results:
            result.catch_up()
        return RuleVerdicts(results).so_far()

    def existing(self, key: ClassKey) -> list[RuleResult]:
        found = (
            self._cached.get((self.by_name[name], part)) for name, part in key.rules if name in self.by_name
        )
        return [entry[0] for entry in found if entry is not None]

    def private(self, rule: Rule, fragment: Hashable) -> RuleResult:
        result = RuleResult(rule, fragment, self._cluster, self._clock)
        self._alive.add(result)
        return result

    def invalidate(self, scope: Scope) -> None:
        for result in list(self._alive):
            of_predicate = scope.predicates is None or result.rule.name in scope.predicates
            if of_predicate and (scope.class_ids is None or result.may_serve(scope.class_ids)):
                result.invalidate(scope.nodes)
