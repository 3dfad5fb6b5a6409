"""Planning a gang: from its members being known to its room being reserved and its nominations queued."""

import asyncio
from itertools import count

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from bench.parts import objects
from devkit import builders as b
from extender.model.kinds import POD
from extender.scheduling.engine import Engine

SERVERS, WORKERS = 200, 800


@pytest.mark.parametrize("constrained", [False, True], ids=["resources", "anti-affinity-and-spread"])
def test_plan_gang(
    benchmark: BenchmarkFixture, engine: Engine, runner: asyncio.Runner, constrained: bool
) -> None:
    serial, members = count(), []

    def disband() -> None:
        while members:
            engine.remove(members.pop())

    async def assemble() -> None:
        disband()
        name = f"gang-{next(serial)}"
        for role, size, cpu in (("ps", SERVERS, "8"), ("worker", WORKERS, "2")):
            own = {"role": role}
            rule = {"anti_affinity": [b.pod_term(own)]} if role == "ps" else {"spread": [b.spread(own)]}
            labels = b.gang_labels(name, SERVERS + WORKERS) | own
            template = objects.template(name, labels=labels, cpu=cpu, **(rule if constrained else {}))
            for index in range(size):
                members.append(POD.decode(template.replace(b"POD", f"{name}-{role}-{index}".encode())))
                engine.put(members[-1])
        await engine.classify(members[0])

    async def plan() -> None:
        (gang,) = engine.gangs.roster.unfinished
        engine.gangs.planning.advance(gang)
        assert engine.stats().reserved_pods == SERVERS + WORKERS
        # The writes belong to the API server's time, not to the plan's.
        engine.tasks.cancel()

    benchmark.pedantic(lambda: runner.run(plan()), setup=lambda: runner.run(assemble()), rounds=15)
    disband()
