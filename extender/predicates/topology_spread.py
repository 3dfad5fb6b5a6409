"""Hard topology spread constraints."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from extender.cluster.arrays import Mask, Rows, Where, lowest
from extender.cluster.cluster import Cluster
from extender.cluster.columns import ABSENT
from extender.cluster.default_spreading import default_spreads
from extender.cluster.domains import DomainCounts
from extender.cluster.eligibility import eligible_nodes
from extender.cluster.tallies import Tally
from extender.model.placement import Spread, spreads
from extender.model.pod import Pod
from extender.model.selectors import NOTHING
from extender.predicates.base import NO_DOMAINS, UNLIMITED, Codes, DomainLimit, Predicate, merged

SKEWED, UNLABELLED = 1, 2


class _Constraint:
    """A domain must pass both with and without the reserved pods, which may never arrive."""

    def __init__(self, spread: Spread, cluster: Cluster) -> None:
        self._spread = spread
        tally = cluster.counts.tallies.matching(spread.counted)
        eligible = partial(eligible_nodes, cluster.nodes, spread.eligibility)
        self.counts = DomainCounts(cluster.nodes, tally, spread.topology_key, eligible)
        self._domains = self.counts.existing_domains()
        self._node_version = cluster.nodes.shape_changes.position
        self._node_changes = cluster.nodes.shape_changes
        self._limits = self._current_limits()
        self.nbytes = self.counts.nbytes + self._domains.nbytes

    def catch_up(self) -> list[int] | None:
        rows = self.counts.refresh()
        if rows == []:
            return rows
        if self._node_version != self._node_changes.position:
            self._node_version = self._node_changes.position
            self._domains = self.counts.existing_domains()
        before, self._limits = self._limits, self._current_limits()
        return rows if before == self._limits else None

    def evaluate(self, rows: Where) -> Codes:
        placed_limit, held_limit = self._limits
        by_domain = ((self.counts.placed > placed_limit) | (self.counts.held > held_limit)).view(np.uint8)
        by_domain[ABSENT] = UNLABELLED
        return by_domain[self.counts.domain_of[rows]]

    def domain_limits(self) -> Iterator[DomainLimit]:
        spread, counts = self._spread, self.counts
        levelled = self._domains if len(self._domains) >= spread.min_domains else NO_DOMAINS
        counts_copies = spread.counts_itself and spread.counted != NOTHING
        for pods, most in zip((counts.placed, counts.held), self._limits, strict=True):
            pods = pods.copy()
            pods[ABSENT] = UNLIMITED
            yield DomainLimit(counts.domain_of, pods, most, counts_copies, levelled)
            if not counts.tally.reserved:
                return

    def _current_limits(self) -> tuple[int, int]:
        """The most matching pods that a domain may already have."""
        slack = self._spread.max_skew - self._spread.counts_itself
        if len(self._domains) < max(1, self._spread.min_domains):
            return slack, slack
        placed, held = self.counts.placed[self._domains], self.counts.held[self._domains]
        return slack + lowest(placed), slack + lowest(held)


class PodTopologySpread(Predicate[tuple[Spread, ...]]):
    name = "PodTopologySpread"
    messages = (
        "node(s) didn't match pod topology spread constraints",
        "node(s) didn't match pod topology spread constraints (missing required label)",
    )
    replaces_plugin = depends_on_pods = True

    def __init__(self, fragment: tuple[Spread, ...], cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._constraints = [_Constraint(spread, cluster) for spread in fragment]

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> tuple[Spread, ...] | None:
        if pod.spec.topology_spread_constraints:
            return spreads(pod, "DoNotSchedule", cluster.server_version) or None
        profile = cluster.profile_of(pod)
        if profile is None or not profile.has_hard_default_constraints:
            return None
        return default_spreads(pod, cluster, profile, "DoNotSchedule") or None

    def catch_up(self) -> list[int] | None:
        return merged(constraint.catch_up() for constraint in self._constraints)

    def evaluate(self, rows: Where) -> Codes:
        codes = self._constraints[0].evaluate(rows)
        for constraint in self._constraints[1:]:
            codes = np.where(codes, codes, constraint.evaluate(rows))
        return codes

    def domain_limits(self, pod: Pod) -> list[DomainLimit]:
        return [limit for constraint in self._constraints for limit in constraint.domain_limits()]

    def curable(self, rows: Rows, codes: Codes) -> Mask:
        return np.equal(codes, SKEWED)

    def obstacles(self) -> Iterable[Tally]:
        return [constraint.counts.tally for constraint in self._constraints]
