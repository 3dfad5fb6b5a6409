"""One mixed workload, placed by the stock scheduler and by place mode."""

import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

from bench.cluster.owners import Template
from bench.cluster.results import rounded
from bench.cluster.run import progress
from bench.cluster.setups import SETUPS
from bench.cluster.site import ZONES, Site
from bench.cluster.violations import requests, thousandths
from bench.cluster.workloads import mixed_replicas
from bench.quality.nodes import CORES, DEDICATED, DEDICATED_NODES
from bench.quality.placing import place_all
from devkit import builders as b

PODS_PER_NODE = 3
PODS_PER_OWNER = 10
TOLERANCE = 1.1
SPREADS = ("zone_skew", "cpu_deviation", "memory_deviation")
_EXCESS = 4


def compare(site: Site, seed: int) -> dict[str, dict]:
    rng = random.Random(seed)
    pods = PODS_PER_NODE * len(site.nodes)
    backlog = mixed_replicas(rng, pods // PODS_PER_OWNER, pods)
    limited = _limited()
    for template, room in limited:
        backlog += template.replicas(room + _EXCESS)
    rng.shuffle(backlog)
    unplaceable = _EXCESS * len(limited)
    results = {}
    for name in ("stock", "place"):
        progress(f"mixed workload: {name}")
        outcome = place_all(site, SETUPS[name], backlog, unplaceable)
        figures = {
            "pods": len(backlog),
            "unplaceable": unplaceable,
            "zone_skew": zone_skew(site.nodes, outcome.bound),
            "cpu_deviation": utilisation_deviation(site.nodes, outcome.bound, "cpu"),
            "memory_deviation": utilisation_deviation(site.nodes, outcome.bound, "memory"),
        }
        results[name] = rounded(figures | outcome.figures)
    return results


def failures(stock: dict, place: dict) -> list[str]:
    found = []
    if place["pending"] != stock["pending"]:
        found.append(f"place left {place['pending']} pods pending, and stock {stock['pending']}")
    for figure in SPREADS:
        if place[figure] > TOLERANCE * stock[figure]:
            found.append(f"{figure} is {place[figure]} for place, and {stock[figure]} for stock")
    return found


def zone_skew(nodes: Sequence[dict], bound: Sequence[dict]) -> float:
    """A workload's pods in its fullest zone less those in its emptiest, as the mean over workloads."""
    zone_of = {node["metadata"]["name"]: node["metadata"]["labels"][b.ZONE] for node in nodes}
    counts = defaultdict(lambda: dict.fromkeys(zone_of.values(), 0))
    for pod in bound:
        counts[pod["metadata"]["labels"]["app"]][zone_of[pod["spec"]["nodeName"]]] += 1
    return statistics.fmean(max(zones.values()) - min(zones.values()) for zones in counts.values())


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
