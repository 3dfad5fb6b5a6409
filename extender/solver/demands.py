"""Groups pods that a plan cannot tell apart."""

from collections.abc import Hashable, Sequence

from extender.cluster.lookalikes import selectable_labels
from extender.model.pod import Pod
from extender.solver.view import View


def likenesses(view: View, pods: Sequence[Pod]) -> list[Hashable]:
    """For each pod, a value that it shares with those that may be in one demand with it.

    They are alike to the filters and scorers, and have the same value for each label that any of the pods
    selects by. The other labels, such as a StatefulSet's ordinal, split no demand.
    """
    selected: set[str] = set()
    for terms in {pod.terms for pod in pods}:
        for term in (*terms.affinity, *terms.anti_affinity, *(term for term, _ in terms.preferences)):
            selected.update(each.key for each in term.selector)
    keys = [view.key_of(pod) for pod in pods]
    selected.update(label for key in set(keys) for label in key.spread_labels)
    return [
        (
            key,
            view.scores.fragments(pod),
            (pod.metadata.namespace, pod.spec.scheduler_name, pod.spec.priority, pod.terms, pod.demand),
            tuple(map(selectable_labels(pod).get, selected)),
        )
        for pod, key in zip(pods, keys, strict=True)
    ]
