"""Cuts an object down to the fields that are read, so that a snapshot can be passed around."""

import re
from typing import Any

import msgspec

from extender.manifests.stored import OWNER, GroupShape, stored_kind
from extender.model import pod_group
from extender.model.pod import Pod

# Rules may read any annotation of a pod or a node. Of other objects only these are read.
_READ_PREFIXES = (
    "eqclass.extender/",
    "pv.kubernetes.io/",
    "volume.beta.kubernetes.io/",
    "volume.kubernetes.io/",
    "storageclass.kubernetes.io/",
    "storageclass.beta.kubernetes.io/",
    "storage.alpha.kubernetes.io/",
)
# Deployment tools keep a copy of the whole object in an annotation, some of them compressed.
_NAMES_A_COPY = re.compile(r"last-applied|/(applied|original)$")
_HOLDS_ENV = re.compile(r"""\benv\\*["']?\s*:\s*[-\[]""")


def trim(api_version: str, kind: str, data: msgspec.Raw) -> dict[str, Any]:
    """Raises what `Snapshot.add_object` would, so that what is saved can be read again."""
    stored = stored_kind(api_version, kind)
    decoded = stored.decode(data)
    if stored.shape is GroupShape:
        # A spec that cannot be read is part of the answer, so its fields are kept as they are.
        spec = msgspec.json.decode(data).get("spec")
        read = {field.encode_name for field in msgspec.structs.fields(pod_group.GroupSpec)}
        spec = {key: value for key, value in spec.items() if key in read} if isinstance(spec, dict) else spec
        kept = {"metadata": msgspec.to_builtins(decoded.metadata), "spec": spec}
    elif isinstance(decoded, Pod):
        kept = msgspec.to_builtins(
            {"metadata": decoded.metadata, "spec": decoded.spec, "status": decoded.status}
        )
        kept["spec"] |= {name: msgspec.json.decode(value) for name, value in decoded.unknown_fields}
    else:
        kept = msgspec.to_builtins(msgspec.json.decode(data, type=stored.shape))
    metadata = kept.setdefault("metadata", {})
    if stored is OWNER:
        metadata.pop("labels", None)
    for_rules = api_version == "v1" and kind in ("Pod", "Node")
    annotations = {
        key: value
        for key, value in metadata.pop("annotations", {}).items()
        if (not _is_copy(key, value) if for_rules else key.startswith(_READ_PREFIXES))
    }
    if annotations:
        metadata["annotations"] = annotations
    return {"apiVersion": api_version, "kind": kind, **kept}


def _is_copy(key: str, value: str) -> bool:
    return bool(_NAMES_A_COPY.search(key) or _HOLDS_ENV.search(value))
