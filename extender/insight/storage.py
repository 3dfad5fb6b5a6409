"""The claims, volumes and storage classes as a question sees them."""

from collections.abc import Sequence
from copy import copy

from extender.insight.what_if import Given
from extender.model.pod import Pod
from extender.model.quota import ResourceQuota
from extender.solver.view import View


def use_storage(view: View, pods: Sequence[Pod], given: Sequence[Given]) -> None:
    if not any(pod.claim_names() for pod in pods):
        return
    cluster = view.isolate()
    cluster.storage = storage = copy(cluster.storage)
    for obj in given:
        if not isinstance(obj, ResourceQuota):
            storage.put(obj)
