"""The cluster of the quality runs."""

import random

from bench.cluster.site import POOL, POOL_EVERY, ZONES, node_name
from devkit import builders as b

CORES = 16
FAVOURITE = "example.com/favourite"
FAVOURITES = 8
DEDICATED = "example.com/dedicated"
DEDICATED_NODES = 6


def build_nodes(count: int) -> list[dict]:
    """Equal nodes. A few scattered ones are favourites, and the last few are tainted."""
    shared = count - DEDICATED_NODES
    favourites = set(random.Random(1).sample(range(shared), FAVOURITES))
    nodes = []
    for index in range(count):
        labels, taints = {}, None
        if index >= shared:
            labels, taints = {DEDICATED: "true"}, [b.taint(DEDICATED)]
        elif index % POOL_EVERY == 0:
            labels |= POOL
        if index in favourites:
            labels[FAVOURITE] = "true"
        size = {"cpu": CORES, "memory": f"{4 * CORES}Gi"}
        nodes.append(
            b.node(node_name(index), **size, zone=ZONES[index % len(ZONES)], labels=labels, taints=taints)
        )
    return nodes
