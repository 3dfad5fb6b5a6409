"""A control plane with the nodes and running pods that a measurement starts from."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from unittest.mock import patch
from urllib.parse import urlencode

from bench.cluster.owners import Owners, Replica, Template
from bench.cluster.violations import Checker
from devkit import ControlPlane
from devkit import builders as b
from devkit.api import DELETE_AT_ONCE

ZONES = ("zone-a", "zone-b", "zone-c")
RACK = "example.com/rack"
NODES_PER_RACK = 5
POOL = {"example.com/pool": "fast"}
POOL_EVERY = 20
# Measured pods share the first namespace with a tenth of the running ones.
NAMESPACES = ("default", *(f"team-{index}" for index in range(1, 10)))
RUNNING_REPLICAS = 50
ROLE = "example.com/role"
# For etcd and the API server only. They share the cores with what is measured, so they get memory in
# exchange for fewer collections; and a long run would fill etcd's default quota.
SERVER_ENVIRONMENT = {"GOGC": "300", "GOMEMLIMIT": "6GiB", "ETCD_QUOTA_BACKEND_BYTES": str(8 << 30)}


def node_name(index: int) -> str:
    return f"node-{index:05}"


def standard_node(index: int) -> dict:
    zone = ZONES[index % len(ZONES)]
    labels = {RACK: f"{zone}-{index // (NODES_PER_RACK * len(ZONES))}"}
    if index % POOL_EVERY == 0:
        labels |= POOL
    return b.node(node_name(index), cpu="32", memory="128Gi", zone=zone, labels=labels)


class Site:
    def __init__(self, plane: ControlPlane, nodes: Sequence[dict]) -> None:
        self.plane = plane
        self.api = plane.api
        self.nodes = nodes
        self.owners = Owners(self.api)
        self.checker = Checker(nodes)
        self.running = 0
        self.api.create_many(map(b.namespace, NAMESPACES[1:]))
        self.api.create_many(nodes)

    def grow(self, running: int) -> None:
        """Add running pods, evenly over the nodes, until there are this many."""
        replicas = []
        for index in range(self.running, running):
            group = index // RUNNING_REPLICAS
            template = Template(f"service-{group}", namespace=NAMESPACES[group % len(NAMESPACES)])
            placed = {"node": node_name(index % len(self.nodes))}
            replicas.append(Replica(template, index % RUNNING_REPLICAS, placed))
        self.owners.ensure(replica.template for replica in replicas)

        def create(replica: Replica) -> None:
            pod = self.owners.pod(replica, {})
            self.api.create(pod)
            self.checker.add_running(pod)

        self.api.parallel(create, replicas)
        self.running = max(self.running, running)

    def create(self, replicas: Sequence[Replica], role: str, annotations: dict | None = None) -> None:
        self.owners.ensure(replica.template for replica in replicas)
        self.api.create_many(self.owners.pod(replica, {ROLE: role}, annotations) for replica in replicas)

    def pods(self, *roles: str) -> list[dict]:
        return self.api.list("Pod", NAMESPACES[0], labels=_any_of(roles))

    def delete(self, *roles: str) -> None:
        query = urlencode({"labelSelector": _any_of(roles)})
        path = self.api.path("Pod", namespace=NAMESPACES[0])
        self.api.request("DELETE", f"{path}?{query}", DELETE_AT_ONCE)


@contextmanager
def open_site(nodes: Sequence[dict]) -> Iterator[Site]:
    with ExitStack() as stack:
        with patch.dict(os.environ, SERVER_ENVIRONMENT):
            plane = stack.enter_context(ControlPlane())
        yield Site(plane, nodes)


def _any_of(roles: Sequence[str]) -> str:
    return f"{ROLE} in ({','.join(roles)})"
