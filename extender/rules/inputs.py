"""The declared inputs of a pod: all that a CEL rule sees, and all that tells a delegate's pods apart."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from extender.model.pod import Pod
from extender.model.rule_config import PodInputs

_READERS: dict[str, Callable[[Pod], Any]] = {
    "labels": lambda pod: pod.metadata.labels,
    "annotations": lambda pod: pod.metadata.annotations,
    "nodeSelector": lambda pod: pod.spec.node_selector or {},
    "requests": lambda pod: dict(pod.demand.amounts),
    "namespace": lambda pod: pod.metadata.namespace,
    "images": lambda pod: sorted({each.image for each in (*pod.spec.init_containers, *pod.spec.containers)}),
    "priority": lambda pod: pod.spec.priority,
    "priorityClassName": lambda pod: pod.spec.priority_class_name,
    "runtimeClassName": lambda pod: pod.spec.runtime_class_name,
    "schedulerName": lambda pod: pod.spec.scheduler_name,
    "serviceAccountName": lambda pod: pod.spec.service_account_name,
}
_encode = msgspec.json.Encoder(order="sorted").encode


class Inputs:
    def __init__(self, declared: PodInputs) -> None:
        fields = {
            field.encode_name: getattr(declared, field.name) for field in msgspec.structs.fields(declared)
        }
        self.declared: dict[str, tuple[str, ...] | bool] = {
            name: keys for name, keys in fields.items() if keys
        }

    def of(self, pod: Pod) -> bytes:
        """As canonical JSON."""
        return _encode({name: _pick(_READERS[name](pod), keys) for name, keys in self.declared.items()})


def _pick(value: Mapping[str, Any], keys: tuple[str, ...] | bool) -> Any:
    return value if isinstance(keys, bool) else {key: value[key] for key in keys if key in value}
