"""From request body to response body, with no socket."""

import asyncio
import time
from collections.abc import Callable
from itertools import count, islice
from typing import Any

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from bench.parts import objects
from bench.parts.objects import SHAPES, Size
from bench.parts.scheduler import Scheduler, finish
from extender.cache.identity import class_key
from extender.model.kinds import POD
from extender.model.meta import OPT_OUT_ANNOTATION
from extender.scheduling.answers import Selection
from extender.scheduling.engine import Engine
from extender.server.extender.verbs import handle_filter

ROUNDS = 1000
IN_CPU_TIME = pytest.mark.benchmark(timer=time.process_time)
pytestmark = IN_CPU_TIME


def measure(
    benchmark: BenchmarkFixture, timed: Callable[[Any], Any], prepare: Callable[[], Any], rounds: int
) -> None:
    benchmark.pedantic(timed, setup=lambda: ((prepare(),), {}), rounds=rounds, warmup_rounds=5)
    benchmark.extra_info["p99"] = float(np.percentile(benchmark.stats.stats.data, 99))


@pytest.fixture
def scheduler(engine: Engine, size: Size, runner: asyncio.Runner) -> Any:
    scheduler = Scheduler(engine, size, runner)
    yield scheduler
    scheduler.clean_up()


def test_classify(benchmark: BenchmarkFixture, engine: Engine) -> None:
    pod, cluster = objects.new_pod("preferences", "web"), engine.cluster
    assert len(pod) > 4000
    measure(benchmark, lambda data: class_key(POD.decode(data), cluster).id, lambda: pod, ROUNDS)


def test_hit(benchmark: BenchmarkFixture, engine: Engine, scheduler: Scheduler) -> None:
    """`filter`, with no change since the last call."""
    template, before = objects.new_pod("spread", "web"), engine.stats().hits
    measure(
        benchmark,
        lambda body: finish(handle_filter(engine, body)),
        lambda: scheduler.request(template),
        ROUNDS,
    )
    assert engine.stats().hits - before >= ROUNDS


@pytest.mark.parametrize("shape", SHAPES)
def test_place(benchmark: BenchmarkFixture, engine: Engine, scheduler: Scheduler, shape: str) -> None:
    """A known class, with a bind to catch up on."""
    template, before = objects.new_pod(shape, "web"), engine.stats().hits
    measure(benchmark, scheduler.place, lambda: scheduler.request(template), ROUNDS)
    assert engine.stats().hits - before >= ROUNDS


@pytest.mark.parametrize("shape", SHAPES)
def test_first_pod(benchmark: BenchmarkFixture, engine: Engine, scheduler: Scheduler, shape: str) -> None:
    """A class, and selectors, that were never seen."""
    serial, before, rounds = count(1), engine.stats().misses, 100
    template = objects.new_pod(shape, "web", memory="AMOUNT")

    def prepare() -> bytes:
        number = next(serial)
        own = template.replace(b"AMOUNT", b"%dKi" % (number + 1000 * SHAPES.index(shape)))
        return scheduler.request(own.replace(b'"app":"web"', b'"app":"%s-%d"' % (shape.encode(), number)))

    measure(benchmark, scheduler.place, prepare, rounds)
    assert engine.stats().misses - before >= rounds


@pytest.mark.parametrize("shape", SHAPES)
def test_opted_out(benchmark: BenchmarkFixture, engine: Engine, scheduler: Scheduler, shape: str) -> None:
    template, before = (
        objects.new_pod(shape, "web", annotations={OPT_OUT_ANNOTATION: "true"}),
        engine.stats().bypasses,
    )
    measure(benchmark, scheduler.place, lambda: scheduler.request(template), 200)
    assert engine.stats().bypasses - before >= 200


@pytest.mark.parametrize("event", ["modified", "added", "deleted"])
def test_watch_event(benchmark: BenchmarkFixture, engine: Engine, size: Size, event: str) -> None:
    """Decoding included."""
    pods = list(islice(objects.running_pods(size, version=2), ROUNDS + 5))
    remaining, before = iter(pods), engine.stats().bound_pods
    for pod in pods if event == "added" else ():
        engine.remove(POD.decode(pod))
    apply = engine.remove if event == "deleted" else engine.put
    measure(benchmark, lambda data: apply(POD.decode(data)), lambda: next(remaining), ROUNDS)
    assert before - engine.stats().bound_pods == (len(pods) if event == "deleted" else 0)
    for pod in pods:
        engine.put(POD.decode(pod))


@pytest.mark.parametrize(
    "selection", [Selection(all=True), Selection(node_selector="pool=pool-1")], ids=["all", "nodes"]
)
def test_invalidate(
    benchmark: BenchmarkFixture, engine: Engine, scheduler: Scheduler, selection: Selection
) -> None:
    """With 200 classes cached."""
    engine.invalidate(Selection(all=True))
    bodies = [scheduler.request(objects.new_pod("plain", "web", memory=f"{n + 1}Mi")) for n in range(200)]

    def fill() -> Selection:
        for body in bodies:
            finish(handle_filter(engine, body))
        assert engine.stats().classes == len(bodies)
        return selection

    measure(benchmark, engine.invalidate, fill, 5)
