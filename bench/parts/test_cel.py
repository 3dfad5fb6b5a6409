"""What a CEL rule adds to a hit. Two engines take turns, so that both meet the same drift."""

import asyncio
import statistics
import time

import msgspec
from pytest_benchmark.fixture import BenchmarkFixture

from bench.parts import objects
from bench.parts.objects import Size
from bench.parts.scheduler import WINDOW, Scheduler, load_engine
from bench.parts.test_engine import IN_CPU_TIME
from extender.model.config import DEFAULT_CONFIG
from extender.model.rule_config import CelConfig, PodInputs
from extender.server.extender.verbs import handle_filter

SIZE = Size(5_000, 15_000)
ROUNDS = 3000
pytestmark = IN_CPU_TIME
RULE = CelConfig("pool", 'node.labels["pool"] != pod.annotations["avoid"]', PodInputs(annotations=("avoid",)))


def test_place_with_a_cel_rule(benchmark: BenchmarkFixture, runner: asyncio.Runner) -> None:
    engine = load_engine(SIZE, msgspec.structs.replace(DEFAULT_CONFIG, rules=(RULE,)))
    ruled, bare = Scheduler(engine, SIZE, runner), Scheduler(load_engine(SIZE), SIZE, runner)
    template = objects.new_pod("preferences", "web", annotations={"avoid": "pool-3"})
    for _ in range(SIZE.nodes // WINDOW):
        runner.run(handle_filter(engine, ruled.request(template)))
    without = []

    def prepare() -> tuple[tuple[bytes], dict[str, object]]:
        body = bare.request(template)
        started = time.process_time()
        bare.place(body)
        without.append(time.process_time() - started)
        return (ruled.request(template),), {}

    benchmark.pedantic(ruled.place, setup=prepare, rounds=ROUNDS)
    assert engine.rule_totals()[RULE.name].nodes == SIZE.nodes
    added = benchmark.stats.stats.median / statistics.median(without) - 1
    benchmark.extra_info["added by the rule"] = f"{added:.1%}"
