"""What blocks a pod on one node, in names and numbers."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from extender.cluster.bindings import Unmet
from extender.cluster.columns import ABSENT
from extender.cluster.domains import DomainCounts
from extender.cluster.lookalikes import selectable_labels
from extender.insight import wording
from extender.insight.answers import Blocker, NodeReport
from extender.insight.evaluation import POD_DEPENDENT, Evaluation, Kind
from extender.model.placement import Alternatives
from extender.model.selectors import NODE_NAME, NOTHING, Requirement
from extender.model.taints import HARD_EFFECTS, tolerates
from extender.predicates.inter_pod_affinity import InterPodAffinity
from extender.predicates.node_affinity import AddedAffinity, NamedNodes, NodeAffinity
from extender.predicates.node_name import NodeName
from extender.predicates.node_ports import NodePorts
from extender.predicates.node_resources import NodeResourcesFit
from extender.predicates.node_unschedulable import NodeUnschedulable
from extender.predicates.taint_toleration import TaintToleration
from extender.predicates.topology_spread import PodTopologySpread
from extender.predicates.volume_limits import NodeVolumeLimits
from extender.predicates.volume_restrictions import Exclusive, VolumeRestrictions
from extender.predicates.volumes import Places, Reach, VolumeBinding, VolumeZone

NEAREST_MISSES = 3
# Of other pods' anti-affinity, per topology key. One zone can have a term for each of thousands of tenants.
_TERMS_NAMED = 10


class Details:
    """Reads the evaluation's view, which must not change meanwhile."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation, self._cluster = evaluation, evaluation.view.cluster
        self._views = evaluation.nodes.views(evaluation.rows)
        self._skews = [
            (spread, limit)
            for spread in evaluation.fragment(PodTopologySpread) or ()
            for limit in PodTopologySpread((spread,), self._cluster).domain_limits(evaluation.pod)
        ]
        self._near: list[tuple[str, str, DomainCounts]] = []
        self._away: list[tuple[str, str, DomainCounts]] = []
        self._repelling: dict[str, dict[int, Counter[str]]] = {}
        if rules := evaluation.fragment(InterPodAffinity):
            tallies, count = self._cluster.counts.tallies, partial(DomainCounts, evaluation.nodes)
            for key in rules.near_keys:
                self._near.append(
                    (key, wording.selector(rules.near), count(tallies.parts_matching(rules.near), key))
                )
            for key, pods in rules.away_from:
                self._away.append((key, wording.selector(pods), count(tallies.parts_matching(pods), key)))
            self._count_repelling()
            alone = rules._replace(away_from=(), repelled_by=())
            self._not_near = InterPodAffinity(alone, self._cluster).evaluate(evaluation.rows)
        self._describers: dict[Kind | None, Callable[[int], Iterator[str]]] = {
            NamedNodes: lambda _: iter(["is not a node that the pod names"]),
            NodeName: lambda _: iter([f"is not {evaluation.pod.spec.node_name}"]),
            NodeUnschedulable: lambda _: iter(["is cordoned"]),
            TaintToleration: self._taints,
            AddedAffinity: lambda index: self._unmet(
                index, evaluation.fragment(AddedAffinity) or (), "the profile"
            ),
            NodeAffinity: lambda index: self._unmet(
                index, evaluation.fragment(NodeAffinity) or (), "the pod"
            ),
            NodePorts: self._ports_in_use,
            NodeResourcesFit: self._shortages,
            VolumeBinding: self._unbindable,
            NodeVolumeLimits: self._attach_limits,
            VolumeRestrictions: self._volume_users,
            VolumeZone: lambda index: self._out_of_reach(index, evaluation.fragment(VolumeZone) or ()),
            PodTopologySpread: self._skewed,
            InterPodAffinity: self._neighbours,
        }

    def report(self, index: int) -> NodeReport:
        blockers = []
        for obstacle in self._evaluation.obstacles:
            if code := obstacle.codes.item(index):
                reason, describe = obstacle.reason(code), self._describers.get(obstacle.kind)
                details = dict.fromkeys(describe(index) if describe else ())
                blockers.append(Blocker(obstacle.name, reason, "; ".join(details) or f"is refused: {reason}"))
        return NodeReport(self._evaluation.names[index], blockers)

    def nearest_misses(self) -> list[NodeReport]:
        """The fewest blockers, then the fewest that time will not cure, then the smallest shortage."""
        evaluation = self._evaluation
        blocked = [each.codes != 0 for each in evaluation.obstacles]
        lasting = [each.codes != 0 for each in evaluation.obstacles if each.kind not in POD_DEPENDENT]
        lacking = [
            np.maximum(need - evaluation.free[name], 0) / need for name, need in evaluation.requests.items()
        ]
        order = np.lexsort([np.sum(each, 0) for each in (lacking, lasting, blocked)])
        return [self.report(index) for index in order[:NEAREST_MISSES].tolist()]

    def _taints(self, index: int) -> Iterator[str]:
        tolerated = self._evaluation.fragment(TaintToleration) or ()
        for taint in self._views[index].taints:
            if taint.effect in HARD_EFFECTS and not tolerates(tolerated, taint):
                yield f"has the taint {wording.taint(taint)}"

    def _unmet(self, index: int, alternatives: Alternatives, who: str) -> Iterator[str]:
        """Of the alternative that comes closest."""
        view = self._views[index]

        def value(each: Requirement) -> str | None:
            return view.name if each.key == NODE_NAME else view.labels.get(each.key)

        unmet = [[each for each in selector if not each.accepts(value(each))] for selector in alternatives]
        for each in min(unmet, key=len, default=list(NOTHING)):
            if each in NOTHING:
                yield f"cannot match a term of {who} that is empty or invalid"
                continue
            label = wording.label_name(each.key)
            has = f"no label {label}" if value(each) is None else f"{label}={value(each)}"
            yield f"has {has}, but {who} needs {wording.requirement(each)}"

    def _out_of_reach(self, index: int, places: Places) -> Iterator[str]:
        for alternatives in places:
            yield from self._unmet(index, alternatives, "a volume")

    def _unbindable(self, index: int) -> Iterator[str]:
        reach, bindings = self._evaluation.fragment(VolumeBinding) or Reach((), ()), self._cluster.bindings
        yield from self._out_of_reach(index, (*reach.bound, *reach.unbound))
        if bindings is None:
            return
        for request in reach.requests:
            wanted = f"{wording.quantity('memory', request.size)} of the class {request.storage_class!r}"
            (sources,) = bindings.sources_at([request], [self._evaluation.rows.item(index)])
            if request.selected_node not in ("", self._views[index].name):
                yield f"is not {request.selected_node}, for which a volume is being made"
            elif (unmet := bindings.unmet([request], sources)) is Unmet.NO_VOLUME:
                yield f"reaches no free volume with {wanted}, and none can be made there"
            elif unmet is Unmet.NO_STORAGE:
                yield f"has no storage left for {wanted}"

    def _attach_limits(self, index: int) -> Iterator[str]:
        room = self._cluster.counts.volumes.attach_room(self._cluster.storage)
        for needs in self._evaluation.fragment(NodeVolumeLimits) or ():
            left = max(0, room.of(needs.driver).item(self._evaluation.rows[index]))
            if left < needs.own + len(needs.shared):
                yield f"can attach {wording.counted(left, 'more volume')} of {needs.driver}"

    def _volume_users(self, index: int) -> Iterator[str]:
        exclusive = self._evaluation.fragment(VolumeRestrictions) or Exclusive((), ())
        for _, name in exclusive.claims:
            yield f"cannot have the ReadWriteOncePod claim {name}, which another pod uses"
        for disk in exclusive.disks:
            if any(
                use.row == self._evaluation.rows[index]
                for use in self._cluster.counts.volumes.of_disk(disk.id)
            ):
                yield f"has a pod that uses the disk {disk.exclusive_name}"

    def _ports_in_use(self, index: int) -> Iterator[str]:
        for port in self._evaluation.pod.demand.ports:
            if self._cluster.counts.ports.conflicts(port, [self._evaluation.rows.item(index)]):
                yield f"has the port {wording.port(port)} in use"

    def _shortages(self, index: int) -> Iterator[str]:
        lacks = {
            name: need - self._evaluation.free[name].item(index)
            for name, need in self._evaluation.requests.items()
        }
        short = [(name, wording.rounded(name, lack, up=True)) for name, lack in lacks.items() if lack > 0]
        yield f"lacks {wording.amounts_of(short)}"

    def _skewed(self, index: int) -> Iterator[str]:
        for spread, limit in self._skews:
            key, domain = spread.topology_key, limit.domain_of.item(self._evaluation.rows[index])
            if domain == ABSENT:
                yield f"has no label {key}"
            elif (pods := limit.counts.item(domain)) > limit.most:
                excess = f"{pods - limit.most:,} too many for maxSkew {spread.max_skew}"
                yield f"has {wording.counted(pods, 'matching pod')} in {self._place(index, key)}, {excess}"

    def _neighbours(self, index: int) -> Iterator[str]:
        row = self._evaluation.rows[index]
        for key, which, counts in self._near if self._not_near[index] else ():
            if counts.domain_of[row] == ABSENT:
                yield f"has no label {key}"
            elif not counts.placed[counts.domain_of[row]]:
                yield f"has no pod with {which} in {self._place(index, key)}"
        for key, which, counts in self._away:
            if pods := counts.held.item(counts.domain_of[row]):
                yield f"has {wording.counted(pods, 'pod')} with {which} in {self._place(index, key)}"
        for key, by_domain in self._repelling.items():
            domain = self._evaluation.nodes.labels.column(key).ids.item(row)
            for selector, pods in islice(by_domain.get(domain, {}).items(), _TERMS_NAMED):
                which = f"anti-affinity to {selector}"
                yield f"has {wording.counted(pods, 'pod')} with {which} in {self._place(index, key)}"

    def _count_repelling(self) -> None:
        """By topology key, domain and selector. There can be a term for each of thousands of tenants."""
        pod, cluster = self._evaluation.pod, self._cluster
        for term, by_row in sorted(cluster.counts.pods_repelling(selectable_labels(pod)).items()):
            if cluster.namespaces.covers(term, pod.metadata.namespace):
                domain_of, which = (
                    cluster.nodes.labels.column(term.topology_key).ids,
                    wording.selector(term.selector),
                )
                by_domain = self._repelling.setdefault(term.topology_key, {})
                for row, pods in (+by_row).items():
                    # An isolated view can lack rows that the live cluster has gained.
                    if row < len(domain_of) and (domain := domain_of.item(row)) != ABSENT:
                        by_domain.setdefault(domain, Counter())[which] += pods

    def _place(self, index: int, key: str) -> str:
        return f"{key}={self._views[index].labels[key]}"
