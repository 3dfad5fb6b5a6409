"""A large cluster as JSON, stamped out from templates so that making it takes seconds."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from devkit import builders as b

REPLICAS = 100
ZONES = 3
# The shapes of the pods that are placed. All but the first have preferences that engage every scorer.
SHAPES = ("plain", "preferences", "anti-affinity", "spread")


class Size(NamedTuple):
    nodes: int
    pods: int

    def __str__(self) -> str:
        return f"{self.nodes}n-{self.pods}p"


# The largest that Kubernetes supports, and the one for which the targets are stated.
USUAL = Size(5_000, 150_000)


def node_name(index: int) -> str:
    return f"node-{index:05}"


def nodes(size: Size) -> Iterator[bytes]:
    for index in range(size.nodes):
        labels = {"pool": f"pool-{index % 20}"} | {f"example.com/label-{n}": "value" for n in range(10)}
        taints = [b.taint("spot", effect="PreferNoSchedule")] if index % 10 == 0 else None
        node = b.node(
            node_name(index), cpu="64", memory="256Gi", zone=f"z{index % ZONES}", labels=labels, taints=taints
        )
        images = [b.IMAGE] * (index % 2) + [f"example.com/other-{(index + n) % 200}:1" for n in range(20)]
        node["status"]["images"] = [{"names": [name], "sizeBytes": 400 * 2**20} for name in images]
        yield json.dumps(node).encode()


def running_pods(size: Size, version: int = 1) -> Iterator[bytes]:
    """Workloads of 100. One in five gives each pod labels of its own, and one in ten has anti-affinity."""
    for workload in range(size.pods // REPLICAS):
        app = {"app": f"app-{workload}"}
        own = {"statefulset.kubernetes.io/pod-name": "POD", "apps.kubernetes.io/pod-index": "INDEX"}
        stamp = template(
            app["app"],
            labels=app | {"revision": "7d4b9c"} | (own if workload % 5 == 1 else {}),
            namespace=f"team-{workload % 50}",
            cpu=f"{50 + workload % 20 * 10}m",
            node="NODE",
            anti_affinity=[b.pod_term(app)] if workload % 10 == 0 else None,
            status=_running(50 + workload % 20 * 10),
        ).replace(b"VERSION", b"%d" % version)
        for replica in range(REPLICAS):
            node = node_name((workload * REPLICAS + replica) % size.nodes).encode()
            stamped = stamp.replace(b"POD", b"app-%d-%d" % (workload, replica))
            yield stamped.replace(b"NODE", node).replace(b"INDEX", b"%d" % replica)


def new_pod(shape: str, app: str, **options: Any) -> bytes:
    """A template: replace POD with a name."""
    own = {"app": app}
    rules = {"anti-affinity": {"anti_affinity": [b.pod_term(own)]}, "spread": {"spread": [b.spread(own)]}}
    if shape == "spread":
        rules[shape]["spread"].append(b.spread(own, b.HOSTNAME, hard=False))
    if shape != "plain":
        options["preferred_nodes"] = [(10, b.node_term(b.expression("pool", "In", "pool-1")))]
        options["preferred_anti_affinity"] = [(10, b.pod_term(own, b.ZONE))]
    return template(app, labels=own, **rules.get(shape, {}), **options).replace(b"VERSION", b"1")


def pending_pods(count: int) -> dict[str, bytes]:
    """By name. Workloads of 100, of each shape in turn."""
    pods = {}
    for workload in range(count // REPLICAS):
        app = f"new-{workload}"
        stamp = new_pod(SHAPES[workload % len(SHAPES)], app, cpu=f"{50 + workload % 20 * 10}m")
        for name in (f"{app}-{replica}" for replica in range(REPLICAS)):
            pods[name] = stamp.replace(b"POD", name.encode())
    return pods


def bound(pod: bytes, node: str) -> bytes:
    return pod.replace(b'"spec":{', b'"spec":{"nodeName":"%s",' % node.encode(), 1)


def template(app: str, **options: Any) -> bytes:
    owner = b.resource("apps/v1", "ReplicaSet", app)
    tolerations = [
        b.toleration(f"node.kubernetes.io/{key}", effect="NoExecute") for key in ("not-ready", "unreachable")
    ]
    pod = b.realistic_pod(
        "POD", uid="uid-of-POD-0000-0000-0000", owner=owner, tolerations=tolerations, **options
    )
    pod["metadata"]["resourceVersion"] = "VERSION"
    return json.dumps(pod, separators=(",", ":")).encode()


def _running(millicores: int) -> dict[str, Any]:
    requests = {"cpu": f"{millicores}m", "memory": "128Mi"}
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    return {
        "phase": "Running",
        "startTime": "2026-01-01T00:00:00Z",
        "conditions": [
            {"type": kind, "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"} for kind in kinds
        ],
        "containerStatuses": [
            {"name": "app", "allocatedResources": requests, "resources": {"requests": requests}}
        ],
    }
