"""Pods, nodes, namespaces and volumes that come and go through the real engine. No name is used twice."""

import asyncio
import itertools
import random
from collections import Counter, deque
from contextlib import suppress

import msgspec

from devkit import builders as b
from extender.model.config import Config
from extender.model.errors import Unavailable
from tests.driver import batching

NODES = 150
WINDOW = 100
# Of 20 pods, 2 are each a class of their own, and 13 are placed by another scheduler.
REPLICAS, ONE_OFFS, FOREIGN = 5, 2, 13
LIVE_WORKLOADS = 6
# Of the workloads. The pods of the others arrive one by one.
BACKLOG_SHARE = 0.1
GANG = "pod-group.scheduling.sigs.k8s.io"
RULE = {"name": "team", "pod": {"labels": ["team"]}, "cel": '!("closed" in node.labels)'}
CONFIG = msgspec.convert({"apiVersion": "eqclass.extender/v1", "kind": "Config", "rules": [RULE]}, Config)


def shapes(name: str, node: str) -> list[dict]:
    """Keywords for `pod`, for a workload whose pods are labelled app=<name>."""
    own = {"app": name}
    return [
        {},
        {"anti_affinity": [b.pod_term(own)]},
        {"anti_affinity": [b.pod_term(own, namespaceSelector=b.selector({"tenant": name}))]},
        {"pod_affinity": [b.pod_term(own, b.ZONE)]},
        {"spread": [b.spread(own)]},
        {"spread": [b.spread(own, f"{name}.example.com/rack", hard=False)]},
        {"preferred_anti_affinity": [(10, b.pod_term(own))], "priority": int(name[1:]) % 1_000_000},
        {"preferred_nodes": [(10, b.node_term(b.expression(name, "Exists")))]},
        {"ports": [b.host_port(1024 + int(name[1:]) % 60_000)]},
        {"containers": [b.container(cpu="10m", image=f"example.com/{name}:1")]},
        {"claims": [name]},
        {"annotations": {"eqclass.extender/heterogeneous": "true"}},
        {"node_selector": {"pool": name}},
        # Steered if the node is outside the window, and woken when the port comes free.
        {"node_selector": {b.HOSTNAME: node}, "ports": [b.host_port(80)]},
        {"requests": {f"example.com/{name}": 1}},
    ]


class Churn:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._numbers = itertools.count()
        self._nodes = deque(self._new_node() for _ in range(NODES))
        self._workloads: deque[list[dict]] = deque()
        self.world = batching(*self._nodes, config=CONFIG)
        self.pods = self.one_offs = 0
        self.fates: Counter[str] = Counter()

    async def step(self) -> None:
        """One workload arrives and the oldest leaves."""
        name = f"w{next(self._numbers)}"
        objects = [
            b.namespace(name, {"tenant": name}),
            b.persistent_volume(name, zone=self._random.choice("abc"), claim=name, namespace=name),
            b.persistent_volume_claim(name, volume=name, namespace=name),
        ]
        self.world.put(*objects)
        offered = self._random.sample(self.world.node_names, WINDOW)
        pods = self._new_pods(name)
        ours = pods[FOREIGN:]
        for backlog in [ours] if self._random.random() < BACKLOG_SHARE else [[each] for each in ours]:
            await self._schedule(backlog, offered)
        for pod in pods[:FOREIGN]:
            self._bound(pod, self._random.choice(offered))
        self._workloads.append(objects + pods)
        await self.world.advance(1)
        self.world.api.created_events.clear()
        if len(self._workloads) > LIVE_WORKLOADS:
            self._delete(self._workloads.popleft())
        if self._random.random() < 0.1:
            self.world.remove(self._nodes.popleft())
            self._nodes.append(self._new_node())
            self.world.put(self._nodes[-1])

    def finish(self) -> None:
        while self._workloads:
            self._delete(self._workloads.popleft())

    def _new_pods(self, name: str) -> list[dict]:
        node = self._nodes[-1]["metadata"]["name"]
        kind = self._random.choice(["ReplicaSet", "Job", f"Kind{name}"])
        common = {"namespace": name, "owner": b.resource("example.com/v1", kind, name, name), "cpu": "10m"}
        replica = common | self._random.choice(shapes(name, node))
        labels = {"app": name, "team": name}
        if self._random.random() < 0.05:
            # Every other gang never has enough members.
            size = self._random.choice([REPLICAS, 100])
            labels |= {f"{GANG}/name": name, f"{GANG}/min-available": str(size)}
        pods = [
            b.pod(f"{name}-{index}", labels=labels | {"pod": f"{name}-{index}"}, **replica)
            for index in range(FOREIGN + REPLICAS)
        ]
        for _ in range(ONE_OFFS):
            own = f"o{next(self._numbers)}"
            # The toleration alone makes it a class of its own. None opts out, which would leave no class.
            options = common | self._random.choice(shapes(own, node)) | {"annotations": None}
            options |= {"memory": 2**20 + self.one_offs, "tolerations": [b.toleration(own)]}
            pods.append(b.pod(own, labels={"app": own, own: "yes"}, **options))
            self.one_offs += 1
        self.pods += len(pods)
        return pods

    async def _schedule(self, backlog: list[dict], offered: list[str]) -> None:
        """As the scheduler does: one call after another, and the binds beside each other."""
        world, binds = self.world, []
        world.put(*backlog)
        for pod in backlog:
            if world.api.pods[pod["metadata"]["name"]]["spec"].get("nodeName"):
                self.fates["bound by a batch"] += 1
                continue
            luck = self._random.random()
            chosen = (await (world.filter if luck < 0.05 else world.place)(pod, offered)).nodes
            if not chosen:
                self.fates["refused"] += 1
            elif luck > 0.95:
                self.fates["never bound"] += 1
            elif luck < 0.2:
                binds.append(self._bind(pod, chosen[0]))
            else:
                self._bound(pod, chosen[0])
        await asyncio.gather(*binds)

    async def _bind(self, pod: dict, node: str) -> None:
        with suppress(Unavailable):
            await self.world.bind(pod, node)
            self.fates["bound by the verb"] += 1
        self._bound(pod, node)

    def _bound(self, pod: dict, node: str) -> None:
        self.fates["bound"] += 1
        self.world.put(pod | {"spec": pod["spec"] | {"nodeName": node}})

    def _delete(self, objects: list[dict]) -> None:
        for obj in reversed(objects):
            if obj["kind"] == "Pod" and self._random.random() < 0.2:
                last = self.world.api.pods[obj["metadata"]["name"]]
                self.world.put(last | {"status": {"phase": "Succeeded"}})
            self.world.remove(obj)

    def _new_node(self) -> dict:
        name = f"n{next(self._numbers)}"
        taints = [b.taint(name, effect=self._random.choice(["NoSchedule", "PreferNoSchedule"]))]
        node = b.node(
            name,
            zone=self._random.choice("abc"),
            labels={name: "yes", "build": name},
            taints=taints if self._random.random() < 0.1 else None,
            resources={f"example.com/{name}": 1},
        )
        node["status"]["images"] = [{"names": [f"example.com/{name}:1"], "sizeBytes": 2**28}]
        return node
