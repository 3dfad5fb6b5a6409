"""Clusters on which a scheduler can place well or badly, and the figures that tell which it did."""

import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from bench.cluster.owners import Replica, Template
from bench.cluster.site import POOL, POOL_EVERY, ZONES, node_name
from bench.cluster.violations import requests, thousandths
from bench.cluster.workloads import mixed_replicas
from devkit import builders as b

CORES = 16
GPU = "example.com/gpu"
DEDICATED = "example.com/dedicated"
DEDICATED_NODES = 6
TOLERANCE = 1.1
_EXCESS = 4


@dataclass(frozen=True)
class Figure:
    """Less is better."""

    title: str
    read: Callable[[Sequence[dict], Sequence[dict]], float]
    """From the nodes and the bound pods."""
    slack: float = 0
    """For a count that the scheduler's random choice between equal nodes can change."""
    exact: bool = False

    def is_worse(self, stock: float, place: float) -> bool:
        return place != stock if self.exact else place > TOLERANCE * stock + self.slack


@dataclass(frozen=True)
class Scenario:
    title: str
    nodes: list[dict]
    pods: list[Replica]
    figures: list[Figure]
    scheduler: dict = field(default_factory=dict)


def uneven_zones() -> Scenario:
    zones = [ZONES[0]] * 400 + [ZONES[1]] * 100 + [ZONES[2]] * 100
    pods = []
    for index in range(20):
        name = f"soft-{index}"
        pods += Template(name, {"spread": [b.spread({"app": name}, hard=False)]}).replicas(3)
        pods += Template(f"default-{index}").replicas(3)
    return Scenario(
        "Zones of 400, 100 and 100 nodes; Deployments of 3",
        [_node(index, zone=zone) for index, zone in enumerate(zones)],
        pods,
        [
            Figure("Of 20 with soft zone spread, wholly in one zone", partial(in_one_zone, "soft-"), slack=1),
            Figure("Of 20 with no constraint, wholly in one zone", partial(in_one_zone, "default-"), slack=1),
        ],
    )


def preferred_pool() -> Scenario:
    pool = set(random.Random(1).sample(range(600), 12))
    (label,) = POOL
    preference = [(100, b.node_term(b.expression(label, "Exists")))]

    def outside(nodes: Sequence[dict], bound: Sequence[dict]) -> float:
        inside = {node["metadata"]["name"] for node in nodes if label in node["metadata"]["labels"]}
        return 60 - sum(pod["spec"]["nodeName"] in inside for pod in bound)

    return Scenario(
        "60 replicas prefer 12 of 600 nodes",
        [_node(index, labels=POOL if index in pool else None) for index in range(600)],
        Template("preferring", {"preferred_nodes": preference}).replicas(60),
        [Figure("Replicas outside the pool", outside, slack=1)],
    )


def gpu_packing() -> Scenario:
    weights = [{"name": "cpu", "weight": 1}, {"name": "memory", "weight": 1}, {"name": GPU, "weight": 10}]
    args = {"scoringStrategy": {"type": "MostAllocated", "resources": weights}}
    profile = {
        "schedulerName": "default-scheduler",
        "pluginConfig": [{"name": "NodeResourcesFit", "args": args}],
    }
    # Jobs, since default spreading would pull a Deployment's pods apart.
    pods = [
        *Template("one-gpu", {"requests": {GPU: 1}}, "Job").replicas(600),
        *Template("eight-gpus", {"requests": {GPU: 8}}, "Job").replicas(225),
    ]
    return Scenario(
        "`MostAllocated` on 300 nodes of 8 GPUs: 600 pods of one GPU, then 225 of eight",
        [_node(index, resources={GPU: 8}) for index in range(300)],
        pods,
        [Figure("Pods left pending", lambda _, bound: len(pods) - len(bound), slack=1)],
        {"profiles": [profile]},
    )


def mixed() -> Scenario:
    shared, rng = 400, random.Random(1)
    nodes = [_node(index, labels=None if index % POOL_EVERY else POOL) for index in range(shared)]
    dedicated = {"labels": {DEDICATED: "true"}, "taints": [b.taint(DEDICATED)]}
    nodes += [_node(shared + index, **dedicated) for index in range(DEDICATED_NODES)]
    pods, limited = mixed_replicas(rng, 120, 1200), _limited()
    for template, room in limited:
        pods += template.replicas(room + _EXCESS)
    rng.shuffle(pods)
    return Scenario(
        f"{len(pods):,} mixed pods on {len(nodes)} nodes; {_EXCESS * len(limited)} cannot fit",
        nodes,
        pods,
        [
            Figure("Pods left pending", lambda _, bound: len(pods) - len(bound), exact=True),
            Figure("Zone skew of a workload, mean", zone_skew),
            *(
                Figure(
                    f"Nodes' {title} in use, standard deviation in points",
                    partial(utilisation_deviation, resource=name),
                )
                for title, name in (("CPU", "cpu"), ("memory", "memory"))
            ),
        ],
    )


SCENARIOS = {"zones": uneven_zones, "pool": preferred_pool, "gpus": gpu_packing, "mixed": mixed}


def in_one_zone(prefix: str, nodes: Sequence[dict], bound: Sequence[dict]) -> float:
    counts = _by_zone(nodes, bound)
    return sum(app.startswith(prefix) and max(zones) == sum(zones) for app, zones in counts.items())


def zone_skew(nodes: Sequence[dict], bound: Sequence[dict]) -> float:
    """A workload's pods in its fullest zone less those in its emptiest, as the mean over workloads."""
    return statistics.fmean(max(zones) - min(zones) for zones in _by_zone(nodes, bound).values())


def utilisation_deviation(nodes: Sequence[dict], bound: Sequence[dict], resource: str) -> float:
    """In percentage points. Tainted nodes are filled the same way by anyone, and would only dilute it."""
    used: Counter[str] = Counter()
    for pod in bound:
        used[pod["spec"]["nodeName"]] += requests(pod)[resource]
    return statistics.pstdev(
        100 * used[node["metadata"]["name"]] / thousandths(node["status"]["allocatable"][resource])
        for node in nodes
        if not node["spec"].get("taints")
    )


def _limited() -> list[tuple[Template, int]]:
    """Workloads with room for exactly so many replicas, whatever the order and wherever others land."""
    dedicated = {"node_selector": {DEDICATED: "true"}, "tolerations": [b.toleration(DEDICATED)]}
    one_per_zone = {"anti_affinity": [b.pod_term({"app": "one-per-zone"}, b.ZONE)]}
    return [
        (Template("too-large", {"cpu": CORES + 1}), 0),
        (Template("no-such-pool", {"node_selector": {"example.com/pool": "absent"}}), 0),
        (Template("no-such-peer", {"pod_affinity": [b.pod_term({"app": "absent"})]}), 0),
        (Template("one-per-zone", one_per_zone, "StatefulSet"), len(ZONES)),
        (Template("half-a-node", {"cpu": CORES // 2, **dedicated}, "Job"), 2 * DEDICATED_NODES),
    ]


def _by_zone(nodes: Sequence[dict], bound: Sequence[dict]) -> dict[str, list[int]]:
    """Each workload's pods in each zone."""
    zone_of = {node["metadata"]["name"]: node["metadata"]["labels"][b.ZONE] for node in nodes}
    counts = defaultdict(lambda: dict.fromkeys(zone_of.values(), 0))
    for pod in bound:
        counts[pod["metadata"]["labels"]["app"]][zone_of[pod["spec"]["nodeName"]]] += 1
    return {app: list(zones.values()) for app, zones in counts.items()}


def _node(index: int, **options: object) -> dict:
    options.setdefault("zone", ZONES[index % len(ZONES)])
    return b.node(node_name(index), cpu=CORES, memory=f"{4 * CORES}Gi", **options)
