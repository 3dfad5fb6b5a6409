"""The pods that a set of manifests would make."""

import copy
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from extender.manifests.admission_plugins import Admission, Policy
from extender.manifests.conform import conform
from extender.manifests.controllers import add_new_claims, as_controller_would
from extender.manifests.defaults import Json, apply_defaults
from extender.manifests.documents import STANDARD_INPUT, parse_documents, read_text, source_name
from extender.manifests.objects import Written, objects_in
from extender.manifests.pod_grammar import POD_GRAMMAR, PodTemplate
from extender.manifests.stored import group_of, stored_kind
from extender.manifests.templates import Found, find_templates
from extender.model.errors import BadField, BadInput
from extender.model.kinds import POD
from extender.model.meta import OPT_OUT_ANNOTATION, ObjectMeta
from extender.model.pod_spec import PodSpec, PodStatus
from extender.model.storage import PersistentVolumeClaim

_SUFFIXES = (".yaml", ".yml", ".json")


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


def read_manifests(
    paths: Iterable[Path], namespace: str = "default", admission: Admission | None = None
) -> list[Template]:
    """`namespace` is for objects that name none. `admission` is the cluster's, if that is at hand."""
    paths, namespace = list(paths), namespace or "default"
    objects = [
        obj
        for file in _files(paths)
        for document in parse_documents(read_text(file), file)
        for obj in objects_in(document)
    ]
    admission = copy.deepcopy(admission or Admission())
    for obj in objects:
        stored = stored_kind(obj.api_version, obj.kind)
        if issubclass(stored.shape, Policy):
            with obj.naming_errors():
                admission.add(
                    msgspec.convert(conform(obj.value, stored.shape, obj.place), stored.shape), namespace
                )
    templates = [each for obj in objects for each in _templates(obj, namespace, admission)]
    if not templates:
        sources = ", ".join(map(source_name, paths))
        raise BadInput(f"{sources}: no pod template found: nothing there has a list of `containers`")
    return templates


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if path != STANDARD_INPUT and path.is_dir():
            yield from sorted(each for each in path.iterdir() if each.suffix in _SUFFIXES)
        else:
            yield path


def _templates(obj: Written, namespace: str, admission: Admission) -> Iterator[Template]:
    every = list(find_templates(obj.value, obj.place))
    for found in every:
        with obj.naming_errors():
            if not obj.kind:
                raise BadField((*obj.place, "kind"), "is missing")
            owner = conform(
                obj.value.get("metadata") or {}, ObjectMeta, (*obj.place, "metadata"), POD_GRAMMAR
            )
            name = owner.get("name") or owner.get("generateName", "").rstrip("-") or obj.kind.lower()
            role = found.role if len(every) > 1 else []
            pod, notes = _as_written(found, obj.kind), list[str]()
            metadata = pod["metadata"]
            metadata["name"] = "-".join([name, *role]).lower()
            metadata["namespace"] = owner.get("namespace") or namespace
            if owner.get("annotations", {}).get(OPT_OUT_ANNOTATION, "false").lower() != "false":
                metadata.setdefault("annotations", {})[OPT_OUT_ANNOTATION] = owner["annotations"][
                    OPT_OUT_ANNOTATION
                ]
            as_controller_would(pod, group_of(obj.api_version, obj.kind), obj.kind, name, notes)
            apply_defaults(pod, notes)
            if "uid" not in metadata:  # A pod that was read from a cluster has been through this.
                admission.admit(pod, notes)
            if any("ephemeral" in volume for volume in pod["spec"].get("volumes", ())):
                notes.append("each pod gets a new volume, and where its storage can be made is not checked")
            POD.decode(json.dumps(pod).encode())
            where = obj.document.where(found.place) if role else obj.where
            yield Template(
                "/".join([obj.kind, name, *role]), where, found.replicas, pod, tuple(dict.fromkeys(notes))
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
