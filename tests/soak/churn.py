"""Pods, nodes, namespaces and volumes that come and go through the real engine. No name is used twice."""

import itertools
import random
from collections import Counter, deque
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from devkit import builders as b
from extender.model.config import Config
from extender.model.errors import Unavailable
from extender.model.kinds import KINDS, KubeObject
from extender.model.pod import Pod
from tests.driver import World

NODES = 150
WINDOW = 100
# Of 20 pods, 2 are each a class of their own, and 13 are placed by another scheduler.
REPLICAS, ONE_OFFS, FOREIGN = 5, 2, 13
LIVE_WORKLOADS = 6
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


def _decode(obj: dict) -> KubeObject:
    return KINDS[obj["kind"]].decode(msgspec.json.encode(obj))


class Churn:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._numbers = itertools.count()
        self._nodes = deque(self._new_node() for _ in range(NODES))
        self._workloads: deque[list[KubeObject]] = deque()
        self.world = World(*self._nodes, config=CONFIG)
        self._engine = self.world.engine
        self.pods = self.one_offs = 0
        self.fates: Counter[str] = Counter()

    async def step(self) -> None:
        """One workload arrives and the oldest leaves."""
        name = f"w{next(self._numbers)}"
        surroundings = [
            b.namespace(name, {"tenant": name}),
            b.persistent_volume(name, zone=self._random.choice("abc"), claim=name, namespace=name),
            b.persistent_volume_claim(name, volume=name, namespace=name),
        ]
        objects = [_decode(each) for each in surroundings]
        for obj in objects:
            self._engine.put(obj)
        offered = self._random.sample(self.world.node_names, WINDOW)
        pods = [_decode(each) for each in self._new_pods(name)]
        for pod in pods[FOREIGN:]:
            objects.append(await self._live(pod, offered))
        for pod in pods[:FOREIGN]:
            objects.append(self._bound(pod, self._random.choice(offered)))
        self._workloads.append(objects)
        await self.world.advance(1)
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

    async def _live(self, pod: Pod, offered: list[str]) -> Pod:
        """Returns the pod as it is left."""
        engine, luck = self._engine, self._random.random()
        engine.put(pod)
        chosen = (await (engine.filter if luck < 0.05 else engine.place)(pod, offered)).nodes
        if not chosen:
            self.fates["refused"] += 1
            return pod
        if luck > 0.95:
            self.fates["never bound"] += 1
            return pod
        if luck < 0.2:
            with suppress(Unavailable):
                await engine.bind(pod.metadata.namespace, pod.metadata.name, pod.uid, chosen[0])
                self.fates["bound by the verb"] += 1
        return self._bound(pod, chosen[0])

    def _bound(self, pod: Pod, node: str) -> Pod:
        self.fates["bound"] += 1
        bound = replace(pod, spec=replace(pod.spec, node_name=node))
        self._engine.put(bound)
        return bound

    def _delete(self, objects: list[KubeObject]) -> None:
        for obj in reversed(objects):
            if isinstance(obj, Pod) and self._random.random() < 0.2:
                self._engine.put(replace(obj, status=replace(obj.status, phase="Succeeded")))
            self._engine.remove(obj)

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
