"""Carries out a plan, saving after every measurement."""

import itertools
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from bench.cluster.measure import ANCHOR, BACKLOG, WAITING, measure, warm_up
from bench.cluster.plan import Row
from bench.cluster.probes import profiled
from bench.cluster.results import Results, environment, rounded
from bench.cluster.setups import SETUPS, started
from bench.cluster.site import Site, open_site, standard_nodes
from bench.cluster.traffic import ARRIVAL
from bench.cluster.workloads import WORKLOADS, Demand, Workload

_START = time.monotonic()
# Place mode gets this many times the cap, for what it is meant to finish.
_PATIENCE = 4


@dataclass(frozen=True)
class Options:
    path: Path
    pods: int
    waiting: int
    cap_seconds: float
    first_repeat: int
    profile: bool


def progress(message: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _START), 60)
    print(f"{minutes:3}:{seconds:02} {message}", file=sys.stderr, flush=True)


def run(rows: Sequence[Row], options: Options) -> tuple[Results, int]:
    """Returns all that the file then holds, and how many measurements failed or broke a rule."""
    results = Results.read(options.path) if options.path.exists() else Results()
    results.environment = environment()
    done, good, total = 0, 0, sum(row.repeats for row in rows)
    for nodes, sizes in itertools.groupby(sorted({row.size for row in rows}), lambda size: size.nodes):
        progress(f"creating {nodes:,} nodes")
        with open_site(standard_nodes(nodes)) as site:
            for size in sizes:
                progress(f"loading {size}")
                site.grow(size.running)
                for repeat, together in _turns([row for row in rows if row.size == size], options):
                    for each in _measure_together(site, together, options):
                        results.add(each | {"repeat": repeat, "commit": results.environment["commit"]})
                        results.write(options.path)
                        done, good = done + 1, good + (not each["violations"])
                        progress(f"[{done}/{total}] {_describe(each)}")
    return results, total - good


def _turns(rows: Sequence[Row], options: Options) -> Iterator[tuple[int, list[Row]]]:
    """Each repeat, with rows that can share processes. The set-ups take turns, to meet the same drift."""
    for repeat in range(max(row.repeats for row in rows)):
        turns: dict[tuple[str, str], list[Row]] = {}
        for row in rows:
            if repeat < row.repeats:
                turns.setdefault((row.setup, repr(_workload(row, options).config)), []).append(row)
        for together in turns.values():
            order = list(WORKLOADS).index
            yield options.first_repeat + repeat, sorted(together, key=lambda row: order(row.workload))


def _measure_together(site: Site, rows: list[Row], options: Options) -> Iterator[dict]:
    """A measurement that fails is reported and left out, and the rest get new processes."""
    while rows:
        row = rows[0]
        try:
            setup = replace(SETUPS[row.setup], config=_workload(row, options).config)
            with started(site.plane, setup) as running:
                warm_up(site, running)
                while rows:
                    row, workload = rows[0], _workload(rows[0], options)
                    finishes = running.eqclass and workload.backlog and row.workload != "not-batched"
                    cap = options.cap_seconds * (_PATIENCE if finishes else 1)
                    stacks = options.path.with_name(f"{row.setup}-{row.workload}.stacks")
                    profile = (
                        profiled(running.eqclass, stacks) if options.profile and running.eqclass else None
                    )
                    figures = rounded(measure(site, running, workload, cap, profile))
                    yield row.size._asdict() | {"workload": row.workload, "setup": row.setup} | figures
                    rows.pop(0)
        except Exception:
            progress(f"FAILED: {row.setup} {row.workload}\n{traceback.format_exc()}")
            site.delete(WAITING, BACKLOG, ARRIVAL, ANCHOR)
            rows.pop(0)


def _workload(row: Row, options: Options) -> Workload:
    return _built(row.workload, Demand(row.size.nodes, options.pods, options.waiting))


@cache
def _built(workload: str, demand: Demand) -> Workload:
    """Once, so that the site encodes its templates once."""
    return WORKLOADS[workload](demand)


def _describe(measurement: dict) -> str:
    formats = {
        "pods_per_second": "{:.0f} binds/s",
        "events_per_second": "{:.0f} events/s",
        "eqclass_bind_cpu_ms": "eqclass {:.2f} ms/pod",
        "median_ms": "median {:.0f} ms",
        "slowest_ms": "slowest {:.0f} ms",
        "eqclass_mb": "{:.0f} MB",
    }
    parts = ["{setup:11} {workload:14} {bound}/{pods} bound, {batched} in batches".format_map(measurement)]
    parts += [text.format(measurement[name]) for name, text in formats.items() if measurement.get(name)]
    if violations := measurement["violations"]:
        parts.append(f"{len(violations)} VIOLATIONS, such as {violations[0]}")
    return ", ".join(parts)
