"""Scored plans for many replicas, and how long the event loop waits meanwhile."""

import asyncio
import time

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from bench.parts import objects
from extender.model.kinds import POD
from extender.scheduling.engine import Engine
from extender.solver.plan import Demand, Plan
from extender.solver.solve import solve_in_slices
from extender.solver.view import View

CASES = [("spread", 1_000), ("spread", 10_000), ("anti-affinity", 300), ("anti-affinity", 3_000)]


@pytest.mark.parametrize(("shape", "replicas"), [*CASES, ("plain", 10_000)])
def test_plan(
    benchmark: BenchmarkFixture, engine: Engine, runner: asyncio.Runner, shape: str, replicas: int
) -> None:
    demand, pauses = Demand(POD.decode(objects.new_pod(shape, "planned", cpu="100m")), replicas), []

    async def plan() -> Plan:
        solving = asyncio.create_task(solve_in_slices(View(engine.cache), [demand]))
        while not solving.done():
            before = time.perf_counter()
            await asyncio.sleep(0)
            pauses.append(time.perf_counter() - before)
        return solving.result()

    found = benchmark.pedantic(lambda: runner.run(plan()), rounds=7)
    assert found.is_complete
    benchmark.extra_info.update(rounds=len(found.steps), longest_pause_ms=round(max(pauses) * 1000, 1))
