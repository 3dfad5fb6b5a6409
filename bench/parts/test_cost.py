"""Workloads in which each tenant or namespace brings affinity terms of its own."""

import asyncio
import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from multiprocessing import get_context
from typing import Any

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from bench.parts import objects
from bench.parts.objects import Size
from bench.parts.scheduler import Scheduler, load_engine
from bench.parts.test_engine import IN_CPU_TIME, measure
from bench.parts.test_serve import peak_megabytes
from devkit import builders as b
from extender.model.kinds import POD
from extender.scheduling.engine import Engine

pytestmark = IN_CPU_TIME
ROUNDS = 500
Workload = Callable[[int], dict[str, Any]]


def tenant(number: int) -> dict[str, Any]:
    """No node is shared with another tenant. The API server has turned mismatchLabelKeys into `NotIn`."""
    others = b.selector(None, b.expression("tenant", "Exists"), b.expression("tenant", "NotIn", f"t{number}"))
    term = b.pod_term(None, labelSelector=others, namespaceSelector={}, mismatchLabelKeys=["tenant"])
    return {"namespace": f"t{number}", "labels": {"tenant": f"t{number}"}, "anti_affinity": [term]}


def tenant_by_preference(number: int) -> dict[str, Any]:
    options = tenant(number)
    options["preferred_anti_affinity"] = [(100, term) for term in options.pop("anti_affinity")]
    return options


def chart(number: int) -> dict[str, Any]:
    web = {"app": "web"}
    return {
        "namespace": f"team-{number}",
        "labels": web,
        "anti_affinity": [b.pod_term(web)],
        "preferred_anti_affinity": [(10, b.pod_term(web, b.ZONE))],
        "spread": [b.spread(web)],
    }


def warmed_up(
    runner: asyncio.Runner, workload: Workload, copies: int, nodes: int, active: int
) -> tuple[Engine, Scheduler, Iterator[bytes]]:
    """Each copy of the workload has two pods running, and the first `active` have had a third placed."""
    engine = load_engine(Size(nodes, 0))
    for number in range(2 * copies):
        pod = b.pod(
            f"old-{number}", node=objects.node_name(_scattered(number, nodes)), **workload(number // 2)
        )
        engine.put(POD.decode(json.dumps(pod).encode()))
    scheduler = Scheduler(engine, Size(nodes, 0), runner)
    pods = [b.pod("POD", uid="POD", **workload(number)) for number in range(active)]
    templates = cycle([json.dumps(pod, separators=(",", ":")).encode() for pod in pods])
    for _ in range(active):
        scheduler.place(scheduler.request(next(templates)))
    return engine, scheduler, templates


def _scattered(number: int, nodes: int) -> int:
    """So that every window has free nodes."""
    return number * 101 % nodes


def megabytes_for(workload: Workload, copies: int, nodes: int, active: int) -> int:
    with asyncio.Runner() as runner:
        warmed_up(runner, workload, copies, nodes, active)
    return peak_megabytes(os.getpid())


def measure_hits(
    benchmark: BenchmarkFixture, engine: Engine, scheduler: Scheduler, templates: Iterator[bytes]
) -> None:
    """`place` for one copy after another, so that each has the binds of all the others to catch up on."""
    before = engine.stats().hits
    measure(benchmark, scheduler.place, lambda: scheduler.request(next(templates)), ROUNDS)
    assert engine.stats().hits - before >= ROUNDS


@pytest.mark.parametrize(
    ("workload", "tenants", "nodes", "active"),
    [
        (tenant, 300, 1500, 300),
        (tenant, 1000, 5000, 1000),
        (tenant_by_preference, 1000, 5000, 1000),
        (tenant, 3000, 15_000, 300),
    ],
)
def test_tenants(
    benchmark: BenchmarkFixture,
    runner: asyncio.Runner,
    workload: Workload,
    tenants: int,
    nodes: int,
    active: int,
) -> None:
    """Memory is that of a process of its own, in which the active tenants have had a pod placed."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        benchmark.extra_info["peak resident MB"] = pool.submit(
            megabytes_for, workload, tenants, nodes, active
        ).result()
    measure_hits(benchmark, *warmed_up(runner, workload, tenants, nodes, active))


@pytest.mark.parametrize("namespaces", [500, 2000, 20_000])
def test_one_chart(benchmark: BenchmarkFixture, runner: asyncio.Runner, namespaces: int) -> None:
    measure_hits(benchmark, *warmed_up(runner, chart, namespaces, 5000, 100))
