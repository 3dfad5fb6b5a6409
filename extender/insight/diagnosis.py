"""Why no node fits, in a word and a sentence."""

import numpy as np

from extender.cluster.arrays import Mask, highest
from extender.insight import wording
from extender.insight.answers import Verdict
from extender.insight.survey import CROWDING, Survey, count_reasons
from extender.predicates.node_resources import NodeResourcesFit


def diagnose(survey: Survey) -> tuple[Verdict, str]:
    everywhere = np.ones(len(survey.site.names), np.bool_)
    if not len(everywhere):
        return Verdict.NO_NODES, "The cluster has no nodes."
    big_enough, usable = survey.big_enough(), survey.fits(CROWDING)
    if not big_enough.any():
        return Verdict.TOO_LARGE, f"It is larger than any node: {_excess(survey, everywhere)}."
    if usable.any() and not (usable & big_enough).any():
        return Verdict.TOO_LARGE, f"It is larger than any node that it may use: {_excess(survey, usable)}."
    otherwise_fit = survey.fits([NodeResourcesFit])
    if not (otherwise_fit & big_enough).any():
        return Verdict.BLOCKED, f"More room would not help: {_commonest(survey, big_enough)}."
    nodes = f"{wording.counted(int(otherwise_fit.sum()), 'node')} that it may use"
    # Python's integers, since the sum can pass 64 bits.
    totals = {name: sum(free[otherwise_fit].clip(0).tolist()) for name, free in survey.free.items()}
    if short := [name for name, need in survey.requests.items() if totals[name] < need]:
        return Verdict.FULL, f"The cluster is full: {_balance(survey, short, totals)} on the {nodes}."
    short = [
        name for name, need in survey.requests.items() if (survey.free[name][otherwise_fit] < need).any()
    ]
    balance = _balance(survey, short, totals)
    return Verdict.FRAGMENTED, f"The room is fragmented: {balance} on the {nodes}, but none has enough."


def _excess(survey: Survey, among: Mask) -> str:
    largest = {name: highest(amounts[among]) for name, amounts in survey.allocatable.items()}
    over = [(name, need) for name, need in survey.requests.items() if need > largest[name]]
    if not over:
        return f"none has {wording.amounts_of(survey.pod.demand.amounts)} together"
    most = [(name, wording.rounded(name, largest[name], up=False)) for name, _ in over]
    return f"it needs {wording.amounts_of(over)}, and the largest has {wording.amounts_of(most)}"


def _balance(survey: Survey, resources: list[str], totals: dict[str, int]) -> str:
    needs = wording.amounts_of((name, survey.requests[name]) for name in resources)
    free = wording.amounts_of((name, wording.roughly(name, totals[name])) for name in resources)
    return f"it needs {needs}, with {free} free in all"


def _commonest(survey: Survey, big_enough: Mask) -> str:
    others = [each for each in survey.obstacles if each.kind is not NodeResourcesFit]
    relevant = [each._replace(codes=each.codes * big_enough) for each in others]
    first, *rest = count_reasons(relevant, survey.site.names)
    return f"{first.nodes:,} {first.reason}" + (", among other reasons" if rest else "")
