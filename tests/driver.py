"""The engine in process, fed with plain objects, on a clock that the test moves."""

import asyncio
import json

import msgspec
import numpy as np

from extender.cache.identity import class_key
from extender.cli.config_file import ConfigFile
from extender.manifests.documents import Document
from extender.manifests.scheduler_file import parse_scheduler_file
from extender.manifests.scheduler_setup import scheduler_setup
from extender.model.api_server import ApiError
from extender.model.kinds import GROUP_KINDS, KINDS, OPTIONAL_KINDS, POD
from extender.model.server_info import ServerInfo
from extender.scheduling.engine import Engine
from extender.scheduling.settings import Settings
from extender.solver.view import View


def decode(obj):
    kind = KINDS.get(obj["kind"]) or GROUP_KINDS[f"{obj['kind']}.{obj['apiVersion'].partition('/')[0]}"]
    return kind.decode(json.dumps(obj).encode())


class FakeApi:
    """Records writes, and fails on demand in ways that a real API server cannot be made to."""

    def __init__(self, echo=None):
        self.echo = echo
        """Gets a pod whose conditions were written, as the watch would."""
        self.writes = []
        self.created_events = []
        self.pods = {}
        self.owners = {}
        self.owner_reads = 0
        self.budgets = []
        self.failures = {}
        """By method: an ApiError to raise, or an asyncio.Event to wait for."""

    async def _call(self, method, *record):
        if record:
            self.writes.append((method, *record))
        failure = self.failures.get(method)
        if isinstance(failure, ApiError):
            raise failure
        await (failure.wait() if failure else asyncio.sleep(0))

    async def bind(self, pod, node, unchanged=False):
        await self._call("bind", pod.name, node)
        if unchanged and (stored := self.pods.get(pod.name)):
            # A batch waits for the watch to show its binds.
            self.echo(stored | {"spec": stored["spec"] | {"nodeName": node}})

    async def create_event(self, event):
        await self._call("create_event")
        self.created_events.append(event)

    async def nominate(self, pod, node):
        await self._call("nominate", pod.name, node)

    async def wake(self, pod, token):
        await self._call("wake", pod.name)

    async def set_conditions(self, pod, conditions):
        await self._call("set_conditions", pod.name, *(each.reason for each in conditions))
        stored = self.pods[pod.name]
        written = [*stored["status"].get("conditions", []), *msgspec.to_builtins(conditions)]
        self.echo(
            stored
            | {
                "status": stored["status"]
                | {"conditions": list({each["type"]: each for each in written}.values())}
            }
        )

    async def list_succeeded(self, namespace):
        await self._call("list_succeeded")
        return [decode(each) for each in self.pods.values() if each["status"].get("phase") == "Succeeded"]

    async def list_pods_on(self, nodes):
        await self._call("list_pods_on")
        return [decode(each) for each in self.pods.values() if each["spec"].get("nodeName") in nodes]

    async def evict(self, pod):
        await self._call("evict", pod.name)

    async def remove_gate(self, pod):
        await self._call("remove_gate", pod.name)

    async def deallocate_claim(self, namespace, name):
        await self._call("deallocate_claim", name)

    async def read_pod(self, namespace, name):
        await self._call("read_pod")
        return self.pods.get(name) and decode(self.pods[name])

    async def read_owner(self, namespace, owner):
        self.owner_reads += 1
        await self._call("read_owner")
        return self.owners.get(owner.name)

    async def list_budgets(self):
        await self._call("list_budgets")
        return self.budgets


class World:
    def __init__(self, *objects, **settings):
        self.now = 0.0
        self.api = FakeApi(self.put)
        self.engine = Engine(self.api, Settings(**settings), lambda: self.now)
        self.put(*objects)
        self.engine.set_synced(True)

    def put(self, *objects):
        for obj in objects:
            if obj["kind"] == "Pod":
                self.api.pods[obj["metadata"]["name"]] = obj
            self.engine.put(decode(obj))

    def remove(self, obj):
        self.api.pods.pop(obj["metadata"]["name"], None)
        self.engine.remove(decode(obj))

    def reasons(self, pod, fresh=False):
        """For each node, the reasons of the first predicate that refuses the pod; empty if it fits."""
        nodes, pod = self.engine.cluster.nodes, POD.decode(json.dumps(pod).encode())
        verdicts = View(self.engine.cache, pod.spec.priority).answer(
            class_key(pod, self.engine.cluster), pod, fresh=fresh
        )
        answer = dict.fromkeys(nodes.names_of(np.flatnonzero(verdicts.fits())), ())
        for failure in verdicts.failures(np.flatnonzero(nodes.alive)):
            answer |= dict.fromkeys(nodes.names_of(failure.rows), failure.reasons)
        return answer

    def scores(self, pod, names, fresh=False):
        """For each scorer that has something to say, its unweighted score of each node."""
        pod, rows = decode(pod), self.engine.cluster.nodes.rows(names)
        parts = View(self.engine.cache, pod.spec.priority).scores.parts(pod, rows, bypass=fresh)
        return {
            scorer: dict(zip(names, np.broadcast_to(scores, len(names)).tolist(), strict=True))
            for scorer, _, scores in parts
        }

    def class_id(self, pod):
        return self.engine.cache.key_of(decode(pod)).id

    @property
    def node_names(self):
        return list(self.engine.cluster.nodes.uids)

    @property
    def stats(self):
        return self.engine.stats()

    async def filter(self, pod, offered=None):
        return await self.engine.filter(decode(pod), self.node_names if offered is None else offered)

    async def place(self, pod, offered=None):
        return await self.engine.place(decode(pod), self.node_names if offered is None else offered)

    async def bind(self, pod, node):
        metadata = pod["metadata"]
        await self.engine.bind(metadata["namespace"], metadata["name"], metadata["uid"], node)

    async def advance(self, seconds=0.0):
        """Move the clock, run the timers, and return the writes made since the last call."""
        await self._let_tasks_run()
        self.now += seconds
        self.engine.run_timers()
        await self._let_tasks_run()
        writes, self.api.writes = self.api.writes, []
        return writes

    async def _let_tasks_run(self):
        for _ in range(20):
            await asyncio.sleep(0)


def read_config(path):
    return ConfigFile.read(path).parse()


def batching(*objects, profile=None, extender=None, **settings):
    """A World that has read the scheduler's file, and so binds backlogs."""
    ours = {
        "urlPrefix": "http://127.0.0.1:8888",
        "filterVerb": "place",
        "bindVerb": "bind",
        **(extender or {}),
    }
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"qps": -1},
        "profiles": [{"schedulerName": "default-scheduler", **(profile or {})}],
        "extenders": [ours],
    }
    world = World(
        *objects, scheduler=scheduler_setup(parse_scheduler_file(Document(config, "test"))), **settings
    )
    world.engine.put(ServerInfo(listed=tuple(OPTIONAL_KINDS)))
    return world
