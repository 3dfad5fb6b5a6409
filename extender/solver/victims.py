"""Which pods would have to leave a node for a pod to fit there."""

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from extender.cache.cache import Cache
from extender.cache.rule_verdicts import RuleVerdicts
from extender.cluster.ledger import Hold, Occupant
from extender.model.budget import DisruptionBudget
from extender.model.pod import Pod
from extender.model.selectors import label_selector, matches
from extender.solver.view import View

# Bounds how long one search holds up the event loop.
_MAX_NODES_TRIED = 500
# Longer than most grace periods. A victim that outlasts it is taken to be stuck.
VICTIM_PATIENCE_SECONDS = 1200.0


class VictimSearch:
    """For the filters that count pods by selector, spread and anti-affinity. Valid until the next await.

    As in the scheduler, a pod that is still being bound can be a victim.
    """

    def __init__(
        self,
        cache: Cache,
        pod: Pod,
        rules: RuleVerdicts,
        budgets: Sequence[DisruptionBudget] = (),
        spared: Collection[str] = (),
    ) -> None:
        """`spared` has the UIDs of pods that are no victims in any case."""
        self._nodes, self._ledger = cache.cluster.nodes, cache.cluster.ledger
        self._view, self._key = View.for_pod(cache, pod), cache.key_of(pod)
        self._budgets, self._rules, self._spared = budgets, rules, spared
        in_the_way = [
            group
            for result in self._view.verdicts(self._key, fresh=True).results
            for tally in result.predicate.obstacles()
            for group in tally.lookalikes()
            if group.traits.priority < pod.spec.priority
        ]
        self._obstacles = {group.traits for group in in_the_way}
        self._obstacle_rows = sorted({row for group in in_the_way for row in group.placed})

    def plans(
        self, filters: Collection[str], among: Sequence[str] | None
    ) -> Iterator[tuple[str, list[Occupant]]]:
        """Nodes that one of these filters closes first, each with victims that would open it."""
        rows = np.array(self._obstacle_rows, np.intp)
        if among is not None:
            rows = np.intersect1d(rows, self._nodes.rows(among))
        names = [
            name
            for failure in list(self._view.verdicts(self._key, fresh=True).failures(rows))
            if failure.predicate is not None and failure.predicate.name in filters and failure.curable
            for name in self._nodes.names_of(self._rules.passing(failure.rows))
        ]
        names.sort(key=self._likely_cost)
        for name in names[:_MAX_NODES_TRIED]:
            if victims := self.further_victims(name, []):
                yield name, victims

    def permitted(self, nodes: Sequence[str]) -> list[str]:
        """Those that exist and pass the user's rules, which no eviction changes."""
        rows = self._nodes.rows([each for each in nodes if each in self._nodes])
        return self._nodes.names_of(self._rules.passing(rows))

    def further_victims(self, node: str, given: Sequence[Occupant]) -> list[Occupant] | None:
        """Who must leave the node besides `given`. None if no choice of victims would do."""
        view = self._view
        removable = [each for each in self._removable(node) if each not in given]
        for occupant in (*given, *removable):
            view.remove(occupant)
        victims, helps = [], self._fits(node)
        # Put back whoever can stay, starting with those whose eviction would hurt most.
        for occupant in sorted(removable, key=self._expendability):
            view.restore(occupant)
            if helps and not self._fits(node):
                view.remove(occupant)
                victims.append(occupant)
        for occupant in (*given, *victims):
            view.restore(occupant)
        return victims if helps else None

    def budget_violations(self, victims: Sequence[Occupant]) -> int:
        """How many of these evictions a disruption budget would refuse."""
        refused: set[Occupant] = set()
        staying = [each for each in victims if not each.terminating]
        for budget in self._budgets:
            covered = covered_by(budget, staying)
            refused.update(covered[max(0, budget.status.disruptions_allowed) :])
        return len(refused)

    def _removable(self, node: str) -> list[Occupant]:
        return [
            each
            for each in self._ledger.on_node(node)
            if each.traits in self._obstacles and each.hold in (Hold.BOUND, Hold.ASSUMED)
            if each.uid not in self._spared
        ]

    def _likely_cost(self, node: str) -> tuple[bool, int, float, int, int]:
        removable = self._removable(node)
        return (
            not removable,
            self.budget_violations(removable),
            *cost(removable, sum(each.in_gang for each in removable))[:3],
        )

    def _expendability(self, occupant: Occupant) -> tuple[bool, int, int, bool, str]:
        protected = self.budget_violations([occupant])
        return (
            occupant.terminating,
            -protected,
            -occupant.priority,
            not occupant.in_gang,
            occupant.start_time or "~",
        )

    def _fits(self, node: str) -> bool:
        return self._view.verdicts(self._key, fresh=True).fits_row(self._nodes.row(node))


def covered_by(budget: DisruptionBudget, pods: Iterable[Occupant]) -> list[Occupant]:
    selector, namespace = label_selector(budget.spec.selector), budget.metadata.namespace
    selects = functools.cache(lambda traits: matches(selector, dict(traits.labels)))
    return [each for each in pods if each.namespace == namespace and selects(each.traits)]


def cost(victims: Sequence[Occupant], gangs_broken: int) -> tuple[float, int, int, int]:
    """Lower is better. Pods that are leaving anyway are free."""
    priorities = [each.priority for each in victims if not each.terminating]
    return max(priorities, default=float("-inf")), gangs_broken, len(priorities), sum(priorities)
