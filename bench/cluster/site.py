"""A control plane with the nodes and running pods that a measurement starts from."""

import os
import re
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import msgspec

from bench.cluster.etcd import Etcd
from bench.cluster.owners import Owners, Replica, Template
from bench.cluster.violations import Checker
from devkit import ApiError, ControlPlane, wait_for
from devkit import builders as b

ZONES = ("zone-a", "zone-b", "zone-c")
POOL = {"example.com/pool": "fast"}
POOL_EVERY = 20
ATTACH_LIMIT = 25
# Measured pods share the first namespace with a tenth of the running ones.
NAMESPACES = ("default", *(f"team-{index}" for index in range(1, 10)))
RUNNING_REPLICAS = 50
ROLE = "example.com/role"
PROTOBUF = "application/vnd.kubernetes.protobuf"
# For etcd and the API server only. They share the cores with what is measured, so they get memory in
# exchange for fewer collections; and a long run would fill etcd's default quota.
SERVER_ENVIRONMENT = {"GOGC": "300", "GOMEMLIMIT": "10GiB", "ETCD_QUOTA_BACKEND_BYTES": str(8 << 30)}

_RUNNING = "running"
_EVENTS = f"/registry/events/{NAMESPACES[0]}/"
# Each is as long as what replaces it, so that the encoded pod stays valid.
_ANY_SUFFIX, _ANY_NODE = "zzzzzz", "node-zzzzz"
_TOKEN = re.compile(rb"kube-api-access-.{5}")
_UID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def node_name(index: int) -> str:
    return f"node-{index:05}"


def standard_nodes(count: int) -> list[dict]:
    return [
        b.node(
            node_name(index),
            cpu="32",
            memory="128Gi",
            zone=ZONES[index % len(ZONES)],
            labels=None if index % POOL_EVERY else POOL,
        )
        for index in range(count)
    ]


class Site:
    """The API server admits and encodes one pod of each template. Its copies are written straight to etcd."""

    def __init__(self, plane: ControlPlane, etcd: Etcd, nodes: Sequence[dict]) -> None:
        self.plane, self.api, self.nodes = plane, plane.api, nodes
        self.owners = Owners(self.api)
        self.checker = Checker(nodes)
        self._etcd = etcd
        self._encoded: dict[tuple[Template, str], bytes] = {}
        self._by_role = defaultdict[str, list[Replica]](list)
        self._claims: set[str] = set()
        self.api.create_many(map(b.namespace, NAMESPACES[1:]))
        self.api.create_many(nodes)

    def grow(self, running: int) -> None:
        """Adds running pods, evenly over the nodes, until there are this many."""
        templates = [
            Template(f"service-{group}", namespace=NAMESPACES[group % len(NAMESPACES)])
            for group in range(running // RUNNING_REPLICAS + 1)
        ]
        replicas = [
            Replica(templates[index // RUNNING_REPLICAS], index, node_name(index % len(self.nodes)))
            for index in range(len(self._by_role[_RUNNING]), running)
        ]
        self.create(replicas, _RUNNING)
        pods = {each: self.owners.pod(each, "", None, {}) for each in {each.template for each in replicas}}
        for replica in replicas:
            pod = pods[replica.template]
            pod["metadata"]["name"], pod["spec"]["nodeName"] = replica.name, replica.node
            self.checker.add_running(pod)

    def prepare(self, replicas: Sequence[Replica], role: str) -> None:
        """Creates their controllers and claims, so that `write` takes no time."""
        new = {each.template: each for each in replicas if (each.template, role) not in self._encoded}
        self.owners.ensure(new)
        encoded = self.api.parallel(lambda replica: self._encode(replica, role), new.values())
        self._encoded.update(zip(((template, role) for template in new), encoded, strict=True))
        self._create_claims(
            [each for each in replicas if each.template.claims and each.name not in self._claims]
        )

    def write(self, replicas: Sequence[Replica], role: str) -> None:
        self._by_role[role] += replicas
        self._etcd.put((_key(each), _copy(self._encoded[each.template, role], each)) for each in replicas)

    def create(self, replicas: Sequence[Replica], role: str) -> None:
        """Returns once the API server's cache has them."""
        if replicas:
            self.prepare(replicas, role)
            self.write(replicas[:-1], role)
            self.write(replicas[-1:], role)
            wait_for(lambda: self._is_cached(replicas[-1]), 300, "the API server to see the pods")

    def pods(self, *roles: str) -> list[dict]:
        return self.api.list("Pod", NAMESPACES[0], labels=f"{ROLE} in ({','.join(roles)})")

    def delete(self, *roles: str) -> None:
        if replicas := [each for role in roles for each in self._by_role.pop(role, ())]:
            self._etcd.delete(map(_key, replicas[:-1]))
            self._etcd.delete([_key(replicas[-1])])
            wait_for(lambda: not self._is_cached(replicas[-1]), 300, "the API server to see the deletions")

    def delete_events(self) -> None:
        self._etcd.delete_unwatched(_EVENTS)

    def events(self) -> int:
        return self._etcd.count(_EVENTS)

    def scheduled_events(self) -> int:
        """Dearer than `events`."""
        return self._etcd.read(_EVENTS).count(b"Successfully assigned")

    def _encode(self, replica: Replica, role: str) -> bytes:
        template, server = replica.template, self.plane.api_server
        pod = self.owners.pod(template, _ANY_SUFFIX, replica.node and _ANY_NODE, {ROLE: role})
        response = server.http.request(
            "POST",
            f"{server.url}{self.api.path('Pod', namespace=template.namespace)}?dryRun=All",
            body=msgspec.json.encode(pod),
            headers={**server.http.headers, "Content-Type": "application/json", "Accept": PROTOBUF},
        )
        if response.status != 201:
            raise ApiError(response.status, f"a pod of {template.name}: {response.data!r}")
        return response.data

    def _is_cached(self, replica: Replica) -> bool:
        server, path = self.plane.api_server, self.api.path("Pod", replica.name, replica.template.namespace)
        return server.http.request("GET", f"{server.url}{path}?resourceVersion=0").status == 200

    def _create_claims(self, replicas: Sequence[Replica]) -> None:
        if replicas and not self._claims:
            self.api.create_many(_csi_node(node["metadata"]["name"]) for node in self.nodes)
        objects = []
        for replica in replicas:
            name, zone = replica.name, ZONES[replica.index % len(ZONES)]
            objects += [
                b.persistent_volume(name, zone=zone, claim=name),
                b.persistent_volume_claim(name, volume=name),
            ]
            self._claims.add(name)
            self.checker.claim_zones[name] = zone
        self.api.create_many(objects)


@contextmanager
def open_site(nodes: Sequence[dict]) -> Iterator[Site]:
    with ExitStack() as stack:
        with patch.dict(os.environ, SERVER_ENVIRONMENT):
            plane = stack.enter_context(ControlPlane())
        yield Site(plane, Etcd(plane.etcd), nodes)


def _key(replica: Replica) -> str:
    return f"/registry/pods/{replica.template.namespace}/{replica.name}"


def _copy(encoded: bytes, replica: Replica) -> bytes:
    uid = str(uuid.uuid4()).encode()
    # The pod's own UID comes before its owner's.
    encoded = _TOKEN.sub(b"kube-api-access-" + uid[:5], _UID.sub(uid, encoded, count=1))
    if replica.node:
        encoded = encoded.replace(_ANY_NODE.encode(), replica.node.encode())
    return encoded.replace(_ANY_SUFFIX.encode(), replica.suffix.encode())


def _csi_node(name: str) -> dict:
    driver = {"name": b.CSI_DRIVER, "nodeID": name, "allocatable": {"count": ATTACH_LIMIT}}
    return b.resource("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [driver]})
