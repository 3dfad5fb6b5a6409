"""Scored plans for many replicas, and how long the event loop waits meanwhile."""

import asyncio
import time

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from bench.parts import objects
from bench.parts.objects import USUAL
from bench.parts.test_engine import IN_CPU_TIME
from extender.model.kinds import POD
from extender.scheduling.engine import Engine
from extender.solver.plan import Demand, Plan
from extender.solver.solve import solve_in_slices
from extender.solver.view import View

pytestmark = IN_CPU_TIME
CASES = [
    ("plain", 10_000),
    ("spread", 1_000),
    ("spread", 10_000),
    ("spread", 100_000),
    ("anti-affinity", 300),
    ("anti-affinity", 3_000),
]


@pytest.mark.parametrize(("shape", "replicas"), CASES)
@pytest.mark.parametrize("size", [USUAL], ids=str)
def test_plan(
    benchmark: BenchmarkFixture, engine: Engine, runner: asyncio.Runner, shape: str, replicas: int
) -> None:
    demand, pauses = Demand(POD.decode(objects.new_pod(shape, "planned", cpu="100m")), replicas), []

    async def plan() -> Plan:
        solving = asyncio.create_task(solve_in_slices(View(engine.cache), [demand]))
        while not solving.done():
            before = time.process_time()
            await asyncio.sleep(0)
            pauses.append(time.process_time() - before)
        return solving.result()

    found = benchmark.pedantic(lambda: runner.run(plan()), rounds=5 if replicas <= 10_000 else 1)
    assert found.is_complete
    benchmark.extra_info |= {"steps": len(found.steps), "longest pause, ms": round(1000 * max(pauses))}
