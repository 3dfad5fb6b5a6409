"""How a refusal is worded and filed, so that the scheduler neither retries in a loop nor loses preemption.

Any change in the message makes the scheduler retry at once, and the message counts every node that the
scheduler happened to look at. So when the offered nodes are a window that moves, they all get one text,
and the nodes that its own filters refuse are named whether it looked at them or not.
"""

from collections.abc import Sequence

import numpy as np

from extender.cache.verdicts import Failure, Verdicts
from extender.cluster.arrays import Rows
from extender.cluster.cluster import Cluster
from extender.cluster.nodes import NodeTable
from extender.model.pod import Pod
from extender.model.profile import DEFAULT_FILTERS
from extender.predicates import PREDICATES
from extender.scheduling.answers import FilterResult

STEERED = "eqclass is steering the pod to a node that was not offered"
UNKNOWN_NODE = "node(s) are not known to eqclass"
ELSEWHERE = "other nodes may fit, and the pod will be retried"
PREEMPTION_HINT = "preemption would have helped, but eqclass runs with --no-preempt"
_REPLACED = frozenset(each.name for each in PREDICATES if each.replaces_plugin)


def steered(offered: Sequence[str]) -> FilterResult:
    return FilterResult([], {}, dict.fromkeys(offered, STEERED))


def filters_left_to_us(pod: Pod, cluster: Cluster, *, placing: bool) -> frozenset[str]:
    """The filters that the scheduler does not run. Without its file, those that a config may turn off."""
    profile = cluster.profile_of(pod)
    if profile is not None:
        return DEFAULT_FILTERS - profile.filters - profile.unchecked
    return _REPLACED if placing else frozenset()


class Refusal:
    def __init__(
        self, nodes: NodeTable, verdicts: Verdicts, left_to_us: frozenset[str], note: str = ""
    ) -> None:
        self._nodes = nodes
        self._verdicts = verdicts
        self._left_to_us = left_to_us
        self._note = f" ({note})" if note else ""

    def node_by_node(self, offered: Sequence[str], rows: Rows) -> FilterResult:
        result = FilterResult([])
        for failure in self._verdicts.failures(rows):
            self._file(result, failure)
        for index in np.flatnonzero(~self._nodes.alive[rows]).tolist():
            result.unresolvable[offered[index]] = UNKNOWN_NODE
        return result

    def for_any_window(self, offered: Sequence[str], *, name_all: bool) -> FilterResult:
        """`name_all` also hides the counts of filters that only the scheduler runs, at a higher cost."""
        result = FilterResult([])
        everywhere = np.flatnonzero(self._nodes.alive)
        failures = list(self._verdicts.failures(everywhere))
        for failure in failures:
            if self._scheduler_agrees(failure):
                self._file(result, failure)
        ours = [each for each in failures if not self._scheduler_agrees(each)]
        causes = sorted({reason for failure in ours or failures for reason in failure.reasons})
        summary = ("; ".join(causes) or UNKNOWN_NODE) + self._note
        for name in self._nodes.names_of(everywhere) if name_all else offered:
            if name not in result.failed:
                result.unresolvable.setdefault(name, summary)
        return result

    def held_back(
        self, offered: Sequence[str], reason: str, *, windowed: bool, name_all: bool
    ) -> FilterResult:
        """For a pod that waits for its gang or a check. No node is resolvable, since it may not evict."""
        everywhere = np.flatnonzero(self._nodes.alive)
        named = self._nodes.names_of(everywhere) if name_all else ()
        result = FilterResult([], {}, dict.fromkeys((*named, *offered), reason))
        if windowed and not name_all:
            for failure in filter(self._scheduler_agrees, self._verdicts.failures(everywhere)):
                for name in self._nodes.names_of(failure.rows):
                    result.unresolvable.setdefault(name, ", ".join(failure.reasons))
        return result

    def _scheduler_agrees(self, failure: Failure) -> bool:
        return failure.predicate is not None and failure.predicate.name not in self._left_to_us

    def _file(self, result: FilterResult, failure: Failure) -> None:
        # Preemption reruns only the scheduler's filters, and reports an error for a node that passes them.
        agrees = self._scheduler_agrees(failure)
        reason = ", ".join(failure.reasons) + ("" if agrees or failure.predicate is None else self._note)
        filed = result.failed if agrees and failure.curable else result.unresolvable
        filed.update(dict.fromkeys(self._nodes.names_of(failure.rows), reason))
