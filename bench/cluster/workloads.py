"""What each workload asks the scheduler to place."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bench.cluster.owners import Replica, Template
from bench.cluster.site import POOL, RACK, ZONES, node_name
from devkit import builders as b

MIX_OWNERS = 200
ANCHORED_RACKS = 25


@dataclass(frozen=True)
class Demand:
    nodes: int
    pods: int
    refused: int


@dataclass(frozen=True)
class Workload:
    backlog: Sequence[Replica]
    """Timed. Every one of them fits somewhere."""
    anchors: Sequence[Replica] = ()
    """Already on a node, for the affinity terms of the others."""
    refused: Sequence[Replica] = ()
    """They fit nowhere, and are tried once before the backlog arrives."""
    churn: bool = False


def plain(demand: Demand) -> Workload:
    return Workload(Template("plain").replicas(demand.pods))


def selector(demand: Demand) -> Workload:
    return Workload(Template("selector", {"node_selector": POOL}).replicas(demand.pods))


def anti_affinity(demand: Demand) -> Workload:
    # One Deployment where the cluster is large enough, but none wants more than a fifth of the nodes.
    size = max(1, demand.nodes // 5)
    backlog = []
    for index in range(demand.pods):
        name = f"apart-{index // size}"
        backlog.append(Replica(Template(name, {"anti_affinity": [b.pod_term({"app": name})]}), index))
    return Workload(backlog)


def spread(demand: Demand) -> Workload:
    return Workload(Template("spread", {"spread": [b.spread({"app": "spread"})]}).replicas(demand.pods))


def mix(demand: Demand) -> Workload:
    return Workload(mixed_replicas(random.Random(1), MIX_OWNERS, demand.pods), churn=True)


def distinct(demand: Demand) -> Workload:
    template = Template("distinct")
    sizes = ({"cpu": f"{101 + index % 200}m", "memory": f"{129 + index}Mi"} for index in range(demand.pods))
    return Workload([Replica(template, index, size) for index, size in enumerate(sizes)])


def steered(demand: Demand) -> Workload:
    """Each pod must join a cache in one rack of five nodes, which a window of 100 mostly misses."""
    anchors, clients = [], []
    for group in range(ANCHORED_RACKS):
        node = node_name(group * demand.nodes // ANCHORED_RACKS)
        anchors.append(Replica(Template(f"cache-{group}"), 0, {"node": node}))
        near_cache = b.pod_term({"app": f"cache-{group}"}, RACK)
        clients.append(Template(f"client-{group}", {"pod_affinity": [near_cache]}))
    return Workload([Replica(clients[index % len(clients)], index) for index in range(demand.pods)], anchors)


def behind_refused(demand: Demand) -> Workload:
    """Half of the refused pods avoid a pod that is in every zone; half need one that does not exist."""
    anchors = [Replica(Template("noisy"), index, {"node": node_name(index)}) for index in range(len(ZONES))]
    rules = (
        {"anti_affinity": [b.pod_term({"app": "noisy"}, b.ZONE)]},
        {"pod_affinity": [b.pod_term({"app": "absent"}, b.ZONE)]},
    )
    stuck = [Template(f"stuck-{group}", rules[group % 2]) for group in range(10)]
    refused = [Replica(stuck[index % len(stuck)], index) for index in range(demand.refused)]
    return Workload(plain(demand).backlog, anchors, refused, churn=True)


def mixed_replicas(rng: random.Random, owners: int, pods: int) -> list[Replica]:
    """Interleaved pods of a few large workloads and many small ones."""
    templates = [_mixed_template(rng, f"mix-{index}") for index in range(owners)]
    weights = [rank**-0.5 for rank in range(1, owners + 1)]
    chosen = templates[:pods] + rng.choices(templates, weights, k=max(0, pods - owners))
    rng.shuffle(chosen)
    return [Replica(template, index) for index, template in enumerate(chosen)]


def _mixed_template(rng: random.Random, name: str) -> Template:
    kind = rng.choices(["Deployment", "StatefulSet", "Job"], [70, 15, 15])[0]
    millicores = rng.choices([100, 250, 500, 1000, 2000], [30, 30, 20, 15, 5])[0]
    size = {"cpu": f"{millicores}m", "memory": f"{millicores * rng.choice([1, 2, 4])}Mi"}
    own = {"app": name}
    rules: list[tuple[int, dict[str, Any]]] = [
        (45, {}),
        (20, {"spread": [b.spread(own)]}),
        (15, {"anti_affinity": [b.pod_term(own)]}),
        (10, {"preferred_anti_affinity": [(100, b.pod_term(own))]}),
        (5, {"spread": [b.spread(own, hard=False)]}),
        (5, {"node_selector": POOL}),
    ]
    rule = rng.choices([rule for _, rule in rules], [share for share, _ in rules])[0]
    return Template(name, size | rule, kind)


WORKLOADS: dict[str, Callable[[Demand], Workload]] = {
    "plain": plain,
    "selector": selector,
    "anti-affinity": anti_affinity,
    "spread": spread,
    "mix": mix,
    "distinct": distinct,
    "steered": steered,
    # Last, since the scheduler is still writing events for the refused pods some time afterwards.
    "behind-refused": behind_refused,
}
