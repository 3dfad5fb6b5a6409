"""A small synchronous client for the API server, over plain dicts."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3

PARALLEL_REQUESTS = 16
SYSTEM_NAMESPACES = {"default", "kube-system", "kube-public", "kube-node-lease"}
# Owners come before what they own, so that a running controller cannot refill a wiped kind.
WIPED_KINDS = (
    *("Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet", "ControllerRevision", "Pod"),
    *("PodDisruptionBudget", "PersistentVolumeClaim", "PersistentVolume", "StorageClass", "CSINode"),
    *("Node", "Event"),
)
DELETE_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


class Api:
    """Kinds are named as in manifests ("Pod"); custom ones are found through discovery."""

    def __init__(self, url: str, http: urllib3.PoolManager) -> None:
        self.url = url
        self._http = http
        self._resources: dict[str, tuple[str, str, bool]] = {}

    def request(self, method: str, path: str, body: object = None, content_type: str = "application/json"):
        response = self._http.request(
            method,
            self.url + path,
            body=None if body is None else msgspec.json.encode(body),
            headers={**self._http.headers, "Content-Type": content_type},
        )
        if response.status >= 300:
            raise ApiError(response.status, f"{method} {path}: {response.data.decode()}")
        return msgspec.json.decode(response.data)

    def create(self, obj: dict) -> dict:
        namespace = obj["metadata"].get("namespace", "default")
        return self.request("POST", self.path(obj["kind"], namespace=namespace), obj)

    def create_many(self, objects: Iterable[dict]) -> list[dict]:
        """Create in parallel, so in no fixed order; the results are in the order given."""
        return self.parallel(self.create, objects)

    def get(self, kind: str, name: str, namespace: str = "default") -> dict:
        return self.request("GET", self.path(kind, name, namespace))

    def patch(self, kind: str, name: str, patch: dict, namespace: str = "default", subresource: str = ""):
        """Apply a JSON merge patch: None removes a key, and a list is replaced whole."""
        path = self.path(kind, name, namespace, subresource)
        return self.request("PATCH", path, patch, "application/merge-patch+json")

    def delete(self, kind: str, name: str, namespace: str = "default", grace_seconds: int = 0) -> dict:
        """With a grace period a bound pod stays terminating, since no kubelet finishes it."""
        options = DELETE_AT_ONCE | {"gracePeriodSeconds": grace_seconds}
        return self.request("DELETE", self.path(kind, name, namespace), options)

    def parallel(self, call: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        pool = ThreadPoolExecutor(PARALLEL_REQUESTS)
        interrupted = False
        try:
            return list(pool.map(call, items))
        except KeyboardInterrupt:
            # Ctrl-C reaches etcd too, and requests in flight then hang until the API server is killed.
            interrupted = True
            raise
        finally:
            pool.shutdown(wait=not interrupted, cancel_futures=True)

    def reset(self, kinds: Iterable[str] = WIPED_KINDS) -> None:
        """Remove every object of these kinds, and every namespace but the system's own."""
        for kind in kinds:
            self.wipe(kind)
        for namespace in self.list("Namespace"):
            if (name := namespace["metadata"]["name"]) not in SYSTEM_NAMESPACES:
                # No namespace controller runs, so we do its last step ourselves.
                emptied = self.delete("Namespace", name) | {"spec": {"finalizers": []}}
                self.request("PUT", self.path("Namespace", name, subresource="finalize"), emptied)

    def wipe(self, kind: str) -> None:
        while objects := self.list(kind):
            held = [obj for obj in objects if obj["metadata"].get("finalizers")]
            self.parallel(self._drop_finalizers, held)
            for namespace in {obj["metadata"].get("namespace") for obj in objects}:
                self.request("DELETE", self.path(kind, namespace=namespace), DELETE_AT_ONCE)

    def path(self, kind: str, name: str = "", namespace: str | None = None, subresource: str = "") -> str:
        if kind not in self._resources:
            self._discover(kind)
        group_version, plural, namespaced = self._resources[kind]
        scope = f"namespaces/{namespace}" if namespaced and namespace else ""
        return "/".join(filter(None, [_root(group_version), scope, plural, name, subresource]))

    def list(self, kind: str, namespace: str | None = None, labels: str = "", fields: str = ""):
        """Objects of every namespace unless one is given, each with its `kind` filled in."""
        query = urlencode({"labelSelector": labels, "fieldSelector": fields})
        answer = self.request("GET", f"{self.path(kind, namespace=namespace)}?{query}")
        return [{"apiVersion": answer["apiVersion"], "kind": kind, **item} for item in answer["items"]]

    def placements(self, labels: str = "") -> dict[str, str]:
        """The node of each bound pod, by pod name."""
        bound = self.list("Pod", labels=labels, fields="spec.nodeName!=")
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in bound}

    def _drop_finalizers(self, obj: dict) -> None:
        metadata = obj["metadata"]
        try:
            self.patch(
                obj["kind"], metadata["name"], {"metadata": {"finalizers": None}}, metadata.get("namespace")
            )
        except ApiError as error:
            if error.status != 404:
                raise

    def _discover(self, kind: str) -> None:
        groups = [
            group["preferredVersion"]["groupVersion"] for group in self.request("GET", "/apis")["groups"]
        ]
        for group_version in ["v1", *groups]:
            with suppress(ApiError):  # A group whose definition is just coming or going.
                for resource in self.request("GET", _root(group_version))["resources"]:
                    if "/" not in resource["name"]:
                        found = (group_version, resource["name"], resource["namespaced"])
                        self._resources.setdefault(resource["kind"], found)
            if kind in self._resources:
                return
        raise ApiError(404, f"the API server serves no kind {kind}")


def _root(group_version: str) -> str:
    return "/api/v1" if group_version == "v1" else f"/apis/{group_version}"
