"""The bound pods that may stand in a gang's way, as columns, so that all nodes are searched at once."""

from collections import defaultdict
from collections.abc import Callable
from itertools import compress

import numpy as np

from extender.cluster.arrays import Integers, Mask, Rows
from extender.cluster.ledger import Hold, Occupant
from extender.gangs.roles import Role
from extender.model.requests import Demand
from extender.predicates.base import UNLIMITED
from extender.predicates.node_resources import FROM_DEVICES, NodeResourcesFit
from extender.solver.view import View

Costs = Callable[[list[Occupant]], tuple[Integers, Integers]]
"""For each pod a level, of which a lower one is always preferred, and its rank within that level."""


class Blockers:
    """It only guesses whose leaving might help. Whether it does is for the filters to say."""

    def __init__(self, view: View, roles: list[Role], pods: list[Occupant], costs: Costs) -> None:
        nodes = view.cluster.nodes
        self.pods = pods
        self.rows = nodes.rows([each.node for each in pods])
        levels, self.ranks = costs(pods)
        self.levels: Rows = np.unique(levels, return_inverse=True)[1]
        self.top_level = int(self.levels.max(initial=0))
        demands, kinds = _kinds(pods)
        self._amounts: dict[str, Integers] = {"pods": np.ones(len(pods), np.int64)}
        size = np.zeros(len(pods))
        for name, wanted in dict(each for role in roles for each in _requests(view, role)).items():
            if name not in self._amounts:
                self._amounts[name] = np.array([each.amount(name) for each in demands], np.int64)[kinds]
                size += np.minimum(self._amounts[name] / wanted, UNLIMITED)
        # On each node the cheapest go first, and of those the largest, so that fewer have to.
        self.order = np.lexsort((self.ranks, -size, self.levels, self.rows))
        self._conflicts = {role.pod.uid: _conflicts(view, role, pods) for role in roles}

    def most_copies(self, view: View, role: Role, level: int) -> Integers:
        """By row, an upper bound once all pods up to that level are gone."""
        nodes, leaving = view.cluster.nodes, self.levels <= level
        copies: Integers = role.permitted * UNLIMITED
        for name, amount in _requests(view, role):
            freed = np.bincount(self.rows, self._amounts[name] * leaving, nodes.capacity).astype(np.int64)
            free = nodes.allocatable[name] - nodes.used[name] + freed
            copies = np.minimum(copies, np.maximum(free, 0) // amount)
        return copies

    def in_the_way(self, view: View, role: Role) -> Mask:
        """Those that hold something which the role's next member lacks on their node."""
        nodes, holding = view.cluster.nodes, np.zeros(len(self.pods), np.bool_)
        for name, amount in _requests(view, role):
            short = nodes.allocatable[name] - nodes.used[name] < amount
            holding |= short[self.rows] & (self._amounts[name] > 0)
        verdicts = view.verdicts(view.key_of(role.pod))
        passes_others = verdicts.fits_but_for(lambda each: isinstance(each, NodeResourcesFit))
        helpful = np.where(passes_others[self.rows], holding, self._conflicts[role.pod.uid])
        found: Mask = role.permitted[self.rows] & helpful
        return found

    def one_per_node(self, among: Mask, *, cheapest: bool) -> Rows:
        """As indexes into `pods`."""
        chosen = self.order[among[self.order]]
        rows = self.rows[chosen]
        first: Rows = chosen[(np.diff(rows, prepend=-1) if cheapest else np.diff(rows, append=-1)) != 0]
        return first

    def at(self, indexes: Rows) -> list[Occupant]:
        return [self.pods[index] for index in indexes.tolist()]


def worth_a_look(view: View, roles: list[Role], names: list[str]) -> list[Occupant]:
    """The bound pods on these nodes, but for those that hold nothing which the gang could run short of."""
    nodes, ledger = view.cluster.nodes, view.cluster.ledger
    most_wanted = defaultdict[str, Integers](lambda: np.zeros(nodes.capacity, np.int64))
    for role in roles:
        requests = _requests(view, role)
        when_empty = np.minimum.reduce([nodes.allocatable[name] // amount for name, amount in requests])
        for name, amount in requests:
            most_wanted[name] += role.permitted * np.minimum(when_empty, len(role.members)) * amount
    scarce = [
        name
        for name, each in most_wanted.items()
        if (each > nodes.allocatable[name] - nodes.used[name]).any()
    ]
    pods = [each for name in names for each in ledger.on_node(name)]
    if "pods" not in scarce:
        demands, kinds = _kinds(pods)
        holding = np.array([any(map(each.amount, scarce)) for each in demands], np.bool_)[kinds]
        pods = list(
            compress(
                pods, np.any([holding, *(_conflicts(view, role, pods) for role in roles)], axis=0).tolist()
            )
        )
    return [each for each in pods if each.hold is Hold.BOUND and not each.stays]


def _kinds(pods: list[Occupant]) -> tuple[list[Demand], Rows]:
    """The few different requests, which the pods of a workload share, and each pod's index into them."""
    identities = np.array([id(each.demand.amounts) for each in pods], np.uint64)
    _, firsts, kinds = np.unique(identities, return_index=True, return_inverse=True)
    return [pods[index].demand for index in firsts.tolist()], kinds


def _requests(view: View, role: Role) -> list[tuple[str, int]]:
    requests = NodeResourcesFit.fragment_of(role.pod, view.cluster)
    return [("pods", 1), *((name.removeprefix(FROM_DEVICES), amount) for name, amount in requests)]


def _conflicts(view: View, role: Role, pods: list[Occupant]) -> Mask:
    """Those that may close a node to the role in another way than by their requests."""
    results, own = view.verdicts(view.key_of(role.pod)).results, role.pod.demand
    tallies = [tally for each in results for tally in each.predicate.obstacles()]
    counted = {group.traits for tally in tallies for group in tally.lookalikes()}
    if not (counted or own.ports or own.volumes):
        return np.zeros(len(pods), np.bool_)
    found = [
        each.traits in counted or (own.ports and each.demand.ports) or (own.volumes and each.demand.volumes)
        for each in pods
    ]
    return np.array(list(map(bool, found)), np.bool_)
