"""The step from a plan to room that is held."""

from collections.abc import Callable, Iterable

import numpy as np

from extender.cache.cache import Cache
from extender.cache.rule_query import RuleQuery
from extender.cache.rule_verdicts import Unanswered
from extender.model.pod import Pod
from extender.pods.pending import PendingPod
from extender.pods.phases import Phase, Queued, Refused
from extender.pods.tracker import PodTracker
from extender.solver.view import View

_ONE = np.ones(1, np.int64)
_WHY = "a plan has this node for it"


def commit(
    cache: Cache,
    pods: PodTracker,
    placements: Iterable[tuple[Pod, str, RuleQuery]],
    phase: Callable[[str], Phase],
) -> list[PendingPod]:
    """Moves pods of one priority to the phase for their node, all in one step, and returns those that moved.

    Each is checked against the cluster as it is now, with those before it. One that has changed, or that
    a filter or a rule now refuses, stays as it is.
    """
    moved: dict[PendingPod, str] = {}
    view = None
    for pod, node, query in placements:
        state = pods.pending.get(pod.uid)
        if state is None or state.pod is not pod or not isinstance(state.phase, (Queued, Refused)):
            continue
        view = view or View(cache, pod.spec.priority)
        key, row = pods.class_of(state), cache.cluster.nodes.row(node)
        if not view.answer(key, pod, fresh=query.fresh).fits_row(row):
            continue
        try:
            if key.rules and not len(query.verdicts(key).passing(np.array([row]))):
                continue
        except Unanswered:
            continue
        moved[state] = node
        if view.cluster is cache.cluster:
            pods.move(state, phase(node), _WHY)
        else:
            view.add(pod, np.array([row]), _ONE)
    if view is not None and view.cluster is not cache.cluster:
        # Only now, since a trial reads the live counts late and would count these pods twice.
        for state, node in moved.items():
            pods.move(state, phase(node), _WHY)
    return list(moved)
