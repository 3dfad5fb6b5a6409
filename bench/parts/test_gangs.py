"""Planning a gang of 1,000: from its members being known to its room being held."""

import asyncio
import gc
import json
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from bench.parts import objects
from bench.parts.objects import USUAL
from devkit import builders as b
from extender.kube.memory import MemoryCluster
from extender.manifests.snapshot import Snapshot
from extender.model.kinds import NODE, POD
from extender.scheduling.engine import Engine
from extender.scheduling.settings import Settings

SIZE, SERVERS = 1000, 200
GPU, RACK = "nvidia.com/gpu", "example.com/rack"
IN_ONE_RACK = {"kueue.x-k8s.io/podset-required-topology": RACK}
TARGET_SECONDS = 0.5

Roles = dict[str, tuple[int, dict[str, Any]]]
Planner = Callable[[Engine, Roles], str]


@pytest.fixture
def plan(benchmark: BenchmarkFixture, runner: asyncio.Runner) -> Iterator[Planner]:
    """Measures the plan of a gang whose roles each have a count and options. Returns its reason."""
    serial, members, reasons = count(), [], []

    def disband() -> None:
        while members:
            engine, member = members.pop()
            engine.remove(member)

    async def assemble(engine: Engine, roles: Roles) -> None:
        disband()
        name = f"gang-{next(serial)}"
        for role, (size, options) in roles.items():
            template = objects.template(name, labels=b.gang_labels(name, SIZE) | {"role": role}, **options)
            for index in range(size):
                member = POD.decode(template.replace(b"POD", f"{name}-{role}-{index}".encode()))
                members.append((engine, member))
                engine.put(member)
        await engine.classify(member)

    async def advance(engine: Engine) -> None:
        (gang,) = engine.gangs.roster.unfinished
        engine.gangs.planning.advance(gang)
        assert engine.stats().reserved_pods == SIZE
        reasons.append(gang.standing.reason)
        # The writes belong to the API server's time, not to the plan's.
        engine.tasks.cancel()

    def measure(engine: Engine, roles: Roles) -> str:
        benchmark.extra_info["target"] = f"{TARGET_SECONDS} s"
        benchmark.pedantic(
            lambda: runner.run(advance(engine)), setup=lambda: runner.run(assemble(engine, roles)), rounds=7
        )
        return reasons[-1]

    yield measure
    disband()


@pytest.fixture(scope="module")
def gpu_engine() -> Iterator[Engine]:
    """5,000 nodes of 8 GPUs in racks of 125. Pods of three priorities fill all but two racks."""
    engine = Engine(MemoryCluster(Snapshot()), Settings(preempt=True), clock=lambda: 0.0)
    for index, data in enumerate(objects.nodes(USUAL)):
        node = json.loads(data)
        node["metadata"]["labels"][RACK] = f"rack-{index // 125}"
        node["status"]["allocatable"][GPU] = "8"
        engine.put(NODE.decode(json.dumps(node).encode()))
    busy = USUAL.nodes - 250
    for data in objects.running_pods(USUAL._replace(pods=USUAL.pods - 8 * busy)):
        engine.put(POD.decode(data))
    for job in range(8 * busy // objects.REPLICAS):
        stamp = objects.template(f"job-{job}", requests={GPU: 1}, priority=job % 3, node="NODE")
        for index in range(job * objects.REPLICAS, (job + 1) * objects.REPLICAS):
            named = stamp.replace(b"POD", b"job-%d" % index)
            engine.put(POD.decode(named.replace(b"NODE", objects.node_name(index % busy).encode())))
    engine.set_synced(True)
    gc.freeze()
    yield engine
    gc.unfreeze()


@pytest.mark.parametrize("constrained", [False, True], ids=["resources", "anti-affinity-and-spread"])
def test_plan_gang(plan: Planner, engine: Engine, constrained: bool) -> None:
    apart = {"anti_affinity": [b.pod_term({"role": "ps"})]} if constrained else {}
    spread = {"spread": [b.spread({"role": "worker"})]} if constrained else {}
    assert not plan(
        engine, {"ps": (SERVERS, {"cpu": "8", **apart}), "worker": (SIZE - SERVERS, {"cpu": "2", **spread})}
    )


@pytest.mark.parametrize(
    ("gpus", "options", "outcome"),
    [
        (1, {"annotations": IN_ONE_RACK}, ""),
        (4, {"priority": 10}, "waiting for 2,000 victims to leave"),
        (8, {"priority": 10}, "waiting for 6,000 victims to leave"),
        (
            1,
            {
                "priority": 10,
                "annotations": IN_ONE_RACK,
                "node_affinity": [b.node_term(b.expression(RACK, "NotIn", "rack-38", "rack-39"))],
            },
            "waiting for 1,000 victims to leave",
        ),
        (8, {}, "collecting room on 1,000 nodes"),
    ],
    ids=[
        "required-rack",
        "preempting-4-gpus-each",
        "preempting-8-gpus-each",
        "preempting-in-a-rack",
        "collecting",
    ],
)
def test_plan_gpu_gang(
    plan: Planner, gpu_engine: Engine, gpus: int, options: dict[str, Any], outcome: str
) -> None:
    reason = plan(gpu_engine, {"worker": (SIZE, {"requests": {GPU: gpus}, **options})})
    assert reason.rpartition("; ")[2] == outcome
