"""Results as Markdown tables."""

from collections.abc import Iterable, Sequence

from bench.cluster.results import Results, Size, Summary
from bench.cluster.setups import SETUPS
from bench.cluster.targets import CPU, RATE, TARGETS, judge
from bench.cluster.workloads import WORKLOADS

FIGURES = {
    RATE: "pods/s",
    CPU: "CPU ms/pod",
    "extender_cpu_ms_per_pod": "of it, extender",
    "plane_cpu_ms_per_pod": "API server and etcd ms/pod",
    "cycle_ms": "mean cycle ms",
    "scheduler_mb": "scheduler MB",
    "extender_mb": "extender MB",
    "hit_percent": "hits %",
    "steered": "steered",
    "writes_per_pod": "writes/pod",
}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 20 or value == int(value) else f"{value:.1f}"


def report(results: Results, details: bool = False) -> str:
    parts = [describe_machine(results.environment)] if results.environment else []
    parts.append("Median (range) over the repeats. † A repeat reached the time cap with pods still pending.")
    if any(judge(target, results) for target in TARGETS):
        parts += ["### Targets", targets_table(results)]
    for size in results.sizes():
        parts.append(f"### {size}")
        parts += ["Pods bound per second:", _by_setup(results, size, RATE)]
        parts += ["CPU per pod, scheduler plus extender, in ms:", _by_setup(results, size, CPU)]
        if details:
            parts += ["Every figure:", _every_figure(results, size)]
    checked = [each for each in results.measurements if not SETUPS[each["setup"]].ceiling]
    violations = sum(len(each["violations"]) for each in checked)
    parts.append(f"Violations: {violations} among {sum(each['bound'] for each in checked):,} placements.")
    return "\n\n".join(parts)


def describe_machine(environment: dict) -> str:
    text = "{cores} cores of {cpu}, {memory_gb} GB; Kubernetes {kubernetes}, Python {python}; {date}."
    return text.format_map(environment)


def targets_table(results: Results) -> str:
    rows = []
    for target in TARGETS:
        wanted = f"{'≥' if target.figure == RATE else '≤'} {target.bound:g}"
        row = [f"{target.size.running:,}", target.workload, FIGURES[target.figure]]
        if verdict := judge(target, results):
            row += [verdict.baseline, wanted, f"{verdict.ratio:.3g}", "met" if verdict.met else "**missed**"]
        else:
            row += [" or ".join(target.baselines), wanted, "", "not measured"]
        rows.append(row)
    return table(["running pods", "workload", "figure", "place against", "target", "ratio", "verdict"], rows)


def measured(results: Results, size: Size) -> tuple[list[str], list[str]]:
    """The workloads and the set-ups that have results at this size."""
    pairs = {
        (workload, setup)
        for workload in WORKLOADS
        for setup in SETUPS
        if results.repeats(size, workload, setup)
    }
    workloads, setups = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
    return [name for name in WORKLOADS if name in workloads], [name for name in SETUPS if name in setups]


def _by_setup(results: Results, size: Size, figure: str) -> str:
    workloads, setups = measured(results, size)
    rows = [[each, *(_cell(results, size, each, setup, figure) for setup in setups)] for each in workloads]
    return table(["workload", *setups], rows)


def _every_figure(results: Results, size: Size) -> str:
    rows = [
        [workload, setup, len(repeats), *(_cell(results, size, workload, setup, each) for each in FIGURES)]
        for workload in WORKLOADS
        for setup in SETUPS
        if (repeats := results.repeats(size, workload, setup))
    ]
    return table(["workload", "set-up", "repeats", *FIGURES.values()], rows)


def _cell(results: Results, size: Size, workload: str, setup: str, figure: str) -> str:
    if (summary := results.summary(size, workload, setup, figure)) is None:
        return ""
    capped = figure == RATE and any(each["capped"] for each in results.repeats(size, workload, setup))
    return _with_range(summary) + (" †" if capped else "")


def _with_range(summary: Summary) -> str:
    median, low, high = map(number, summary)
    return median if low == high else f"{median} ({low}-{high})"
