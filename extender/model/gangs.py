"""How batch systems mark a pod as one of a group that must run together."""

from extender.model.pod import Pod

_LABELS = frozenset(
    {
        "scheduling.x-k8s.io/pod-group",
        "pod-group.scheduling.sigs.k8s.io",
        "pod-group.scheduling.sigs.k8s.io/name",
        "kueue.x-k8s.io/pod-group-name",
    }
)
_ANNOTATIONS = frozenset(
    {
        "scheduling.k8s.io/group-name",
        "scheduling.volcano.sh/group-name",
        "kueue.x-k8s.io/pod-group-name",
        "gang.scheduling.koordinator.sh/name",
        "yunikorn.apache.org/task-group-name",
        "pod-group-name",
    }
)


def is_gang_member(pod: Pod) -> bool:
    return (
        not _LABELS.isdisjoint(pod.metadata.labels)
        or not _ANNOTATIONS.isdisjoint(pod.metadata.annotations)
        or pod.spec.workload_ref is not None
        or pod.spec.scheduling_group is not None
    )
