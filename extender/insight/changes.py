"""Single changes that would make a pod fit. A change to the pod is tried on the real predicates."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from extender.cluster.arrays import Mask, highest
from extender.insight import wording
from extender.insight.answers import Change
from extender.insight.question import Question
from extender.insight.survey import Kind, Survey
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


def single_changes(question: Question, survey: Survey) -> list[Change]:
    """Call it in the same attempt as the survey was made. The rules' answers are taken to stand."""
    allowed = survey.passing(each for each in survey.obstacles if each.kind is None)
    changes = list(_in_the_cluster(survey))
    for kind, text, edited in _edits(survey):
        fitting = question.built_in(question.context.cache.key_of(edited)).fits(survey.site.origins)
        changes.append(Change(kind.name, text, _count(fitting & allowed)))
    return sorted((each for each in changes if each.nodes), key=lambda each: -each.nodes)


def _edits(survey: Survey) -> Iterator[Edit]:
    pod, spec = survey.pod, survey.pod.spec

    def may_help(*kinds: Kind) -> bool:
        # Spread counts only the nodes that the pod may use, so another change can move it too.
        return bool((survey.fits((*kinds, PodTopologySpread)) & ~survey.fits([PodTopologySpread])).any())

    def with_spec(**fields: Any) -> Pod:
        return replace(pod, spec=replace(spec, **fields))

    yield from _smaller_requests(survey)
    for taint in _lone_taints(survey):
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
        if spec.required_node_affinity is not None:
            # The pod's affinity to other pods is read from its `terms`.
            yield NodeAffinity, "drop the required node affinity", with_spec(affinity=None)
    if may_help(NodeName):
        yield NodeName, "drop spec.nodeName", with_spec(node_name="")
    if may_help(NodePorts):
        yield NodePorts, "drop the host ports", replace(pod, demand=pod.demand._replace(ports=()))
    if survey.fits([PodTopologySpread]).any():
        hard = [
            each for each in spec.topology_spread_constraints if each.when_unsatisfiable == "DoNotSchedule"
        ]
        for constraint in hard[:_TRIES_PER_KIND]:
            others = tuple(each for each in hard if each is not constraint)
            text = f"make the spread over {constraint.topology_key} ScheduleAnyway"
            yield PodTopologySpread, text, with_spec(topology_spread_constraints=others)
    if survey.fits([InterPodAffinity]).any():
        if pod.terms.affinity:
            terms = pod.terms._replace(affinity=())
            yield InterPodAffinity, "make the pod affinity preferred", replace(pod, terms=terms)
        if pod.terms.anti_affinity:
            terms = pod.terms._replace(anti_affinity=())
            yield InterPodAffinity, "make the pod anti-affinity preferred", replace(pod, terms=terms)


def _smaller_requests(survey: Survey) -> Iterator[Edit]:
    pod = survey.pod
    for name, need, only_short in _lone_shortages(survey):
        most = wording.rounded(name, highest(survey.free[name][only_short]), up=False)
        if name != "pods" and most > 0:
            amounts = tuple((each, most if each == name else amount) for each, amount in pod.demand.amounts)
            before, after = wording.quantity(name, need), wording.quantity(name, most)
            text = f"lower the {name} request from {before} to {after}"
            yield NodeResourcesFit, text, replace(pod, demand=pod.demand._replace(amounts=amounts))


def _lone_shortages(survey: Survey) -> Iterator[tuple[str, int, Mask]]:
    """Each resource and its request, with the nodes that lack it and nothing else."""
    short = {name: survey.free[name] < need for name, need in survey.requests.items()}
    only_one = survey.fits([NodeResourcesFit]) & (np.sum(list(short.values()), 0) == 1)
    for name, need in survey.requests.items():
        if (only_short := short[name] & only_one).any():
            yield name, need, only_short


def _untolerated(survey: Survey, among: Mask) -> Iterator[tuple[set[Taint], int]]:
    """Each set of taints that keeps the pod off some of these nodes, and off how many."""
    column, tolerated = survey.site.cluster.nodes.taints, survey.fragment(TaintToleration) or ()
    nodes = np.bincount(column.ids[survey.site.origins[among]])
    for index in np.flatnonzero(nodes).tolist():
        hard = [each for each in column.values[index] or () if each.effect in HARD_EFFECTS]
        yield {each for each in hard if not tolerates(tolerated, each)}, nodes.item(index)


def _lone_taints(survey: Survey) -> list[Taint]:
    lone = Counter[Taint]()
    for taints, nodes in _untolerated(survey, survey.fits((TaintToleration, PodTopologySpread))):
        if len(taints) == 1:
            lone[taints.pop()] += nodes
    return sorted(lone, key=lambda each: (-lone[each], wording.taint(each)))[:_TRIES_PER_KIND]


def _in_the_cluster(survey: Survey) -> Iterator[Change]:
    big_enough = survey.big_enough()
    for name, need, only_short in _lone_shortages(survey):
        if len(free := survey.free[name][only_short & big_enough]):
            lack = wording.rounded(name, need - highest(free), up=True)
            text = f"free {wording.amount_of(name, lack)} on a node that lacks no more"
            yield Change(NodeResourcesFit.name, text, _count(free + lack >= need))
    for obstacle in survey.obstacles:
        if obstacle.kind is NodeUnschedulable:
            # A cordon comes with a taint of its own.
            cordoned = (obstacle.codes != 0) & survey.fits((NodeUnschedulable, TaintToleration))
            found = _untolerated(survey, cordoned)
            nodes = sum(nodes for taints, nodes in found if all(each.key == _CORDON for each in taints))
            yield Change(obstacle.name, "uncordon the nodes", nodes)
        elif obstacle.kind is None:
            others = (each for each in survey.obstacles if each is not obstacle)
            yield Change(obstacle.name, f"satisfy the rule {obstacle.name}", _count(survey.passing(others)))
    volumes = (VolumeBinding, VolumeZone)
    yield Change(VolumeBinding.name, "use volumes that other nodes can reach", _count(survey.fits(volumes)))
    if (rules := survey.fragment(InterPodAffinity)) and not (rules.near_keys or rules.away_from):
        text = "change the labels that running pods have anti-affinity to"
        yield Change(InterPodAffinity.name, text, _count(survey.fits([InterPodAffinity])))


def _count(nodes: Mask) -> int:
    return int(np.count_nonzero(nodes))
