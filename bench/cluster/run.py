"""Carries out a plan, saving after every measurement."""

import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench.cluster.measure import measure, warm_up
from bench.cluster.plan import Plan
from bench.cluster.results import Results, Size, environment, rounded
from bench.cluster.setups import SETUPS, started
from bench.cluster.site import Site, open_site, standard_node
from bench.cluster.workloads import WORKLOADS, Demand

_START = time.monotonic()


def progress(message: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _START), 60)
    print(f"{minutes:3}:{seconds:02} {message}", file=sys.stderr, flush=True)


def run(plan: Plan, path: Path) -> Results:
    results = Results.read(path) if path.exists() else Results()
    results.environment = environment()
    numbers = itertools.count(1)
    sizes = sorted(size for size in set(plan.sizes) if plan.at(size))
    for nodes, same_nodes in itertools.groupby(sizes, lambda size: size.nodes):
        progress(f"creating {nodes:,} nodes")
        with open_site([standard_node(index) for index in range(nodes)]) as site:
            for size in same_nodes:
                progress(f"loading {size}")
                site.grow(size.running)
                for each in _measurements(site, plan, size):
                    results.add(each | {"commit": results.environment["commit"]})
                    results.write(path)
                    progress(f"[{next(numbers)}/{plan.count()}] {_describe(each)}")
    return results


def _measurements(site: Site, plan: Plan, size: Size) -> Iterator[dict]:
    demand = Demand(size.nodes, plan.pods, plan.refused)
    setups = list(plan.at(size).items())
    for repeat in plan.repeats:
        # Each repeat starts elsewhere in the list, so that no set-up always meets the same drift.
        first = (repeat - 1) % len(setups)
        for setup, workloads in setups[first:] + setups[:first]:
            with started(site.plane, SETUPS[setup], size.nodes) as running:
                warm_up(site, running)
                for workload in workloads:
                    figures = measure(site, running, WORKLOADS[workload](demand), plan.cap_seconds)
                    identity = {**size._asdict(), "workload": workload, "setup": setup, "repeat": repeat}
                    yield identity | rounded(figures)


def _describe(measurement: dict) -> str:
    text = "repeat {repeat} {setup:17} {workload:14} {pods_per_second:5.0f} pods/s, {bound}/{pods} bound"
    line = text.format_map(measurement)
    if violations := measurement["violations"]:
        line += f", {len(violations)} VIOLATIONS, such as {violations[0]}"
    return line
