"""Pods that leave much to the API server's defaults, and a cluster's policies for them."""

import random

from devkit import builders as b

GPU = "example.com/gpu"
LIMITS = {
    "type": "Container",
    "max": {"cpu": "64"},
    "default": {"memory": "3Gi"},
    "defaultRequest": {"cpu": "50m"},
    "min": {"ephemeral-storage": "1Mi"},
}
POLICIES = [
    b.resource("v1", "LimitRange", "limits", "limited", spec={"limits": [LIMITS]}),
    b.resource("scheduling.k8s.io/v1", "PriorityClass", "usual", value=7, globalDefault=True),
    b.resource("scheduling.k8s.io/v1", "PriorityClass", "polite", value=900, preemptionPolicy="Never"),
    b.resource(
        "node.k8s.io/v1",
        "RuntimeClass",
        "sandbox",
        handler="kata",
        overhead={"podFixed": {"cpu": "250m"}},
        scheduling={"nodeSelector": {"vm": "yes"}, "tolerations": [b.toleration("vm")]},
    ),
]


def manifest(namespace="default", **spec):
    metadata = {"name": "p", "namespace": namespace, "labels": {"app": "a", "tenant": "t"}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": b.pod_spec() | b.present(**spec)}


def random_manifest(seed):
    choose = random.Random(seed).choice

    def container(name, port, **fields):
        resources = {
            "limits": choose([{}, {"cpu": 2}, {"cpu": 1.5, "memory": "2Gi"}, {GPU: 1}]),
            "requests": choose([{}, {}, {"cpu": "0.1001"}, {"cpu": 0, "memory": 1e9}]),
        }
        return {
            "name": name,
            "image": b.IMAGE,
            "resources": resources,
            "ports": [{"containerPort": port}],
            **fields,
        }

    keys = choose([{}, {"matchLabelKeys": ["tenant", "absent"]}])
    term = b.pod_term({"app": "a"}, **choose([keys, {"mismatchLabelKeys": ["tenant"]}]))
    tolerations = [
        b.toleration(),
        b.toleration("node.kubernetes.io/not-ready", "only-this"),
        b.toleration("node.kubernetes.io/unreachable", effect="NoSchedule"),
    ]
    pod_level = [
        {"limits": {"cpu": 500, "memory": "99Gi"}},
        {"requests": {"cpu": 20}, "limits": {"cpu": 500}},
    ]
    namespace = choose(["default", "limited"])
    return manifest(
        namespace,
        containers=[container("a", 80), container("b", 81)],
        initContainers=choose(
            [None, [container("init", 82)], [container("side", 82, restartPolicy="Always")]]
        ),
        resources=choose([None, *pod_level]) if namespace == "default" else None,
        hostNetwork=choose([None, True]),
        tolerations=choose([None, [choose(tolerations)]]),
        nodeSelector=choose([None, {"edge": None}]),
        affinity=b.pod_spec(anti_affinity=[term], preferred_affinity=[(1, term)])["affinity"],
        topologySpreadConstraints=[b.spread({"app": "a"}, hard=choose([True, False]), **keys)],
        priorityClassName=choose([None, "polite", "system-node-critical"]),
        runtimeClassName=choose([None, "sandbox"]),
        schedulerName=choose(["", "other"]),
        **choose([{}, {"serviceAccount": "own"}, {"serviceAccountName": "own"}]),
    )
