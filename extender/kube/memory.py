"""The engine's reads and writes, against a snapshot. Nothing leaves the process."""

import asyncio
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from extender.kube.sink import Sink
from extender.manifests.snapshot import Key, Snapshot
from extender.model.api_server import WAKE_ANNOTATION, ApiError, Event
from extender.model.budget import DisruptionBudget
from extender.model.meta import ObjectMeta, OwnerReference
from extender.model.pod import Pod
from extender.model.pod_spec import Condition

_OBJECTS_PER_TURN = 5000


class MemoryCluster:
    """A write to a pod that the snapshot lacks succeeds and does nothing: it was only seen in a call."""

    _sink: Sink

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def feed(self, sink: Sink) -> None:
        """Give it the whole snapshot now, and every change from then on, as a watch would."""
        self._sink = sink
        for obj in self._snapshot.objects.values():
            if not (isinstance(obj, Pod) and obj.is_finished):
                sink.put(obj)
        sink.put(self._snapshot.server_info())
        sink.set_synced(True)

    async def bind(self, pod: ObjectMeta, node: str, *, unchanged: bool = False) -> None:
        if stored := self._stored(pod):
            if stored.spec.node_name:
                raise ApiError(409, f'pod {pod.name} is already assigned to node "{stored.spec.node_name}"')
            self._store(replace(stored, spec=replace(stored.spec, node_name=node)))

    async def create_event(self, event: Event) -> None:
        """A snapshot has no events."""

    async def read_pod(self, namespace: str, name: str) -> Pod | None:
        found = self._snapshot.objects.get(("", "Pod", namespace, name))
        return found if isinstance(found, Pod) else None

    async def nominate(self, pod: ObjectMeta, node: str) -> None:
        if stored := self._stored(pod):
            self._store(replace(stored, status=replace(stored.status, nominated_node_name=node)))

    async def wake(self, pod: ObjectMeta, token: str) -> None:
        if stored := self._stored(pod):
            annotations = stored.metadata.annotations | {WAKE_ANNOTATION: token}
            self._store(replace(stored, metadata=replace(stored.metadata, annotations=annotations)))

    async def set_conditions(self, pod: ObjectMeta, conditions: Sequence[Condition]) -> None:
        if stored := self._stored(pod):
            by_type = {each.type: each for each in (*stored.status.conditions, *conditions)}
            self._store(replace(stored, status=replace(stored.status, conditions=tuple(by_type.values()))))

    async def evict(self, pod: ObjectMeta) -> None:
        if stored := self._stored(pod):
            del self._snapshot.objects[_key(pod)]
            self._sink.remove(stored)

    async def remove_gate(self, pod: ObjectMeta) -> None:
        """No scheduler would take the pod up."""

    async def deallocate_claim(self, namespace: str, name: str) -> None:
        """A snapshot has no device claims."""

    async def read_owner(self, namespace: str, owner: OwnerReference) -> ObjectMeta | None:
        group = owner.api_version.rpartition("/")[0]
        for scope in (namespace, ""):
            found = self._snapshot.metadata.get((group, owner.kind, scope, owner.name))
            # Manifests have no UIDs.
            if found and (found.uid == owner.uid or not found.uid or not owner.uid):
                return found
        return None

    async def list_succeeded(self, namespace: str) -> list[Pod]:
        pods = (each for each in self._snapshot.objects.values() if isinstance(each, Pod))
        return [
            pod for pod in pods if pod.metadata.namespace == namespace and pod.status.phase == "Succeeded"
        ]

    async def list_pods_on(self, nodes: Collection[str]) -> list[Pod]:
        objects, names, pods = list(self._snapshot.objects.values()), set(nodes), list[Pod]()
        for start in range(0, len(objects), _OBJECTS_PER_TURN):
            await asyncio.sleep(0)
            pods += [
                each
                for each in objects[start : start + _OBJECTS_PER_TURN]
                if type(each) is Pod and each.spec.node_name in names and not each.is_finished
            ]
        return pods

    async def list_budgets(self) -> list[DisruptionBudget]:
        return [each for each in self._snapshot.objects.values() if isinstance(each, DisruptionBudget)]

    def _stored(self, pod: ObjectMeta) -> Pod | None:
        found = self._snapshot.objects.get(_key(pod))
        return found if isinstance(found, Pod) and found.uid == pod.uid else None

    def _store(self, pod: Pod) -> None:
        self._snapshot.objects[_key(pod.metadata)] = pod
        self._sink.put(pod)


def _key(pod: ObjectMeta) -> Key:
    return "", "Pod", pod.namespace, pod.name
