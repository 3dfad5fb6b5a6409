"""Groups pods that a plan cannot tell apart."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence

from extender.cluster.lookalikes import selectable_labels
from extender.cluster.storage import Storage
from extender.model.pod import Pod
from extender.solver.view import View


def likenesses(view: View, pods: Sequence[Pod]) -> list[int]:
    """For each pod, a number that it shares with those that may be in one demand with it.

    They are alike to the filters and scorers, and have the same value for each label that any of the pods
    selects by. The other labels, such as a StatefulSet's ordinal, split no demand. Nor do their volumes,
    except those that several of them use.
    """
    numbers: dict[Hashable, int] = {}
    alike: list[int] = []
    selected: set[str] = set()
    storage = view.cluster.storage
    volumes = [shareable_volumes(pod, storage) for pod in pods]
    users = Counter(each for own in volumes for each in own)
    for index, pod in enumerate(pods):
        if index and not view.has_rules and pod.is_replica_of(pods[index - 1]):
            alike.append(alike[-1])
            continue
        key, spec, terms = view.key_of(pod), pod.spec, pod.terms
        shared = pod.demand.volumes and frozenset(each for each in volumes[index] if users[each] > 1)
        demand = pod.demand.with_volumes(None)
        traits = (key, view.scores.fragments(pod), spec.scheduler_name, spec.priority, terms, demand, shared)
        known = len(numbers)
        alike.append(numbers.setdefault(traits, known))
        if alike[-1] == known:
            every = (*terms.affinity, *terms.anti_affinity, *(term for term, _ in terms.preferences))
            selected |= key.spread_labels | {each.key for term in every for each in term.selector}
    numbers = {}
    return [
        numbers.setdefault(
            (number, pod.metadata.namespace, *map(selectable_labels(pod).get, selected)), len(numbers)
        )
        for pod, number in zip(pods, alike, strict=True)
    ]


def volumes_in_common(pod: Pod, other: Pod, storage: Storage) -> bool:
    return not set(shareable_volumes(pod, storage)).isdisjoint(shareable_volumes(other, storage))


def shareable_volumes(pod: Pod, storage: Storage) -> Collection[Hashable]:
    """Two claims may lead to one volume, and one that no node attaches may still be for a single pod."""
    if (volumes := pod.demand.volumes) is None:
        return ()
    return {storage.attached_as.get(key, key) for key in volumes.claims} | {each.id for each in volumes.disks}
