"""The pods that a set of manifests would make."""

import copy
import dataclasses
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from extender.insight.what_if import GIVEN_KINDS
from extender.manifests.admission_plugins import Admission, Policy
from extender.manifests.conform import conform
from extender.manifests.controllers import add_new_claims, as_controller_would
from extender.manifests.defaults import Json, apply_defaults
from extender.manifests.documents import STANDARD_INPUT, parse_documents, read_text, source_name
from extender.manifests.objects import Written, objects_in
from extender.manifests.pod_grammar import POD_GRAMMAR, PodTemplate
from extender.manifests.stored import check_kind, group_of, stored_kind
from extender.manifests.templates import Count, Found, find_templates
from extender.manifests.unread import unread_fields
from extender.model.errors import BadField, BadInput, path_of
from extender.model.kinds import POD
from extender.model.meta import OPT_OUT_ANNOTATION, ObjectMeta, Part
from extender.model.pod_spec import PodSpec, PodStatus
from extender.model.storage import PersistentVolumeClaim

_SUFFIXES = (".yaml", ".yml", ".json")
_PER_POD_LABELS = (
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
)


@dataclass(frozen=True)
class Template:
    name: str
    """Such as `Deployment/web` or `TFJob/mnist/Worker`."""
    where: str
    replicas: int
    pod: Json
    """As the API server would store it."""
    notes: tuple[str, ...] = ()
    """What could not be worked out, for the user to read beside the answer."""
    per_node: bool = False
    """One pod for each node that it may use, whatever `replicas` says."""


class Unread(NamedTuple):
    """An object that looks like a workload, with the fields that no template accounts for."""

    name: str
    where: str
    fields: list[str]


class Manifests(NamedTuple):
    templates: list[Template]
    unread: list[Unread]
    objects: list[Json]
    """Claims, volumes, storage classes and quotas that come with the workloads."""

    def merged(self) -> list[Template]:
        """With the pods that were read from a cluster as one template for each controller and kind of pod."""
        alike = defaultdict[tuple[str, bytes | int], list[Template]](list)
        for index, each in enumerate(self.templates):
            pod = POD.decode(json.dumps(each.pod).encode())
            owner, labels = pod.metadata.controller, pod.metadata.labels
            shared = {key: value for key, value in labels.items() if key not in _PER_POD_LABELS}
            # The volume of a service account's token has a random name.
            spec = replace(pod.spec, volumes=tuple(volume for volume in pod.spec.volumes if volume.is_disk))
            from_cluster = each.name.startswith("Pod/") and (owner or "uid" in each.pod["metadata"])
            likeness = msgspec.json.encode((pod.metadata.namespace, owner, shared, spec), order="sorted")
            name = f"{owner.kind}/{owner.name}" if owner else ""
            alike[name, likeness if from_cluster else index].append(each)
        return [
            dataclasses.replace(
                first, name=name or f"{first.name} and {len(rest)} more", replicas=len(rest) + 1
            )
            if rest
            else first
            for (name, _), (first, *rest) in alike.items()
        ]


class _Target(Part, frozen=True):
    kind: str = "Deployment"
    name: str = ""


class _Autoscaler(Part, frozen=True):
    """The spec of a HorizontalPodAutoscaler, or of anything else with a `scaleTargetRef`."""

    scale_target_ref: _Target
    min_replicas: Count = 0
    min_replica_count: Count = 0


def read_manifests(
    paths: Iterable[Path], namespace: str = "default", admission: Admission | None = None
) -> Manifests:
    """`namespace` is for objects that name none. `admission` is the cluster's, if that is at hand."""
    paths, namespace = list(paths), namespace or "default"
    objects = [
        obj
        for file in _files(paths)
        for document in parse_documents(read_text(file), file)
        for obj in objects_in(document)
    ]
    admission = copy.deepcopy(admission or Admission())
    read, minimums = Manifests([], [], []), dict[tuple[str, str, str], int]()
    for obj in objects:
        stored, spec = stored_kind(obj.api_version, obj.kind), obj.value.get("spec")
        with obj.naming_errors():
            if obj.kind:
                check_kind(obj.kind)
            if issubclass(stored.shape, Policy):
                policy = conform(obj.value, stored.shape, obj.place)
                admission.add(msgspec.convert(policy, stored.shape), namespace)
            elif obj.kind in GIVEN_KINDS and stored.path:
                value = conform(obj.value, stored.shape, obj.place) | {"kind": obj.kind}
                if stored.namespaced:
                    value.setdefault("metadata", {})["namespace"] = _identity(obj, namespace)[0]
                stored.decode(json.dumps(value).encode())
                read.objects.append(value)
            elif isinstance(spec, dict) and isinstance(spec.get("scaleTargetRef"), dict):
                scaler = msgspec.convert(conform(spec, _Autoscaler, (*obj.place, "spec")), _Autoscaler)
                target, least = scaler.scale_target_ref, max(scaler.min_replicas, scaler.min_replica_count)
                minimums[_identity(obj, namespace)[0], target.kind, target.name] = least
    for obj in objects:
        with obj.naming_errors():
            _add_workload(read, obj, namespace, admission, minimums)
    if not (read.templates or read.unread):
        sources = ", ".join(map(source_name, paths))
        raise BadInput(f"{sources}: no pod template found: nothing there has a list of `containers`")
    return read


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if path != STANDARD_INPUT and path.is_dir():
            yield from sorted(each for each in path.iterdir() if each.suffix in _SUFFIXES)
        else:
            yield path


def _metadata(obj: Written) -> Json:
    found: Json = conform(obj.value.get("metadata") or {}, ObjectMeta, (*obj.place, "metadata"), POD_GRAMMAR)
    return found


def _identity(obj: Written, namespace: str) -> tuple[str, str, str]:
    """Its namespace, kind and name."""
    metadata = _metadata(obj)
    name = metadata.get("name") or metadata.get("generateName", "").rstrip("-") or obj.kind.lower()
    return metadata.get("namespace") or namespace, obj.kind, name


def _add_workload(
    read: Manifests,
    obj: Written,
    namespace: str,
    admission: Admission,
    minimums: dict[tuple[str, str, str], int],
) -> None:
    every, group = list(find_templates(obj.value, obj.place)), group_of(obj.api_version, obj.kind)
    unread = [path_of(each[len(obj.place) :]) for each in unread_fields(obj.value, obj.place, group, every)]
    if not (every or unread):
        return
    if not obj.kind:
        raise BadField((*obj.place, "kind"), "is missing")
    identity = namespace, _, name = _identity(obj, namespace)
    if unread:
        read.unread.append(Unread(f"{obj.kind}/{name}", obj.where, unread))
    if (least := minimums.get(identity)) and isinstance(spec := obj.value.get("spec"), dict):
        scaled = obj.value | {"spec": spec | {"minReplicas": least}}
        every = list(find_templates(scaled, obj.place))
    for found in every:
        role = found.role if len(every) > 1 else []
        pod, notes = _as_written(found, obj.kind), list[str]()
        metadata = pod["metadata"]
        metadata |= {"name": "-".join([name, *role]).lower(), "namespace": namespace}
        if (
            opt_out := _metadata(obj).get("annotations", {}).get(OPT_OUT_ANNOTATION, "false")
        ).lower() != "false":
            metadata.setdefault("annotations", {})[OPT_OUT_ANNOTATION] = opt_out
        as_controller_would(pod, group, obj.kind, name)
        apply_defaults(pod, notes)
        if "uid" not in metadata:  # A pod that was read from a cluster has been through this.
            admission.admit(pod, notes)
        POD.decode(json.dumps(pod).encode())
        read.templates.append(
            Template(
                "/".join([obj.kind, name, *role]),
                obj.document.where(found.place) if role else obj.where,
                found.replicas,
                pod,
                tuple(dict.fromkeys(notes)),
                per_node=obj.kind.endswith("DaemonSet"),
            )
        )


def _as_written(found: Found, kind: str) -> Json:
    *above, holder, spec = found.trail
    pod: Json = {"apiVersion": "v1", "kind": "Pod", "metadata": {}}
    if found.place[-1] != "spec":
        return pod | {"spec": conform(spec, PodSpec, found.place, POD_GRAMMAR)}
    template = conform(holder, PodTemplate, found.place[:-1], POD_GRAMMAR)
    pod |= {"metadata": template.get("metadata", {}), "spec": template["spec"]}
    if kind == "Pod" and holder.get("status"):
        pod["status"] = conform(holder["status"], PodStatus, (*found.place[:-1], "status"))
    if above and isinstance(above[-1], dict) and (claims := above[-1].get("volumeClaimTemplates")):
        place = (*found.place[:-2], "volumeClaimTemplates")
        add_new_claims(pod, conform(claims, tuple[PersistentVolumeClaim, ...], place))
    return pod
