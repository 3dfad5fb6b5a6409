"""What-ifs: which pods would have to leave for a pod to fit. Nothing here touches cached results."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from extender.cache.identity import ClassKey
from extender.cache.rule_verdicts import RuleVerdicts
from extender.cache.verdicts import Verdicts
from extender.cluster.cluster import Cluster
from extender.cluster.ledger import Hold, Occupant
from extender.model.budget import DisruptionBudget
from extender.model.pod import Pod
from extender.model.selectors import label_selector, matches

# Bounds how long one search holds up the event loop.
_MAX_NODES_TRIED = 500


class VictimSearch:
    """Valid until the next await. The caller has taken the pod's viewpoint and lifted its own hold."""

    def __init__(
        self,
        cluster: Cluster,
        pod: Pod,
        key: ClassKey,
        rules: RuleVerdicts,
        budgets: Sequence[DisruptionBudget] = (),
    ) -> None:
        self._nodes = cluster.nodes
        self._ledger = cluster.ledger
        self._budgets = budgets
        self._rules = rules
        self._verdicts = Verdicts.fresh(key, cluster)
        in_the_way = [
            group
            for result in self._verdicts.results
            for tally in result.predicate.obstacles()
            for group in tally.lookalikes()
            if group.traits.priority < pod.spec.priority
        ]
        self._obstacles = {group.traits for group in in_the_way}
        self._obstacle_rows = sorted({row for group in in_the_way for row in group.placed})

    def plans(self, among: Sequence[str] | None) -> Iterator[tuple[str, list[Occupant]]]:
        """Nodes that only spread or anti-affinity closes, each with victims that would open it."""
        rows = np.array(self._obstacle_rows, np.intp)
        if among is not None:
            rows = np.intersect1d(rows, self._nodes.rows(among))
        failures = list(self._verdicts.failures(rows))
        names = [
            name
            for failure in failures
            if failure.predicate is not None and failure.predicate.replaces_plugin and failure.curable
            for name in self._nodes.names_of(self._rules.passing(failure.rows))
        ]
        names.sort(key=self._likely_cost)
        for name in names[:_MAX_NODES_TRIED]:
            if victims := self.further_victims(name, []):
                yield name, victims

    def permitted(self, nodes: Sequence[str]) -> list[str]:
        """Those that exist and pass the user's rules, which no eviction changes."""
        return self._nodes.names_of(
            self._rules.passing(self._nodes.rows([each for each in nodes if each in self._nodes]))
        )

    def further_victims(self, node: str, given: Sequence[Occupant]) -> list[Occupant] | None:
        """Who must leave the node besides `given`. None if no choice of victims would do."""
        with self._ledger.without(given), ExitStack() as stack:
            if self._fits(node):
                return []
            removable = [each for each in self._removable(node) if each not in given]
            absences = {each: stack.enter_context(ExitStack()) for each in removable}
            for occupant, absence in absences.items():
                absence.enter_context(self._ledger.without([occupant]))
            if not removable or not self._fits(node):
                return None
            victims = []
            # Put back whoever can stay, starting with those whose eviction would hurt most.
            for occupant in sorted(removable, key=self._expendability):
                absences[occupant].close()
                if not self._fits(node):
                    stack.enter_context(self._ledger.without([occupant]))
                    victims.append(occupant)
            return victims

    def budget_violations(self, victims: Sequence[Occupant]) -> int:
        """How many of these evictions a disruption budget would refuse."""
        refused: set[Occupant] = set()
        staying = [each for each in victims if not each.terminating]
        for budget in self._budgets:
            selector = label_selector(budget.spec.selector)
            covered = [
                each
                for each in staying
                if each.namespace == budget.metadata.namespace and matches(selector, dict(each.traits.labels))
            ]
            refused.update(covered[max(0, budget.status.disruptions_allowed) :])
        return len(refused)

    def _removable(self, node: str) -> list[Occupant]:
        return [
            each
            for each in self._ledger.on_node(node)
            if each.traits in self._obstacles and each.hold is Hold.BOUND and not each.in_gang
        ]

    def _likely_cost(self, node: str) -> tuple[bool, int, float, int]:
        removable = self._removable(node)
        return not removable, self.budget_violations(removable), *cost(removable)[:2]

    def _expendability(self, occupant: Occupant) -> tuple[bool, int, int, str]:
        protected = self.budget_violations([occupant])
        return occupant.terminating, -protected, -occupant.priority, occupant.start_time or "~"

    def _fits(self, node: str) -> bool:
        self._verdicts.catch_up()
        return bool(self._verdicts.fits(self._nodes.rows([node]))[0])


def cost(victims: Sequence[Occupant]) -> tuple[float, int, int]:
    """Lower is better. Pods that are leaving anyway are free."""
    priorities = [each.priority for each in victims if not each.terminating]
    return max(priorities, default=float("-inf")), len(priorities), sum(priorities)
