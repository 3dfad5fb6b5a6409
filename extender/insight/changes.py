"""Single changes that would make a pod fit. A change to the pod is tried on the real predicates."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from extender.cluster.arrays import Mask, highest
from extender.insight import wording
from extender.insight.answers import Change
from extender.insight.diagnosis import only_node, taken_domains
from extender.insight.evaluation import Evaluation, Kind
from extender.insight.shapes import stays_with_its_node
from extender.model.gangs import is_gang_member
from extender.model.node import HOSTNAME, ZONE
from extender.model.pod import Pod
from extender.model.taints import HARD_EFFECTS, Taint, Toleration, tolerates
from extender.predicates.inter_pod_affinity import InterPodAffinity
from extender.predicates.node_affinity import NamedNodes, NodeAffinity
from extender.predicates.node_name import NodeName
from extender.predicates.node_ports import NodePorts
from extender.predicates.node_resources import NodeResourcesFit
from extender.predicates.node_unschedulable import NodeUnschedulable
from extender.predicates.taint_toleration import TaintToleration
from extender.predicates.topology_spread import PodTopologySpread
from extender.predicates.volumes import VolumeBinding, VolumeZone

Edit = tuple[Kind, str, Pod]

# Each try costs an evaluation of every node.
_TRIES_PER_KIND = 4
_CORDON = "node.kubernetes.io/unschedulable"


def single_changes(evaluation: Evaluation) -> list[Change]:
    """Call it before the view can change. The rules' answers are taken to stand."""
    view, allowed = evaluation.view, evaluation.passing(evaluation.rules)
    changes = list(_in_the_cluster(evaluation))
    for kind, text, edited in _edits(evaluation):
        fitting = view.verdicts(view.key_of(edited)).fits(evaluation.rows)
        changes.append(Change(kind.name, text, _count(fitting & allowed)))
    changes += _for_repelling_replicas(evaluation)
    if is_gang_member(evaluation.pod):
        # Room for one member starts no gang. What the whole gang lacks is said beside this.
        changes = [each for each in changes if each.predicate != NodeResourcesFit.name]
    return sorted((each for each in changes if each.nodes), key=lambda each: -each.nodes)


def _edits(evaluation: Evaluation) -> Iterator[Edit]:
    pod, spec = evaluation.pod, evaluation.pod.spec

    def may_help(*kinds: Kind) -> bool:
        # Spread counts only the nodes that the pod may use, so another change can move it too.
        return bool(
            (evaluation.fits((*kinds, PodTopologySpread)) & ~evaluation.fits([PodTopologySpread])).any()
        )

    def with_spec(**fields: Any) -> Pod:
        return replace(pod, spec=replace(spec, **fields))

    yield from _smaller_requests(evaluation)
    for taint in _lone_taints(evaluation):
        tolerations = (*spec.tolerations, Toleration(taint.key, "Equal", taint.value, taint.effect))
        yield (
            TaintToleration,
            f"tolerate the taint {wording.taint(taint)}",
            with_spec(tolerations=tolerations),
        )
    if may_help(NodeAffinity, NamedNodes):
        labels = spec.node_selector or {}
        for key in sorted(labels)[: 2 * _TRIES_PER_KIND]:
            rest = {other: value for other, value in labels.items() if other != key}
            yield (
                NodeAffinity,
                f"drop {key}={labels[key]} from the node selector",
                with_spec(node_selector=rest),
            )
        if spec.required_node_affinity is not None and not stays_with_its_node(pod):
            # The pod's affinity to other pods is read from its `terms`.
            yield NodeAffinity, "drop the required node affinity", with_spec(affinity=None)
    if may_help(NodeName):
        yield NodeName, "drop spec.nodeName", with_spec(node_name="")
    if may_help(NodePorts):
        yield NodePorts, "drop the host ports", replace(pod, demand=pod.demand._replace(ports=()))
    if evaluation.fits([PodTopologySpread]).any():
        hard = [
            each for each in spec.topology_spread_constraints if each.when_unsatisfiable == "DoNotSchedule"
        ]
        for constraint in hard[:_TRIES_PER_KIND]:
            others = tuple(each for each in hard if each is not constraint)
            text = f"make the spread over {constraint.topology_key} ScheduleAnyway"
            yield PodTopologySpread, text, with_spec(topology_spread_constraints=others)
    if evaluation.fits([InterPodAffinity]).any():
        if pod.terms.affinity:
            terms = pod.terms._replace(affinity=())
            yield InterPodAffinity, "make the pod affinity preferred", replace(pod, terms=terms)
        if pod.terms.anti_affinity and not taken_domains(evaluation):
            terms = pod.terms._replace(anti_affinity=())
            yield InterPodAffinity, "make the pod anti-affinity preferred", replace(pod, terms=terms)


def _for_repelling_replicas(evaluation: Evaluation) -> Iterator[Change]:
    """The replicas that run repel it too, so a change to the one pod would not do."""
    if taken := taken_domains(evaluation):
        key, name = taken[0], InterPodAffinity.name
        where = {HOSTNAME: "a node", ZONE: "a node in a new zone"}.get(
            key, f"a node with a new value of {key}"
        )
        yield Change(name, f"add {where}", 1)
        rules, own = evaluation.fragment(InterPodAffinity), evaluation.pod.terms.anti_affinity
        assert rules is not None
        others = rules._replace(
            away_from=(), repelled_by=tuple(each for each in rules.repelled_by if each not in own)
        )
        passing = InterPodAffinity(others, evaluation.view.cluster).evaluate(evaluation.rows) == 0
        text = "make the pod anti-affinity preferred, in the running replicas too"
        yield Change(name, text, _count(passing & evaluation.fits([InterPodAffinity])))


def _smaller_requests(evaluation: Evaluation) -> Iterator[Edit]:
    pod = evaluation.pod
    for name, need, only_short in _lone_shortages(evaluation):
        most = wording.rounded(name, highest(evaluation.free[name][only_short]), up=False)
        if name != "pods" and most > 0:
            amounts = tuple((each, most if each == name else amount) for each, amount in pod.demand.amounts)
            before, after = wording.quantity(name, need), wording.quantity(name, most)
            text = f"lower the {name} request from {before} to {after}"
            yield NodeResourcesFit, text, replace(pod, demand=pod.demand._replace(amounts=amounts))


def _lone_shortages(evaluation: Evaluation) -> Iterator[tuple[str, int, Mask]]:
    """Each resource and its request, with the nodes that lack it and nothing else."""
    short = {name: evaluation.free[name] < need for name, need in evaluation.requests.items()}
    only_one = evaluation.fits([NodeResourcesFit]) & (np.sum(list(short.values()), 0) == 1)
    for name, need in evaluation.requests.items():
        if (only_short := short[name] & only_one).any():
            yield name, need, only_short


def _untolerated(evaluation: Evaluation, among: Mask) -> Iterator[tuple[set[Taint], int]]:
    """Each set of taints that keeps the pod off some of these nodes, and off how many."""
    column, tolerated = evaluation.nodes.taints, evaluation.fragment(TaintToleration) or ()
    nodes = np.bincount(column.ids[evaluation.rows[among]])
    for index in np.flatnonzero(nodes).tolist():
        hard = [each for each in column.values[index] or () if each.effect in HARD_EFFECTS]
        yield {each for each in hard if not tolerates(tolerated, each)}, nodes.item(index)


def _lone_taints(evaluation: Evaluation) -> list[Taint]:
    lone = Counter[Taint]()
    for taints, nodes in _untolerated(evaluation, evaluation.fits((TaintToleration, PodTopologySpread))):
        if len(taints) == 1:
            lone[taints.pop()] += nodes
    return sorted(lone, key=lambda each: (-lone[each], wording.taint(each)))[:_TRIES_PER_KIND]


def _in_the_cluster(evaluation: Evaluation) -> Iterator[Change]:
    big_enough = evaluation.big_enough()
    for name, need, only_short in _lone_shortages(evaluation):
        if len(free := evaluation.free[name][only_short & big_enough]):
            lack = wording.rounded(name, need - highest(free), up=True)
            where = (
                "a node that lacks no more"
                if (only := only_node(evaluation)) is None
                else evaluation.names[only]
            )
            text = f"free {wording.amount_of(name, lack)} on {where}"
            yield Change(NodeResourcesFit.name, text, _count(free + lack >= need))
    for obstacle in evaluation.obstacles:
        if obstacle.kind is NodeUnschedulable:
            # A cordon comes with a taint of its own.
            cordoned = (obstacle.codes != 0) & evaluation.fits((NodeUnschedulable, TaintToleration))
            found = _untolerated(evaluation, cordoned)
            nodes = sum(nodes for taints, nodes in found if all(each.key == _CORDON for each in taints))
            yield Change(obstacle.name, "uncordon the nodes", nodes)
        elif obstacle.kind is None:
            others = (each for each in evaluation.obstacles if each is not obstacle)
            yield Change(
                obstacle.name, f"satisfy the rule {obstacle.name}", _count(evaluation.passing(others))
            )
    volumes = (VolumeBinding, VolumeZone)
    yield Change(
        VolumeBinding.name, "use volumes that other nodes can reach", _count(evaluation.fits(volumes))
    )
    if (rules := evaluation.fragment(InterPodAffinity)) and not (rules.near_keys or rules.away_from):
        text = "change the labels that running pods have anti-affinity to"
        yield Change(InterPodAffinity.name, text, _count(evaluation.fits([InterPodAffinity])))


def _count(nodes: Mask) -> int:
    return int(np.count_nonzero(nodes))
