"""Groups pods that a plan cannot tell apart."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence

from extender.cluster.lookalikes import selectable_labels
from extender.cluster.storage import Storage
from extender.model.pod import Pod
from extender.solver.view import View


def likenesses(view: View, pods: Sequence[Pod]) -> list[Hashable]:
    """For each pod, a value that it shares with those that may be in one demand with it.

    They are alike to the filters and scorers, and have the same value for each label that any of the pods
    selects by. The other labels, such as a StatefulSet's ordinal, split no demand. Nor do their volumes,
    except those that several of them use.
    """
    selected: set[str] = set()
    for terms in {pod.terms for pod in pods}:
        for term in (*terms.affinity, *terms.anti_affinity, *(term for term, _ in terms.preferences)):
            selected.update(each.key for each in term.selector)
    keys = [view.key_of(pod) for pod in pods]
    selected.update(label for key in set(keys) for label in key.spread_labels)
    storage = view.cluster.storage
    volumes = [_shareable(pod, storage) for pod in pods]
    users = Counter(each for own in volumes for each in own)
    return [
        (
            key,
            view.scores.fragments(pod),
            (pod.metadata.namespace, pod.spec.scheduler_name, pod.spec.priority, pod.terms),
            pod.demand.with_volumes(None),
            pod.demand.volumes and frozenset(each for each in own if users[each] > 1),
            tuple(map(selectable_labels(pod).get, selected)),
        )
        for pod, key, own in zip(pods, keys, volumes, strict=True)
    ]


def volumes_in_common(pod: Pod, other: Pod, storage: Storage) -> bool:
    return not set(_shareable(pod, storage)).isdisjoint(_shareable(other, storage))


def _shareable(pod: Pod, storage: Storage) -> Collection[Hashable]:
    """Two claims may lead to one volume, and one that no node attaches may still be for a single pod."""
    if (volumes := pod.demand.volumes) is None:
        return ()
    return {storage.attached_as.get(key, key) for key in volumes.claims} | {each.id for each in volumes.disks}
