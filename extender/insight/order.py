"""Whether another order of placement could give another count. In doubt, it could."""

from collections.abc import Iterable, Sequence

import numpy as np

from extender.cluster.arrays import Mask
from extender.cluster.columns import ABSENT
from extender.insight.evaluation import POD_DEPENDENT, Evaluation
from extender.model.node import HOSTNAME
from extender.model.pace import Pace
from extender.predicates.inter_pod_affinity import InterPodAffinity
from extender.solver.plan import Demand


def one_depends_on_order(before: Evaluation) -> bool:
    """Whether the first replica decides for the others, or several limits are shared between nodes."""
    usable, shared = before.rows[before.fits(POD_DEPENDENT)], 0
    for result in before.verdicts.results:
        if (limits := result.predicate.domain_limits(before.pod)) is None:
            return bool(before.fits().any())
        for limit in limits:
            # A limit on domains of one node each, such as anti-affinity by hostname, is just a lack of room.
            nodes_in_a_domain = np.bincount(limit.domain_of[usable])[ABSENT + 1 :].max(initial=0)
            shared += limit.counts_copies and (len(limit.levelled) > 0 or nodes_in_a_domain > 1)
    return bool(shared > 1 and before.fits().any())


async def several_depend_on_order(
    demands: Sequence[Demand], before: Iterable[Evaluation], pace: Pace
) -> bool:
    """They do not if each has room left wherever the others go, with every pod as large as the largest."""
    largest, one_per_node = {"pods": 1}, False
    for pod in (each.pod for each in demands):
        beyond_its_node = any(term.topology_key != HOSTNAME for term in pod.terms.anti_affinity)
        if beyond_its_node or pod.terms.affinity or pod.uses_disks_or_devices:
            return True
        one_per_node |= bool(pod.terms.anti_affinity or pod.demand.ports)
        largest |= {name: max(amount, largest.get(name, 0)) for name, amount in pod.demand.amounts}
    pods = sum(each.count for each in demands)
    for each in before:
        nodes, rows = each.nodes, each.rows[each.fits()]
        free = [(nodes.allocatable[name][rows] - nodes.used[name][rows]) // n for name, n in largest.items()]
        places = np.min(free, 0).clip(0, 1 if one_per_node else pods).sum()
        if each.key.spread_labels or (len(rows) and places < pods):
            return True
        await pace()
    return False


def best_start(before: Evaluation) -> Mask:
    """The nodes to use. Replicas that must start a group are taken to go where it has the most room."""
    starts = before.fits()
    for each in (result.predicate for result in before.verdicts.results):
        if isinstance(each, InterPodAffinity) and each.domain_limits(before.pod) is None and starts.any():
            domains = [before.nodes.labels.column(key).ids[before.rows] for key in each.fragment.near_keys]
            group_of = np.unique(domains, axis=1, return_inverse=True)[1].ravel()
            room = np.min([before.free[name] // need for name, need in before.requests.items()], 0) * starts
            best: Mask = group_of == np.bincount(group_of, room).argmax()
            return best
    return np.ones_like(starts)
