"""The end-to-end speed targets of place mode, judged on medians."""

from dataclasses import dataclass

from bench.cluster.results import Results, Size

SMALL, LARGE, FULL = Size(500, 10_000), Size(5000, 10_000), Size(5000, 50_000)
RATE, CPU = "pods_per_second", "cpu_ms_per_pod"
EITHER_STOCK = ("stock", "stock-1pct")


@dataclass(frozen=True)
class Target:
    size: Size
    workload: str
    baselines: tuple[str, ...]
    """Place mode is held to the best of these."""
    bound: float
    """On place / baseline: the least for a rate, the most for CPU."""
    figure: str = RATE


@dataclass(frozen=True)
class Verdict:
    baseline: str
    ratio: float
    met: bool


_CROSS_NODE = ("anti-affinity", "spread")
_NODE_LOCAL = ("plain", "selector", "distinct")
TARGETS = (
    *(Target(FULL, workload, EITHER_STOCK, 5) for workload in _CROSS_NODE),
    *(Target(FULL, workload, EITHER_STOCK, 1 / 8, CPU) for workload in _CROSS_NODE),
    *(Target(LARGE, workload, EITHER_STOCK, 2) for workload in _CROSS_NODE),
    Target(LARGE, "mix", ("stock",), 2),
    *(Target(LARGE, workload, ("stock",), 1) for workload in (*_NODE_LOCAL, "behind-refused")),
    *(Target(LARGE, workload, ("ceiling",), 0.75) for workload in (*_NODE_LOCAL, *_CROSS_NODE, "mix")),
    *(Target(FULL, workload, ("ceiling",), 0.75) for workload in _CROSS_NODE),
)


def judge(target: Target, results: Results) -> Verdict | None:
    """None unless place mode and every baseline were measured."""
    medians = {}
    for setup in ("place", *target.baselines):
        if (summary := results.summary(target.size, target.workload, setup, target.figure)) is None:
            return None
        medians[setup] = summary.median
    more_is_better = target.figure == RATE
    baseline = (max if more_is_better else min)(target.baselines, key=medians.__getitem__)
    if not medians[baseline]:
        return Verdict(baseline, float("inf"), more_is_better) if medians["place"] else None
    ratio = medians["place"] / medians[baseline]
    return Verdict(baseline, ratio, ratio >= target.bound if more_is_better else ratio <= target.bound)


def is_needed(size: Size, workload: str, setup: str) -> bool:
    return any(
        (target.size, target.workload) == (size, workload) and setup in ("place", *target.baselines)
        for target in TARGETS
    )
