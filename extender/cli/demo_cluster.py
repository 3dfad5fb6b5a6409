"""The cluster that `eqclass demo` serves: nodes in three zones, and four workloads waiting for them."""

from dataclasses import dataclass
from typing import Any

from extender.model.node import HOSTNAME, ZONE

Json = dict[str, Any]

ZONES = 3


@dataclass(frozen=True)
class Workload:
    description: str
    owner: Json
    pods: list[Json]


def generate_nodes(count: int) -> list[Json]:
    return [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": f"node-{index}",
                "uid": f"node-{index}",
                "labels": {HOSTNAME: f"node-{index}", ZONE: f"zone-{index % ZONES}"},
            },
            "status": {"allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"}},
        }
        for index in range(count)
    ]


def generate_workloads(pods: int) -> list[Workload]:
    spread = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **_term("web", ZONE)}
    spread_out = {"topologySpreadConstraints": [spread]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": [_term("db", HOSTNAME)]}
    kept_apart = {"affinity": {"podAntiAffinity": required}}
    opt_out = {"eqclass.extender/heterogeneous": "true"}
    tenth = pods // 10
    return [
        _workload(
            "zone spread", _owner("apps/v1", "ReplicaSet", "web"), pods - 5 * tenth, "250m", spread_out
        ),
        _workload("host anti-affinity", _owner("apps/v1", "StatefulSet", "db"), tenth, "2", kept_apart),
        _workload("requests only", _owner("batch/v1", "Job", "batch"), 3 * tenth, "1", {}),
        _workload("opted out", _owner("batch/v1", "Job", "mixed", opt_out), tenth, "500m", {}),
    ]


def _term(app: str, key: str) -> Json:
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


def _owner(api_version: str, kind: str, name: str, annotations: Json | None = None) -> Json:
    metadata = {"name": name, "namespace": "default", "uid": name, "annotations": annotations or {}}
    spec = {"selector": {"matchLabels": {"app": name}}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def _workload(rule: str, owner: Json, replicas: int, cpu: str, spec: Json) -> Workload:
    app = owner["metadata"]["name"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": app, "uid": app}

    def pod(index: int) -> Json:
        # Names, labels and env differ between replicas, as real ones do. None of that splits a class.
        name = f"{app}-{index}"
        container = {
            "name": app,
            "image": f"example.com/{app}:1",
            "env": [{"name": "INDEX", "value": str(index)}],
            "resources": {"requests": {"cpu": cpu, "memory": "512Mi"}},
        }
        metadata = {
            "name": name,
            "namespace": "default",
            "uid": name,
            "labels": {"app": app, "index": str(index)},
            "ownerReferences": [reference | {"controller": True}],
        }
        pod_spec = {"hostname": name, "containers": [container], **spec}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec}

    return Workload(f"{owner['kind']} {app}, {rule}", owner, [pod(index) for index in range(replicas)])
