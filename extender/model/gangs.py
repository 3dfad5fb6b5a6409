"""How batch systems mark a pod as one of a group that must run together."""

from typing import NamedTuple

from extender.model import pod_group
from extender.model.pod import Pod


class Convention(NamedTuple):
    name: str
    labels: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()
    """These and `labels` name the gang."""
    sizes: tuple[str, ...] = ()
    """Labels or annotations that give its minimum."""
    sources: tuple[str, ...] = ()
    """The kinds of object that give it otherwise."""


_KOORDINATOR_SIZE = "gang.scheduling.koordinator.sh/min-available"
_KUEUE_NAME = "kueue.x-k8s.io/pod-group-name"
# Kueue admits such a group before all its pods exist: a StatefulSet makes each once the last one runs.
_KUEUE_ONE_BY_ONE = ("kueue.x-k8s.io/pod-group-serving", "kueue.x-k8s.io/pod-group-fast-admission")
_LEGACY = (pod_group.LEGACY_COSCHEDULING,)
_WORKLOAD = Convention("workload", sources=(pod_group.UPSTREAM_WORKLOAD,))
SCHEDULING_GROUP = Convention("scheduling-group", sources=(pod_group.UPSTREAM_GROUP,))
# The first that a pod follows counts.
CONVENTIONS = (
    SCHEDULING_GROUP,
    _WORKLOAD,
    Convention("coscheduling", labels=("scheduling.x-k8s.io/pod-group",), sources=(pod_group.COSCHEDULING,)),
    Convention(
        "coscheduling-legacy",
        labels=("pod-group.scheduling.sigs.k8s.io",),
        sizes=(_KOORDINATOR_SIZE,),
        sources=_LEGACY,
    ),
    Convention(
        "coscheduling-labels",
        labels=("pod-group.scheduling.sigs.k8s.io/name",),
        sizes=("pod-group.scheduling.sigs.k8s.io/min-available", _KOORDINATOR_SIZE),
        sources=_LEGACY,
    ),
    Convention(
        "volcano",
        annotations=("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"),
        sources=(pod_group.VOLCANO, pod_group.KUBE_BATCH),
    ),
    Convention("kueue", (_KUEUE_NAME,), (_KUEUE_NAME,), sizes=("kueue.x-k8s.io/pod-group-total-count",)),
    Convention(
        "koordinator",
        annotations=("gang.scheduling.koordinator.sh/name",),
        sizes=(_KOORDINATOR_SIZE,),
        sources=_LEGACY,
    ),
)
_QUEUES = (
    "kueue.x-k8s.io/queue-name",
    "kueue.x-k8s.io/local-queue-name",
    "scheduling.volcano.sh/queue-name",
    "volcano.sh/queue-name",
    "quota.scheduling.koordinator.sh/name",
)
_ROLES = (
    "volcano.sh/task-spec",
    "training.kubeflow.org/replica-type",
    "jobset.sigs.k8s.io/replicatedjob-name",
    "ray.io/node-type",
    "spark-role",
    "role",
    "app.kubernetes.io/component",
)
# YuniKorn and KAI. Their gangs are not placed as such, but their members are spared eviction.
_OTHER_ANNOTATIONS = ("yunikorn.apache.org/task-group-name", "pod-group-name")

_LABELS = frozenset(key for each in CONVENTIONS for key in each.labels)
_ANNOTATIONS = frozenset(key for each in CONVENTIONS for key in each.annotations).union(_OTHER_ANNOTATIONS)


class GangKey(NamedTuple):
    convention: Convention
    namespace: str
    group: str
    """Also the name of the object that gives its size."""
    part: str = ""
    replica: str = ""

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.group, self.part, self.replica)))


def is_gang_member(pod: Pod) -> bool:
    return (
        not _LABELS.isdisjoint(pod.metadata.labels)
        or not _ANNOTATIONS.isdisjoint(pod.metadata.annotations)
        or pod.spec.workload_ref is not None
        or pod.spec.scheduling_group is not None
    )


def gang_of(pod: Pod) -> GangKey | None:
    if not is_gang_member(pod):
        return None
    metadata, group, workload = pod.metadata, pod.spec.scheduling_group, pod.spec.workload_ref
    if group is not None and group.pod_group_name:
        return GangKey(SCHEDULING_GROUP, metadata.namespace, group.pod_group_name)
    if workload is not None and workload.name:
        return GangKey(
            _WORKLOAD, metadata.namespace, workload.name, workload.pod_group, workload.pod_group_replica_key
        )
    for convention in CONVENTIONS:
        for keys, values in (
            (convention.labels, metadata.labels),
            (convention.annotations, metadata.annotations),
        ):
            for key in keys:
                if name := values.get(key):
                    return GangKey(convention, metadata.namespace, name)
    return None


def stated_size(pod: Pod, convention: Convention) -> tuple[str, str] | None:
    """The key and its value, as written. A Kueue group that starts one by one has a minimum of 1."""
    if convention.name == "kueue":
        for key in _KUEUE_ONE_BY_ONE:
            if pod.metadata.annotations.get(key) == "true":
                return key, "1"
    return _first(pod, convention.sizes)


def stated_queue(pod: Pod) -> str:
    return (_first(pod, _QUEUES) or ("", ""))[1]


def role_of(pod: Pod) -> str:
    return (_first(pod, _ROLES) or ("", ""))[1]


def _first(pod: Pod, keys: tuple[str, ...]) -> tuple[str, str] | None:
    labels, annotations = pod.metadata.labels, pod.metadata.annotations
    for key in keys:
        if (value := labels.get(key, annotations.get(key))) is not None:
            return key, value
    return None
