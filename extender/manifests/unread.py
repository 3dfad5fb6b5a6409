"""Finds the fields that tell of pods but lie outside every pod template, so that no count includes them.

It goes by structure alone. Naming an object that makes no pods costs less than missing one that does.
"""

import re
from collections.abc import Iterator
from typing import Any

from extender.manifests.documents import Place, plain
from extender.manifests.templates import COUNT_KEYS, Found
from extender.model.known_fields import KNOWN_SPEC_FIELDS

_COUNT = re.compile(
    r"(?!max).*(replicas|instances|workers|executors|shards|members|servers|nodes"
    r"|(replica|instance|worker|node|pod)count|clustersize)",
    re.IGNORECASE,
)
_COMPUTE = re.compile(r"cpu|memory|ephemeral-storage|hugepages-.*|.*/.*")
_AMOUNTS = ("cpu", "cores", "coreRequest", "memory", "gpu", "gpus")
_PLACEMENT = ("tolerations", "topologySpreadConstraints", "nodeAffinity", "podAffinity", "podAntiAffinity")
# Those of Kubernetes whose fields look like a workload's. Operators have groups under k8s.io too.
_OWN_GROUPS = {
    f"{name}.k8s.io"
    for name in ("apiextensions", "autoscaling", "metrics", "node", "resource", "scheduling", "storage")
}


def unread_fields(obj: dict[str, Any], place: Place, group: str, templates: list[Found]) -> list[Place]:
    # Kubernetes' own kinds make pods only from templates, and an autoscaler makes none of its own.
    if "." not in group or group in _OWN_GROUPS or "scaleTargetRef" in _mapping(obj.get("spec")):
        return []
    read = {(*at, key) for each in templates for at, _ in each.steps() for key in COUNT_KEYS}
    read |= {(*each.place, key) for each in templates for key in KNOWN_SPEC_FIELDS}
    read |= {(*each.place[:-2], "size") for each in templates if "workerTemplate" in each.place}
    found, is_workload = [], bool(templates)
    for at, value in _fields(obj, place, read):
        telling = _tells_of_pods(at[len(place) :], plain(value) if _is_scalar(value) else value)
        if telling and not (templates and at[-1] == "minReplicas"):
            is_workload = True
            found.append(at)
        elif _may_tell_of_pods(at[-1], value):
            found.append(at)
    for each in templates:
        # Such a container only patches one that the operator defines.
        for index, container in enumerate(each.trail[-1].get("containers") or ()):
            if not _mapping(container).keys() & {"image", "resources"}:
                found.append((*each.place, "containers", index))
    return found if is_workload else []


def _fields(value: Any, place: Place, read: set[Place]) -> Iterator[tuple[Place, Any]]:
    for step, item in enumerate(value) if isinstance(value, list) else _mapping(value).items():
        if (at := (*place, step)) not in read and step not in ("metadata", "status"):
            yield at, item
            if step not in ("requests", "limits", *_PLACEMENT):
                yield from _fields(item, at, read)


def _tells_of_pods(place: Place, value: Any) -> bool:
    *above, key = map(str, place)
    if type(value) is int and value > 0:
        # Further down, a `size` is as likely that of a key or a disk.
        near_the_top = above == ["spec"] or (len(above) == 3 and isinstance(place[2], int))
        return bool(_COUNT.fullmatch(key)) or (key in ("size", "count") and near_the_top)
    if key == "requests" or (key == "limits" and "".join(above[-1:]).lower().endswith("resources")):
        return any(map(_COMPUTE.fullmatch, _mapping(value)))
    return bool(value) and (key in _PLACEMENT or (key in ("image", "imageName") and isinstance(value, str)))


def _may_tell_of_pods(key: str | int, value: Any) -> bool:
    """Worth naming in an object that is known to be a workload."""
    if key in ("size", "count"):
        return _is_scalar(value) and type(plain(value)) is int
    return bool(value) and (_is_scalar(value) if key in _AMOUNTS else key == "nodeSelector")


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
