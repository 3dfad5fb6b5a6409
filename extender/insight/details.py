"""What blocks a pod on one node, in names and numbers."""

from collections.abc import Callable, Iterator

import numpy as np

from extender.cluster.columns import ABSENT
from extender.insight import wording
from extender.insight.answers import Blocker, NodeReport
from extender.insight.survey import CROWDING, Kind, Survey
from extender.insight.topology import Counts, Topology
from extender.model.affinity import Term
from extender.model.placement import Alternatives
from extender.model.selectors import NODE_NAME, NOTHING, Requirement
from extender.model.taints import HARD_EFFECTS, tolerates
from extender.predicates.inter_pod_affinity import NOT_NEAR, OTHERS_RULE, InterPodAffinity
from extender.predicates.node_affinity import NamedNodes, NodeAffinity
from extender.predicates.node_name import NodeName
from extender.predicates.node_ports import NodePorts
from extender.predicates.node_resources import NodeResourcesFit
from extender.predicates.node_unschedulable import NodeUnschedulable
from extender.predicates.taint_toleration import TaintToleration
from extender.predicates.topology_spread import PodTopologySpread
from extender.predicates.volumes import Places, VolumeBinding, VolumeZone

NEAREST_MISSES = 3


class Details:
    """Build it in the same attempt as its survey. After that it reads nothing that changes."""

    def __init__(self, survey: Survey) -> None:
        site = survey.site
        self._survey = survey
        self._views = site.cluster.nodes.views(site.origins)
        topology = Topology(survey)
        self._skews = [(skew, skew.limit()) for skew in topology.skews]
        self._near = [counts for group in topology.near for counts in group]
        self._away = topology.away
        self._not_near = topology.affinity_codes() == NOT_NEAR
        self._ports = {}
        for port in survey.pod.demand.ports:
            self._ports[port] = np.isin(site.origins, site.cluster.counts.ports.conflicts(port, None))
        bound, unbound = survey.fragment(VolumeBinding) or ((), ())
        self._describers: dict[Kind | None, Callable[[int], Iterator[str]]] = {
            NamedNodes: lambda _: iter(["is not a node that the pod names"]),
            NodeName: lambda _: iter([f"is not {survey.pod.spec.node_name}"]),
            NodeUnschedulable: lambda _: iter(["is cordoned"]),
            TaintToleration: self._taints,
            NodeAffinity: lambda index: self._unmet(index, survey.fragment(NodeAffinity) or (), "the pod"),
            NodePorts: self._ports_in_use,
            NodeResourcesFit: self._shortages,
            VolumeBinding: lambda index: self._out_of_reach(index, (*bound, *unbound)),
            VolumeZone: lambda index: self._out_of_reach(index, survey.fragment(VolumeZone) or ()),
            PodTopologySpread: self._skewed,
            InterPodAffinity: self._neighbours,
        }

    def report(self, index: int) -> NodeReport:
        blockers = []
        for obstacle in self._survey.obstacles:
            if code := obstacle.codes.item(index):
                reason, describe = obstacle.reason(code), self._describers.get(obstacle.kind)
                details = dict.fromkeys(describe(index) if describe else ())
                blockers.append(Blocker(obstacle.name, reason, "; ".join(details) or f"is refused: {reason}"))
        return NodeReport(self._survey.site.names[index], blockers)

    def nearest_misses(self) -> list[NodeReport]:
        """The fewest blockers, then the fewest that time will not cure, then the smallest shortage."""
        survey = self._survey
        blocked = [each.codes != 0 for each in survey.obstacles]
        lasting = [each.codes != 0 for each in survey.obstacles if each.kind not in CROWDING]
        lacking = [np.maximum(need - survey.free[name], 0) / need for name, need in survey.requests.items()]
        order = np.lexsort([np.sum(each, 0) for each in (lacking, lasting, blocked)])
        return [self.report(index) for index in order[:NEAREST_MISSES].tolist()]

    def _taints(self, index: int) -> Iterator[str]:
        tolerated = self._survey.fragment(TaintToleration) or ()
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

    def _ports_in_use(self, index: int) -> Iterator[str]:
        return (f"has the port {wording.port(port)} in use" for port, on in self._ports.items() if on[index])

    def _shortages(self, index: int) -> Iterator[str]:
        lacks = {
            name: need - self._survey.free[name].item(index) for name, need in self._survey.requests.items()
        }
        short = [(name, wording.rounded(name, lack, up=True)) for name, lack in lacks.items() if lack > 0]
        yield f"lacks {wording.amounts_of(short)}"

    def _skewed(self, index: int) -> Iterator[str]:
        for (spread, counts), limit in self._skews:
            domain = counts.domain_of.item(index)
            if domain == ABSENT:
                yield f"has no label {counts.key}"
            elif (pods := counts.totals.item(domain)) > limit:
                excess = f"{pods - limit:,} too many for maxSkew {spread.max_skew}"
                yield f"has {wording.counted(pods, 'matching pod')} in {_place(counts, domain)}, {excess}"

    def _neighbours(self, index: int) -> Iterator[str]:
        for counts in self._near if self._not_near[index] else ():
            domain = counts.domain_of.item(index)
            if domain == ABSENT:
                yield f"has no label {counts.key}"
            elif not counts.totals[domain]:
                yield f"has no pod with {_sought(counts)} in {_place(counts, domain)}"
        for counts, code in self._away:
            domain = counts.domain_of.item(index)
            if pods := counts.totals.item(domain):
                which = "with anti-affinity to" if code == OTHERS_RULE else "with"
                place = _place(counts, domain)
                yield f"has {wording.counted(pods, 'pod')} {which} {_sought(counts)} in {place}"


def _place(counts: Counts, domain: int) -> str:
    return f"{counts.key}={counts.values[domain]}"


def _sought(counts: Counts) -> str:
    return wording.selector(counts.counted.selector if isinstance(counts.counted, Term) else counts.counted)
