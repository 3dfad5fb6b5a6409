"""The user's rules in force, and their cached results."""

from collections.abc import Callable, Hashable
from weakref import WeakSet

from extender.cache.classes import Scope
from extender.cache.identity import ClassKey, class_key
from extender.cache.rule_result import RuleResult
from extender.cache.rule_verdicts import RuleVerdicts
from extender.cache.segmented_lru import SegmentedLru
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.rules.base import Rule


class RuleBook:
    def __init__(self, cluster: Cluster, capacity: int, clock: Callable[[], float]) -> None:
        self.rules: dict[str, Rule] = {}
        self._changes = 0
        self._cluster = cluster
        self._clock = clock
        self._cached = SegmentedLru[tuple[Rule, Hashable], tuple[RuleResult, str]](capacity)
        # Also those that only a call under way holds, which an invalidation must reach too.
        self._alive = WeakSet[RuleResult]()

    @property
    def class_version(self) -> int:
        return self._cluster.class_version + self._changes

    def key_of(self, pod: Pod) -> ClassKey:
        return class_key(pod, self._cluster, self.rules.values())

    def replace(self, rules: tuple[Rule, ...], capacity: int) -> list[Rule]:
        """Returns the rules that are no longer in force, whose results are dropped."""
        retired = [rule for rule in self.rules.values() if rule not in rules]
        self.rules = {rule.name: rule for rule in rules}
        self._changes += 1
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
        found = (self._cached.get((self.rules[name], part)) for name, part in key.rules if name in self.rules)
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
