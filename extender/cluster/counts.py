"""What the pods on the nodes add up to, which is all that predicates and scorers read of them."""

from collections import Counter
from typing import Self

from extender.cluster.host_ports import PortsInUse
from extender.cluster.lookalikes import HeldTerm, LookalikeIndex, Traits, count_pods
from extender.cluster.nodes import NodeTable
from extender.cluster.tallies import Tallies
from extender.cluster.volumes_in_use import VolumesInUse
from extender.model.affinity import Term
from extender.model.meta import Labels
from extender.model.requests import Demand
from extender.model.selectors import matches

# The columns of `NodeTable.used` in which a container without requests counts as a small one.
SCORED_CPU = "<cpu>"
SCORED_MEMORY = "<memory>"


class PodCounts:
    """With a `base`, it holds only the difference from that, and reads as the sum of the two."""

    def __init__(self, nodes: NodeTable, base: Self | None = None) -> None:
        self.lookalikes = LookalikeIndex()
        self.tallies: Tallies = Tallies(self.lookalikes, base.tallies if base else None)
        self.ports: PortsInUse = PortsInUse(base.ports if base else None)
        self.volumes: VolumesInUse = VolumesInUse(nodes, base.volumes if base else None)
        self._indexes: list[LookalikeIndex] = [self.lookalikes, *(base._indexes if base else ())]
        self._nodes = nodes

    def terms_repelling(self, labels: Labels) -> set[HeldTerm]:
        """The parts of required anti-affinity terms of pods on the nodes that select these labels."""
        return {term for index in self._indexes for term in index.terms_repelling(labels)}

    def pods_repelling(self, labels: Labels) -> dict[Term, Counter[int]]:
        """Those terms whole, as their pods have them, each with its pods by row. Too slow for decisions."""
        parts = self.terms_repelling(labels)
        found: dict[Term, Counter[int]] = {}
        for group in {group for index in self._indexes for part in parts for group in index.holding(part)}:
            for term in group.traits.terms.anti_affinity:
                if matches(term.selector, labels):
                    found.setdefault(term, Counter()).update(group.held)
        return found

    def terms_pulling(self, labels: Labels) -> set[HeldTerm]:
        """Likewise, the terms that move scores."""
        return {term for index in self._indexes for term in index.pulling_terms.matching(labels)}

    def add(self, traits: Traits, demand: Demand, row: int, number: int, *, reserved: bool) -> Traits:
        """Counts so many more pods on a node, or fewer. Returns the copy of the traits that they share."""
        shared = self.add_traits(traits, demand, [(row, number)], reserved=reserved)
        self._nodes.charge(row, amounts_of(demand), number)
        return shared

    def add_traits(
        self, traits: Traits, demand: Demand, pods: list[tuple[int, int]], *, reserved: bool
    ) -> Traits:
        """`add` for several rows, but without the resources."""
        group = self.lookalikes.get(traits)
        count_pods(group, pods, reserved)
        self.tallies.record(group, pods, reserved)
        if not group.held and not group.placed:
            self.lookalikes.drop(group)
        for row, number in pods if demand.ports else ():
            self.ports.add(row, demand.ports, number)
        if demand.volumes is not None:
            for row, number in pods:
                self.volumes.add(demand.volumes, row, number, reserved=reserved)
        return group.traits


def amounts_of(demand: Demand) -> tuple[tuple[str, int], ...]:
    return (
        ("pods", 1),
        (SCORED_CPU, demand.scored_cpu),
        (SCORED_MEMORY, demand.scored_memory),
        *demand.amounts,
    )
