"""Why no node fits, in a word and a sentence."""

import numpy as np

from extender.cluster.arrays import Mask, highest
from extender.cluster.domains import DomainCounts
from extender.cluster.lookalikes import selectable_labels
from extender.insight import wording
from extender.insight.answers import Verdict
from extender.insight.details import Details
from extender.insight.evaluation import POD_DEPENDENT, Evaluation
from extender.model.selectors import matches
from extender.predicates.inter_pod_affinity import InterPodAffinity
from extender.predicates.node_affinity import NamedNodes
from extender.predicates.node_resources import NodeResourcesFit


def diagnose(evaluation: Evaluation) -> tuple[Verdict, str]:
    verdict, summary = _by_room(evaluation)
    if (index := only_node(evaluation)) is not None:
        report = Details(evaluation).report(index)
        lacks = "; ".join(each.detail for each in report.blockers)
        return verdict, f"It can run only on {report.node}, which {lacks}."
    if verdict is Verdict.BLOCKED and (taken := taken_domains(evaluation)):
        key, number = taken
        each = f"each of the {wording.domains(number, key)}" if number > 1 else "the only one"
        return verdict, f"Its replicas repel each other by {key}, and {each} that it may use has one."
    return verdict, summary


def only_node(evaluation: Evaluation) -> int | None:
    """The index of the node that the pod is tied to by name, as a DaemonSet's pod is."""
    names = evaluation.fragment(NamedNodes) or ()
    return evaluation.names.index(names[0]) if len(names) == 1 and names[0] in evaluation.nodes else None


def taken_domains(evaluation: Evaluation) -> tuple[str, int] | None:
    """A topology key and its number of usable domains, if each has a replica that repels the pod."""
    rules, usable = evaluation.fragment(InterPodAffinity), evaluation.rows[evaluation.fits(POD_DEPENDENT)]
    for key, selector in rules.away_from if rules and len(usable) else ():
        if matches(selector, selectable_labels(evaluation.pod)):
            counts = DomainCounts(
                evaluation.nodes, evaluation.view.cluster.counts.tallies.parts_matching(selector), key
            )
            if counts.held[domains := np.unique(counts.domain_of[usable])].all():
                return key, len(domains)
    return None


def _by_room(evaluation: Evaluation) -> tuple[Verdict, str]:
    everywhere = np.ones(len(evaluation.names), np.bool_)
    if not len(everywhere):
        return Verdict.NO_NODES, "The cluster has no nodes."
    big_enough, usable = evaluation.big_enough(), evaluation.fits(POD_DEPENDENT)
    if not big_enough.any():
        return Verdict.TOO_LARGE, f"It is larger than any node: {_excess(evaluation, everywhere)}."
    if usable.any() and not (usable & big_enough).any():
        return (
            Verdict.TOO_LARGE,
            f"It is larger than any node that it may use: {_excess(evaluation, usable)}.",
        )
    otherwise_fit = evaluation.fits([NodeResourcesFit])
    if not (otherwise_fit & big_enough).any():
        return Verdict.BLOCKED, f"More room would not help: {_commonest(evaluation, big_enough)}."
    nodes = f"{wording.counted(int(otherwise_fit.sum()), 'node')} that it may use"
    # Python's integers, since the sum can pass 64 bits.
    totals = {name: sum(free[otherwise_fit].clip(0).tolist()) for name, free in evaluation.free.items()}
    if short := [name for name, need in evaluation.requests.items() if totals[name] < need]:
        return Verdict.FULL, f"The cluster is full: {_balance(evaluation, short, totals)} on the {nodes}."
    short = [
        name
        for name, need in evaluation.requests.items()
        if (evaluation.free[name][otherwise_fit] < need).any()
    ]
    balance = _balance(evaluation, short, totals)
    return Verdict.FRAGMENTED, f"The room is fragmented: {balance} on the {nodes}, but none has enough."


def _excess(evaluation: Evaluation, among: Mask) -> str:
    largest = {name: highest(amounts[among]) for name, amounts in evaluation.allocatable.items()}
    over = [(name, need) for name, need in evaluation.requests.items() if need > largest[name]]
    if not over:
        return f"none has {wording.amounts_of(evaluation.pod.demand.amounts)} together"
    most = [(name, wording.rounded(name, largest[name], up=False)) for name, _ in over]
    return f"it needs {wording.amounts_of(over)}, and the largest has {wording.amounts_of(most)}"


def _balance(evaluation: Evaluation, resources: list[str], totals: dict[str, int]) -> str:
    needs = wording.amounts_of((name, evaluation.requests[name]) for name in resources)
    free = wording.amounts_of((name, wording.roughly(name, totals[name])) for name in resources)
    return f"it needs {needs}, with {free} free in all"


def _commonest(evaluation: Evaluation, big_enough: Mask) -> str:
    first, *rest = evaluation.reasons(big_enough, ignoring=[NodeResourcesFit])
    return f"{first.nodes:,} {first.reason}" + (", among other reasons" if rest else "")
