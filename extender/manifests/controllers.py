"""What the built-in controllers add to a template when they make a pod of it."""

import json
import uuid
from typing import Any

from extender.manifests.defaults import Json, add_toleration

_DAEMON_TOLERATES = {
    **dict.fromkeys(("not-ready", "unreachable"), "NoExecute"),
    **dict.fromkeys(("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"), "NoSchedule"),
}
_SPREADING_OWNERS: dict[tuple[str, str], Json] = {
    ("apps", "Deployment"): {"apiVersion": "apps/v1", "kind": "ReplicaSet"},
    ("apps", "ReplicaSet"): {"apiVersion": "apps/v1", "kind": "ReplicaSet"},
    ("apps", "StatefulSet"): {"apiVersion": "apps/v1", "kind": "StatefulSet"},
    ("", "ReplicationController"): {"apiVersion": "v1", "kind": "ReplicationController"},
}


def as_controller_would(pod: Json, group: str, kind: str, name: str) -> None:
    """Generated labels get values that no running pod has, as those of a new revision do."""
    metadata, spec = pod["metadata"], pod["spec"]
    unique = str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(pod, sort_keys=True)))
    labels: dict[str, str] = {}
    match group, kind:
        case "apps", "Deployment":
            labels = {"pod-template-hash": unique[:8]}
        case "apps", "StatefulSet":
            labels = {"controller-revision-hash": unique[:8]}
        case "apps", "DaemonSet":
            labels = {"controller-revision-hash": unique[:8]}
            on_host = {"network-unavailable": "NoSchedule"} if spec.get("hostNetwork") else {}
            for key, effect in (_DAEMON_TOLERATES | on_host).items():
                add_toleration(
                    spec, {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": effect}
                )
        case "batch", "Job" | "CronJob":
            job = {"job-name": name if kind == "Job" else f"{name}-{unique[:8]}", "controller-uid": unique}
            labels = job | {f"batch.kubernetes.io/{key}": value for key, value in job.items()}
    if owner := _SPREADING_OWNERS.get((group, kind)):
        # A profile's default constraints spread the pods of these controllers, and of no others.
        named = f"{name}-{unique[:8]}" if kind == "Deployment" else name
        metadata["ownerReferences"] = [owner | {"name": named, "uid": unique, "controller": True}]
    if labels:
        metadata["labels"] = labels | metadata.get("labels", {})


def add_new_claims(pod: Json, claim_templates: list[Any]) -> None:
    """As ephemeral volumes, which likewise give every pod a claim of its own that does not exist yet."""
    new = {each.get("metadata", {}).get("name", ""): each.get("spec", {}) for each in claim_templates}
    kept = [volume for volume in pod["spec"].get("volumes", ()) if volume.get("name") not in new]
    added = [
        {"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": spec}}} for name, spec in new.items()
    ]
    pod["spec"]["volumes"] = added + kept
