"""Plays the scheduler against a real server on loopback, and reports what the batches and the cache did."""

import asyncio
import itertools
import time
from typing import Any

import aiohttp
import msgspec

from extender.cli.demo_cluster import Json, Workload, generate_nodes, generate_workloads
from extender.cli.output import hit_rate, print_table
from extender.kube.memory import MemoryCluster
from extender.manifests.snapshot import Snapshot
from extender.model.address import Address
from extender.model.errors import Failure
from extender.model.kinds import OPTIONAL_KINDS
from extender.model.profile import Profile, SchedulerSetup
from extender.model.server_info import ServerInfo
from extender.scheduling.engine import Engine
from extender.scheduling.settings import Settings
from extender.server.listeners import Addresses, listening

_JSON = {"Content-Type": "application/json"}


async def run_demo(node_count: int, pod_count: int) -> None:
    nodes, workloads = generate_nodes(node_count), generate_workloads(pod_count)
    snapshot = Snapshot()
    for obj in itertools.chain(nodes, *([each.owner, *each.pods] for each in workloads)):
        snapshot.add(msgspec.Raw(msgspec.json.encode(obj)), "the demo")
    cluster = MemoryCluster(snapshot)
    profile = Profile()
    scheduler = SchedulerSetup({profile.name: profile}, qps=-1, binds=True)
    engine = Engine(cluster, Settings(scheduler=scheduler))
    cluster.feed(engine)
    # Otherwise a kind with no object counts as unread, and pods that it may concern are not batched.
    engine.put(ServerInfo(listed=tuple(OPTIONAL_KINDS)))
    any_port = Address("127.0.0.1", 0)
    timers = asyncio.create_task(engine.run())
    try:
        async with (
            listening(engine, Addresses(any_port, any_port, any_port)) as addresses,
            aiohttp.ClientSession() as session,
        ):
            print(f"Placing {pod_count:,} pods on {node_count:,} generated nodes, over HTTP on loopback.\n")
            names = [node["metadata"]["name"] for node in nodes]
            await _Player(session, addresses, cluster, names).play(workloads)
    finally:
        timers.cancel()


class _Player:
    def __init__(
        self, session: aiohttp.ClientSession, addresses: Addresses, cluster: MemoryCluster, nodes: list[str]
    ) -> None:
        self._session = session
        self._verbs = f"http://{addresses.listen}"
        self._admin = f"http://{addresses.admin}/v1"
        self._cluster = cluster
        self._nodes = nodes

    async def play(self, workloads: list[Workload]) -> None:
        started, calls = time.perf_counter(), 0
        for pod in itertools.chain.from_iterable(each.pods for each in workloads):
            # A scheduler drops a pod from its queue when it sees that a batch has bound it.
            if not await self._node_of(pod):
                calls += 1
                await self._schedule(pod)
        seconds = time.perf_counter() - started

        rows: list[tuple[str | int, ...]] = []
        placed = 0
        for workload in workloads:
            chosen = [node for pod in workload.pods if (node := await self._node_of(pod))]
            placed += len(chosen)
            found = await self._call(f"{self._admin}/classify", {"pod": workload.pods[0]})
            class_id = "none: evaluated afresh" if found["optedOut"] else found["classId"]
            rows.append((workload.description, len(workload.pods), len(chosen), len(set(chosen)), class_id))
        print_table(("WORKLOAD", "PODS", "PLACED", "NODES", "CLASS"), rows)

        stats = await self._call(f"{self._admin}/stats")
        counts = ", ".join(f"{name} {stats[name]:,}" for name in ("hits", "misses", "bypasses"))
        dropped = await self._call(f"{self._admin}/invalidate", {"all": True})
        print(f"\nCalls:       {calls:,}, during which batches bound {stats['batchBound']:,} pods")
        print(f"Classes:     {stats['classes']}")
        print(f"Hit rate:    {hit_rate(stats['hits'], stats['misses'])} ({counts})")
        print(f"Throughput:  {placed / seconds:,.0f} pods/s (place and bind; no scheduler, no API server)")
        print(f"Invalidated: {dropped['invalidated']} classes, by POST /v1/invalidate")

    async def _node_of(self, pod: Json) -> str:
        stored = await self._cluster.read_pod(pod["metadata"]["namespace"], pod["metadata"]["name"])
        return stored.spec.node_name if stored else ""

    async def _schedule(self, pod: Json) -> None:
        namespace, name, uid = (pod["metadata"][key] for key in ("namespace", "name", "uid"))
        answer = await self._call(
            f"{self._verbs}/place", {"Pod": pod, "Nodes": None, "NodeNames": self._nodes}
        )
        for node in answer["NodeNames"][:1]:
            binding = {"PodNamespace": namespace, "PodName": name, "PodUID": uid, "Node": node}
            await self._call(f"{self._verbs}/bind", binding)

    async def _call(self, url: str, body: Json | None = None) -> Any:
        method, data = ("GET", None) if body is None else ("POST", msgspec.json.encode(body))
        async with self._session.request(method, url, data=data, headers=_JSON) as response:
            content = await response.read()
        if response.status != 200 or (answer := msgspec.json.decode(content)).get("Error"):
            raise Failure(f"{url}: {content.decode()}")
        return answer
