"""The engine's reads and writes, against a real API server."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from extender.kube.client import JSON, Client, never, when_busy, when_throttled
from extender.kube.discovery import Discovery
from extender.kube.paths import object_path, segment
from extender.kube.reflector import PAGE_SECONDS, Page
from extender.model.api_server import WAKE_ANNOTATION, ApiError, Event
from extender.model.budget import DisruptionBudget
from extender.model.errors import BadInput
from extender.model.gangs import is_gang_member
from extender.model.kinds import POD
from extender.model.meta import ObjectMeta, OwnerReference, Part, Present
from extender.model.pod import WAIT_GATE, Pod
from extender.model.pod_spec import Condition

MERGE_PATCH = "application/merge-patch+json"
# Merges conditions by type, where a merge patch would replace the list.
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
# Decoded in one turn of the event loop.
SUCCEEDED_PER_PAGE = 200
NODES_READ_AT_ONCE = 4
# An aggregated API server may not offer the short form.
METADATA_ONLY = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
# If the name now belongs to a pending pod, the server retries for about 10 s before it answers 409.
EVICTION_SECONDS = 20.0


class _Metadata(Part, frozen=True):
    metadata: ObjectMeta


class _ClaimStatus(Part, frozen=True):
    allocation: Present | None = None
    reserved_for: tuple[Present, ...] = ()


class _ClaimMetadata(ObjectMeta, frozen=True):
    finalizers: tuple[str, ...] = ()


class _DeviceClaim(Part, frozen=True):
    metadata: _ClaimMetadata
    status: _ClaimStatus = _ClaimStatus()


class _Budgets(Part, frozen=True):
    items: list[DisruptionBudget] | None = None


class LiveCluster:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._discovery = Discovery(client)

    async def bind(self, pod: ObjectMeta, node: str, *, unchanged: bool = False) -> None:
        version = {"resourceVersion": pod.resource_version} if unchanged else {}
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid, **version},
            "target": {"kind": "Node", "name": node},
        }
        await self._client.write("POST", f"{_path(pod)}/binding", binding, when_throttled)

    async def create_event(self, event: Event) -> None:
        when = datetime.fromtimestamp(event.nanoseconds / 1e9, UTC)
        pod = {"namespace": event.namespace, "name": event.name, "uid": event.uid}
        body = {
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            # A name has at most 253 characters, and none of its parts ends in a dash.
            "metadata": {"name": f"{event.name[:236].rstrip('.-')}.{event.nanoseconds:x}"},
            "eventTime": when.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "reportingController": event.scheduler_name,
            "reportingInstance": "eqclass",
            "regarding": {"apiVersion": "v1", "kind": "Pod", **pod},
            "type": "Normal",
            "reason": event.reason,
            "action": event.action,
            "note": event.note[:1000],
        }
        path = f"/apis/events.k8s.io/v1/namespaces/{segment(event.namespace)}/events"
        await self._client.write("POST", path, body, when_throttled)

    async def read_pod(self, namespace: str, name: str) -> Pod | None:
        try:
            return POD.decode(await self._client.get(object_path("v1", "pods", namespace, name), msgspec.Raw))
        except BadInput as error:
            raise ApiError(0, f"{namespace}/{name}: {error}") from None
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def nominate(self, pod: ObjectMeta, node: str) -> None:
        patch = {"metadata": {"uid": pod.uid}, "status": {"nominatedNodeName": node or None}}
        await self._client.write("PATCH", f"{_path(pod)}/status", patch, when_busy, MERGE_PATCH)

    async def wake(self, pod: ObjectMeta, token: str) -> None:
        patch = {"metadata": {"uid": pod.uid, "annotations": {WAKE_ANNOTATION: token}}}
        await self._client.write("PATCH", _path(pod), patch, when_busy, MERGE_PATCH)

    async def set_conditions(self, pod: ObjectMeta, conditions: Sequence[Condition]) -> None:
        whole = [{"reason": None, "message": None} | msgspec.to_builtins(each) for each in conditions]
        metadata = {"uid": pod.uid, "resourceVersion": pod.resource_version}
        patch = {"metadata": metadata, "status": {"conditions": whole}}
        await self._client.write("PATCH", f"{_path(pod)}/status", patch, when_busy, STRATEGIC_PATCH)

    async def evict(self, pod: ObjectMeta) -> None:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace, "name": pod.name},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        await self._client.write("POST", f"{_path(pod)}/eviction", eviction, never, seconds=EVICTION_SECONDS)

    async def remove_gate(self, pod: ObjectMeta) -> None:
        gates = [{"name": WAIT_GATE, "$patch": "delete"}]
        patch = {"metadata": {"uid": pod.uid}, "spec": {"schedulingGates": gates}}
        await self._client.write("PATCH", _path(pod), patch, when_busy, STRATEGIC_PATCH)

    async def deallocate_claim(self, namespace: str, name: str) -> None:
        path = object_path("resource.k8s.io/v1", "resourceclaims", namespace, name)
        claim = await self._client.get(path, _DeviceClaim)
        by_scheduler = "resource.kubernetes.io/delete-protection" in claim.metadata.finalizers
        if by_scheduler and claim.status.allocation is not None and not claim.status.reserved_for:
            version = {"resourceVersion": claim.metadata.resource_version}
            patch = {"metadata": version, "status": {"allocation": None, "devices": None}}
            await self._client.write("PATCH", f"{path}/status", patch, when_busy, MERGE_PATCH)

    async def read_owner(self, namespace: str, owner: OwnerReference) -> ObjectMeta | None:
        location = await self._discovery.locate(owner.api_version, owner.kind)
        if location is None:
            return None
        api_version, resource = location
        try:
            scope = namespace if resource.namespaced else None
            path = object_path(api_version, resource.name, scope, owner.name)
            found = (await self._client.get(path, _Metadata, accept=METADATA_ONLY)).metadata
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        # Another UID is a later object of the same name, which does not own the pod.
        return found if owner.uid in ("", found.uid) else None

    async def list_succeeded(self, namespace: str) -> list[Pod]:
        path, members = f"/api/v1/namespaces/{segment(namespace)}/pods", []
        query = {"fieldSelector": "status.phase=Succeeded", "limit": str(SUCCEEDED_PER_PAGE)}
        while True:
            page = await self._client.get(path, Page, query, seconds=PAGE_SECONDS)
            for item in page.items or ():
                with suppress(BadInput):
                    if is_gang_member(pod := POD.decode(item)):
                        members.append(pod)
            if not page.metadata.next_page:
                return members
            query["continue"] = page.metadata.next_page

    async def list_pods_on(self, nodes: Collection[str]) -> list[Pod]:
        # Node by node, which the API server answers from an index.
        async def read(node: str) -> list[Pod]:
            page = await self._client.get(POD.path, Page, {"fieldSelector": f"spec.nodeName={node}"})
            try:
                return [POD.decode(item) for item in page.items or ()]
            except BadInput as error:
                raise ApiError(0, f"on the node {node}: {error}") from None

        names, pods = list(nodes), list[Pod]()
        for start in range(0, len(names), NODES_READ_AT_ONCE):
            for found in await asyncio.gather(*map(read, names[start : start + NODES_READ_AT_ONCE])):
                pods += (pod for pod in found if not pod.is_finished)
        return pods

    async def list_budgets(self) -> list[DisruptionBudget]:
        return (await self._client.get("/apis/policy/v1/poddisruptionbudgets", _Budgets)).items or []


def _path(pod: ObjectMeta) -> str:
    if not pod.uid:
        # The server reads an empty UID as "any pod of this name".
        raise ApiError(400, f"no UID given for pod {pod.namespace}/{pod.name}")
    return object_path("v1", "pods", pod.namespace, pod.name)
