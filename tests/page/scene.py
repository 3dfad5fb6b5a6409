"""A generated cluster in which nodes refuse pods for many different reasons."""

import random
from datetime import UTC, datetime, timedelta

from devkit import builders as b

ZONES = ("eu-west-1a", "eu-west-1b", "eu-west-1c")
KERNEL_RULE = {
    "name": "kernel",
    "pod": {"labels": ["app"]},
    "cel": 'pod.labels[?"app"].orValue("") != "search" || node.labels["kernel"] == "6.8"',
    "reason": "node(s) had too old a kernel",
}


def nodes_and_load(count):
    chance = random.Random(1)
    for index in range(count):
        name, zone = f"node-{index}", index % len(ZONES)
        has_gpu = chance.random() < (0.12, 0.05, 0.08)[zone]
        yield b.node(
            name,
            cpu=32,
            memory="128Gi",
            zone=ZONES[zone],
            labels={"kernel": "5.15" if chance.random() < (0.1, 0.5, 0.2)[zone] else "6.8"},
            resources={"example.com/gpu": 4} if has_gpu else None,
            taints=[b.taint("gpu")] if has_gpu else None,
            unschedulable=chance.random() < (0.01, 0.01, 0.09)[zone] or None,
        )
        busy = chance.random() < (0.6, 0.3, 0.4)[zone]
        memory = "110Gi" if chance.random() < 0.15 else "40Gi"
        app = "search" if chance.random() < 0.15 else "filler"
        yield b.pod(
            f"{app}-on-{index}", labels={"app": app}, node=name, cpu=26 if busy else 10, memory=memory
        )


def replicas(kind, full_name, numbers, minutes_old=0, **spec):
    namespace, name = full_name.split("/")
    owner = b.resource("batch/v1" if kind == "Job" else "apps/v1", kind, name, namespace)
    created = (datetime.now(UTC) - timedelta(minutes=minutes_old)).strftime("%Y-%m-%dT%H:%M:%SZ")
    for number in numbers:
        pod = b.pod(f"{name}-{number}", namespace=namespace, labels={"app": name}, owner=owner, **spec)
        pod["metadata"]["creationTimestamp"] = created
        yield pod


def search(numbers):
    apart = [b.pod_term({"app": "search"}, namespaces=["default", "shop"])]
    return replicas("StatefulSet", "shop/search", numbers, 3, cpu=8, memory="24Gi", anti_affinity=apart)


def stuck(count):
    gpus = {"requests": {"example.com/gpu": 8}, "tolerations": [b.toleration("gpu")]}
    yield from replicas("Job", "ml/train", range(count), 47, cpu=4, **gpus)
    yield from replicas("StatefulSet", "data/warehouse", range(3), 12, cpu=24, memory="64Gi")


def gang(full_name, members, minimum, **spec):
    name = full_name.partition("/")[2]
    for pod in replicas("Job", full_name, range(members), 6, **spec):
        pod["metadata"]["labels"] |= {
            "pod-group.scheduling.sigs.k8s.io/name": name,
            "pod-group.scheduling.sigs.k8s.io/min-available": str(minimum),
        }
        yield pod
