"""The selectors of Services and controllers, by which the scheduler spreads a pod that has no constraints."""

from functools import lru_cache

import msgspec

from extender.cluster.objects import Objects
from extender.cluster.readings import Readings
from extender.model.controllers import Controller, ReplicationController, Service
from extender.model.meta import Labels, ObjectMeta
from extender.model.selectors import LabelSelector, Selector, conjunction, equalities, label_selector

_API_VERSIONS = {"ReplicationController": "v1", "ReplicaSet": "apps/v1", "StatefulSet": "apps/v1"}


class SpreadSelectors:
    def __init__(self) -> None:
        self.readings = Readings()
        self.services = Objects[Service]()
        self._by_first_label: dict[tuple[str, str, str], dict[str, Labels]] = {}
        # There may be 50,000, so each is one string: "UID selector-as-JSON", by "namespace/name".
        self._controllers: dict[str, dict[str, str]] = {kind: {} for kind in _API_VERSIONS}

    def of(self, pod: ObjectMeta) -> Selector:
        """What the pod's Services and its controller all select. Empty if it has neither."""
        self.readings.note(pod.namespace)
        labels: Labels = {}
        for key, value in pod.labels.items():
            for selector in self._by_first_label.get((pod.namespace, key, value), {}).values():
                if selector.items() <= pod.labels.items():
                    labels |= selector
        own = self._of_controller(pod)
        if own is not None and pod.controller and pod.controller.kind == "ReplicationController":
            return equalities(labels | (own.match_labels or {}))
        return conjunction([*equalities(labels), *(label_selector(own) if own else ())])

    def lacks_controller(self, pod: ObjectMeta) -> bool:
        """Whether its controller is of a kind that counts, but has not been seen."""
        owner = pod.controller
        counts = owner is not None and _API_VERSIONS.get(owner.kind) == owner.api_version
        return counts and self._of_controller(pod) is None

    def put(self, obj: Service | Controller) -> None:
        meta = obj.metadata
        if isinstance(obj, Service):
            slim = Service(ObjectMeta(meta.name, meta.namespace, meta.uid), obj.spec)
            self._replace_service(self.services.put(slim), slim)
            return
        if obj.spec.selector is None:
            return self.remove(obj)
        selector = (
            LabelSelector(obj.spec.selector) if isinstance(obj, ReplicationController) else obj.spec.selector
        )
        label_selector(selector)  # A bad operator must fail before any state changes.
        kind, key = type(obj).__name__, f"{meta.namespace}/{meta.name}"
        entry = f"{meta.uid} {msgspec.json.encode(selector).decode()}"
        if self._controllers[kind].get(key) != entry:
            self._controllers[kind][key] = entry
            self.readings.changed((kind, key))

    def remove(self, obj: Service | Controller) -> None:
        if isinstance(obj, Service):
            self._replace_service(self.services.remove(obj), None)
        else:
            self._remove_controller(type(obj).__name__, f"{obj.metadata.namespace}/{obj.metadata.name}")

    def retain_controllers(self, kind: str, uids: set[str]) -> None:
        entries = self._controllers[kind]
        for key in [key for key, entry in entries.items() if entry.partition(" {")[0] not in uids]:
            self._remove_controller(kind, key)

    def _of_controller(self, pod: ObjectMeta) -> LabelSelector | None:
        owner = pod.controller
        if owner is None or _API_VERSIONS.get(owner.kind) != owner.api_version:
            return None
        key = f"{pod.namespace}/{owner.name}"
        self.readings.note((owner.kind, key))
        entry = self._controllers[owner.kind].get(key)
        return _selector_in(entry) if entry else None

    def _remove_controller(self, kind: str, key: str) -> None:
        if self._controllers[kind].pop(key, None):
            self.readings.changed((kind, key))

    def _replace_service(self, old: Service | None, new: Service | None) -> None:
        if (old and old.spec.selector) == (new and new.spec.selector):
            return
        if old and old.spec.selector:
            key = (old.metadata.namespace, *min(old.spec.selector.items()))
            del self._by_first_label[key][old.metadata.name]
            if not self._by_first_label[key]:
                del self._by_first_label[key]
            self.readings.changed(old.metadata.namespace)
        if new and new.spec.selector:
            key = (new.metadata.namespace, *min(new.spec.selector.items()))
            self._by_first_label.setdefault(key, {})[new.metadata.name] = new.spec.selector
            self.readings.changed(new.metadata.namespace)


@lru_cache(maxsize=1024)
def _selector_in(entry: str) -> LabelSelector:
    return msgspec.json.decode(entry[entry.index(" {") :], type=LabelSelector)
