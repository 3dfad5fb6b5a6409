"""Makes a real API server hold the objects of a generated cluster."""

from devkit import Api
from tests.reference.generator import key_of
from tests.reference.matching import dig, labels_of

NAME_LABEL = "conformance.example.com/node"
SERVER_OWNED = ("uid", "resourceVersion", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields")


def creatable(obj: dict) -> dict:
    metadata = {key: value for key, value in obj["metadata"].items() if key not in SERVER_OWNED}
    return _without_merged_keys(obj | {"metadata": metadata})


def _without_merged_keys(value):
    """The server merges label keys into their selector once, and refuses to do so again."""
    if isinstance(value, list):
        return [*map(_without_merged_keys, value)]
    if not isinstance(value, dict):
        return value
    merged = {each["key"] for each in dig(value, "labelSelector", "matchExpressions", default=[])}
    return {
        key: _without_merged_keys(item)
        for key, item in value.items()
        if not (key in ("matchLabelKeys", "mismatchLabelKeys") and merged.issuperset(item))
    }


class Mirror:
    """`objects` holds each object as the server last returned it, defaults and all."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._wanted: dict[tuple, dict] = {}
        self.objects: dict[tuple, dict] = {}

    def load(self, objects: list[dict]) -> list[dict]:
        """Replace the whole cluster. Namespaces are only relabelled, never removed."""
        wanted = {key_of(obj): obj for obj in objects}
        stale = [obj for key, obj in self._wanted.items() if key[0] != "Namespace" and wanted.get(key) != obj]
        self._api.parallel(self.remove, stale)
        self._api.parallel(self.put, [obj for obj in objects if obj["kind"] == "Namespace"])
        self._api.parallel(self.put, [obj for obj in objects if key_of(obj) not in self._wanted])
        return [self.objects[key] for key in wanted]

    def remove(self, obj: dict) -> dict:
        kind, namespace, name = key = key_of(obj)
        self._api.delete(kind, name, namespace)
        del self._wanted[key]
        return self.objects.pop(key)

    def put(self, obj: dict) -> dict:
        kind, namespace, name = key = key_of(obj)
        before = self._wanted.get(key)
        labels = labels_of(obj) | ({NAME_LABEL: name} if kind == "Node" else {})
        labelled = creatable(obj | {"metadata": obj["metadata"] | {"labels": labels}})
        if before is None and key != ("Namespace", None, "default"):
            self.objects[key] = self._api.create(labelled)
        elif kind == "Pod":
            self._update_pod(before, obj)
        else:
            self.objects[key] = self._api.request("PUT", self._api.path(kind, name, namespace), labelled)
        self._wanted[key] = obj
        if _is_terminating(obj) and not _is_terminating(before):
            self.objects[key] = self._api.delete(kind, name, namespace, grace_seconds=3600)
        # Only a new node brings its status with it; all other status needs a write of its own.
        is_new_node = kind == "Node" and before is None
        if kind != "Namespace" and not is_new_node and obj.get("status") != dig(before, "status"):
            self._replace(key, "status", status=obj.get("status", {}))
        return self.objects[key]

    def _update_pod(self, before: dict, after: dict) -> None:
        key = key_of(after)
        stored = self.objects[key]
        spec = stored["spec"]
        if labels_of(after) != labels_of(before):
            self._replace(key, metadata=stored["metadata"] | {"labels": labels_of(after)})
        if added := after["spec"].get("tolerations", [])[len(before["spec"].get("tolerations", [])) :]:
            self._replace(key, spec=spec | {"tolerations": spec.get("tolerations", []) + added})
        lists = [
            name
            for name in ("containers", "initContainers")
            if after["spec"].get(name) != before["spec"].get(name)
        ]
        if lists:
            self._replace(key, "resize", spec=spec | {name: after["spec"][name] for name in lists})

    def _replace(self, key: tuple, subresource: str = "", **parts: dict) -> None:
        kind, namespace, name = key
        path = self._api.path(kind, name, namespace, subresource)
        self.objects[key] = self._api.request("PUT", path, self.objects[key] | parts)


def _is_terminating(obj: dict | None) -> bool:
    return bool(dig(obj, "metadata", "deletionTimestamp"))
