"""Results as the Markdown tables of docs/performance.md."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from bench.cluster.results import Results, Size
from bench.cluster.setups import SETUPS
from bench.cluster.targets import (
    BIND_CPU,
    EVENT_RATE,
    MEDIAN,
    MEMORY,
    RATE,
    SLOWEST,
    TARGETS,
    Target,
    judge,
)
from bench.cluster.workloads import WORKLOADS

Column = tuple[str, str, str]
"""A heading, a set-up and a figure."""

_RATES = [
    *((setup, setup, RATE) for setup in SETUPS),
    ("place, to the last event", "place", EVENT_RATE),
    ("place: seconds to the last bind", "place", "seconds"),
    ("to the last event", "place", "event_seconds"),
]
_COSTS = [
    ("stock: scheduler", "stock", "scheduler_cpu_ms"),
    ("API server and etcd", "stock", "plane_cpu_ms"),
    ("place: scheduler", "place", "scheduler_cpu_ms"),
    ("eqclass", "place", "eqclass_cpu_ms"),
    ("eqclass without events", "place", BIND_CPU),
    ("API server and etcd", "place", "plane_cpu_ms"),
    ("eqclass's peak MB", "place", MEMORY),
]
_LATENCIES = [
    column
    for setup in SETUPS
    for column in ((f"{setup}: median", setup, MEDIAN), ("slowest", setup, SLOWEST))
]
_MEANINGS = {
    RATE: "Pods/s to the last bind",
    EVENT_RATE: "Pods/s to the last event",
    BIND_CPU: "eqclass's CPU ms per pod, without events",
    MEDIAN: "Median ms to the bind",
    SLOWEST: "Slowest ms to the bind",
    MEMORY: "eqclass's peak MB",
}
# Any other figure of a run that was cut short is as good as that of a whole one.
_CUT_SHORT = (RATE, EVENT_RATE, MEDIAN, SLOWEST)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 20 else f"{value:.{1 if abs(value) >= 2 else 2}f}"


def describe_machine(environment: dict) -> str:
    text = "{cores} cores of {cpu}, {memory_gb} GB; Kubernetes {kubernetes}, Python {python}."
    return text.format_map(environment)


def report(results: Results) -> str:
    checked = [each for each in results.measurements if each["setup"] != "limit"]
    violations = sum(len(each["violations"]) for each in checked)
    opening = [
        describe_machine(results.environment) if results.environment else "",
        "Median (range) of the repeats. † Stopped at the time cap, with pods still pending.",
        f"Violations: {violations} among {sum(each['bound'] for each in checked):,} placements.",
    ]
    sections = {
        "Pods per second": _figures(results, _RATES, RATE),
        "CPU per pod in ms, and memory": _figures(results, _COSTS, RATE),
        "From a pod's creation to its bind, in ms": _figures(results, _LATENCIES, MEDIAN),
        "Targets": _targets(results),
    }
    parts = [f"### {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([" ".join(filter(None, opening)), *parts])


def with_report(page: str, command: str, text: str) -> str:
    """The page, with `text` between the two comments that name the command."""
    start, end = f"<!-- {command} -->", f"<!-- end of {command} -->"
    if not (found := re.search(f"{start}.*{end}", page, re.DOTALL)):
        raise ValueError(f"the page has no {start} followed by {end}")
    return f"{page[: found.start()]}{start}\n\n{text}\n\n{end}{page[found.end() :]}"


def _figures(results: Results, columns: Sequence[Column], needed: str) -> str:
    """A row for each size and workload that has the needed figure. Empty columns are left out."""
    rows = [
        (size, workload)
        for size in results.sizes()
        for workload in WORKLOADS
        if any(results.summary(size, workload, setup, needed) for _, setup, _ in columns)
    ]
    cells = [
        (title, [_cell(results, *row, setup, figure) for row in rows]) for title, setup, figure in columns
    ]
    cells = [(title, column) for title, column in cells if any(column)]
    body = [
        [f"{size.running:,}" if size.nodes == 5000 else size, workload, *(each[index] for _, each in cells)]
        for index, (size, workload) in enumerate(rows)
    ]
    return table(["running pods", "workload", *(title for title, _ in cells)], body) if rows else ""


def _cell(results: Results, size: Size, workload: str, setup: str, figure: str) -> str:
    if (summary := results.summary(size, workload, setup, figure)) is None:
        return ""
    median, low, high = map(number, summary)
    capped = figure in _CUT_SHORT and any(each["capped"] for each in results.repeats(size, workload, setup))
    ranged = low != high and figure in (RATE, EVENT_RATE, MEDIAN)
    return median + (f" ({low}-{high})" if ranged else "") + (" †" if capped else "")


def _targets(results: Results) -> str:
    if not any(judge(target, results) for target in TARGETS):
        return ""
    rows = []
    for wording, targets in groupby(TARGETS, _wording):
        listed: dict[str, list[str]] = {"met": [], "missed": [], "not measured": []}
        for target in targets:
            verdict, where = judge(target, results), target.workload
            where += f" on {target.size.running:,}" if target.size != TARGETS[0].size else ""
            if verdict:
                listed["met" if verdict.met else "missed"].append(f"{where}: {number(verdict.value)}")
            else:
                listed["not measured"].append(where)
        rows.append([wording, *("; ".join(each) for each in listed.values())])
    columns = 4 if any(row[3] for row in rows) else 3
    return table(["target", "met", "missed", "not measured"][:columns], [row[:columns] for row in rows])


def _wording(target: Target) -> str:
    against = {None: "", "limit": " times the limit", "stock": " times stock"}[target.baseline]
    if target.baseline and not target.is_rate:
        against = f" more than {target.baseline}"
    return (
        f"{_MEANINGS[target.figure]}: at {'least' if target.is_rate else 'most'} {target.bound:,g}{against}"
    )
