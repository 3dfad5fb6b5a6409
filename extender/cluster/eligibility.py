"""Questions about nodes that both predicates and scorers ask."""

from extender.cluster.arrays import EVERY_ROW, Integers, Mask, Where
from extender.cluster.nodes import NodeTable
from extender.model.placement import Eligibility
from extender.model.selectors import Requirement
from extender.model.taints import HARD_EFFECTS, Tolerances, count_untolerated


def untolerated_taints(
    nodes: NodeTable, tolerated: Tolerances, effects: tuple[str, ...], rows: Where
) -> Integers:
    counts = nodes.taints.tabulate(lambda taints: count_untolerated(tolerated, taints or (), effects))
    return counts[nodes.taints.ids[rows]]


def eligible_nodes(nodes: NodeTable, eligibility: Eligibility) -> Mask:
    eligible = nodes.labels.match(tuple(Requirement(key, "Exists") for key in eligibility.keys), EVERY_ROW)
    if eligibility.selection is not None:
        eligible &= nodes.labels.match_any(eligibility.selection, EVERY_ROW)
    if eligibility.tolerated is not None:
        eligible &= untolerated_taints(nodes, eligibility.tolerated, HARD_EFFECTS, EVERY_ROW) == 0
    return eligible
