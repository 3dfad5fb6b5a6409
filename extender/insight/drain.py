"""What stands in the way of evicting the pods of some nodes."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from extender.cluster.cluster import Cluster
from extender.insight import wording
from extender.insight.answers import BlockingBudget
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.model.selectors import label_selector, matches


async def blocking_budgets(
    cluster: Cluster, evicted: Sequence[Pod], left_over: Collection[str], pace: Pace
) -> list[BlockingBudget]:
    """A budget recovers as each evicted pod comes back. `left_over` names the pods that cannot."""
    covered, shared = defaultdict[tuple[str, int], list[Pod]](list), set[str]()
    selectors = {
        (each.metadata.namespace, each.metadata.name): label_selector(each.spec.selector)
        for each in cluster.budgets
    }
    for pod in evicted:
        await pace()
        namespace, labels = pod.metadata.namespace, pod.metadata.labels
        # The API server evicts a pod that has not started, whatever its budget says.
        budgets = [
            (f"{namespace}/{each.metadata.name}", each.status.disruptions_allowed)
            for each in (cluster.budgets.in_namespace(namespace) if pod.status.phase != "Pending" else ())
            if (selector := selectors.get((namespace, each.metadata.name))) is not None
            and matches(selector, labels)
        ]
        for budget in budgets:
            covered[budget].append(pod)
        shared.update(name for name, _ in budgets if len(budgets) > 1)
    blocking = []
    for (name, allowed), pods in sorted(covered.items()):
        await pace()
        lost = sum(pod.full_name in left_over or not pod.metadata.controller for pod in pods)
        if name in shared:
            why = "it shares a pod with another budget, and such a pod cannot be evicted"
        elif allowed <= 0:
            why = "it allows no disruption now"
        elif lost > allowed:
            why = f"it allows {wording.counted(allowed, 'disruption')}, and {lost:,} pods would not come back"
        else:
            continue
        blocking.append(BlockingBudget(name, len(pods), why))
    return blocking
