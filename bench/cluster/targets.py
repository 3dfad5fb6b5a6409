"""The targets of place mode, judged on medians."""

import operator
from dataclasses import dataclass

from bench.cluster.results import Results, Size

SMALL, MEDIUM, LARGE = Size(5000, 10_000), Size(5000, 50_000), Size(5000, 150_000)
RATE, EVENT_RATE, BIND_CPU = "pods_per_second", "events_per_second", "eqclass_bind_cpu_ms"
MEDIAN, SLOWEST, MEMORY = "median_ms", "slowest_ms", "eqclass_mb"
# A bind costs the API server the same whatever the pod asks for, so one workload gives the limit for all.
LIMIT_WORKLOAD = "plain"


@dataclass(frozen=True)
class Target:
    size: Size
    workload: str
    figure: str
    bound: float
    """The least for a rate, the most for anything else."""
    baseline: str | None = None
    """The bound is on the ratio to this set-up's rate, or the difference from its latency."""

    @property
    def is_rate(self) -> bool:
        return self.figure in (RATE, EVENT_RATE)


@dataclass(frozen=True)
class Verdict:
    value: float
    met: bool


_BATCHED = [
    *((SMALL, each) for each in ("plain", "anti-affinity", "spread", "soft", "mix", "claims", "gang")),
    (MEDIUM, "anti-affinity"),
    (MEDIUM, "mix"),
    (LARGE, "anti-affinity"),
]
TARGETS = (
    *(Target(*each, RATE, 0.75, "limit") for each in _BATCHED),
    Target(SMALL, "anti-affinity", RATE, 7, "stock"),
    Target(MEDIUM, "anti-affinity", RATE, 15, "stock"),
    Target(SMALL, "anti-affinity", EVENT_RATE, 4, "stock"),
    Target(MEDIUM, "anti-affinity", EVENT_RATE, 8, "stock"),
    Target(SMALL, "distinct", RATE, 3, "stock"),
    Target(SMALL, "opted-out", RATE, 3, "stock"),
    *(Target(*each, BIND_CPU, 0.5) for each in _BATCHED),
    Target(SMALL, "not-batched", RATE, 0.9, "stock"),
    Target(SMALL, "idle", MEDIAN, 5, "stock"),
    Target(SMALL, "behind-anti-affinity", SLOWEST, 2000),
    Target(SMALL, "behind-check", SLOWEST, 2000),
    Target(SMALL, "urgent", SLOWEST, 1000),
    Target(LARGE, "large-backlog", MEMORY, 700),
)


def judge(target: Target, results: Results) -> Verdict | None:
    """None unless place mode and the baseline were measured."""
    if (own := results.summary(target.size, target.workload, "place", target.figure)) is None:
        return None
    value = own.median
    if target.baseline:
        workload = LIMIT_WORKLOAD if target.baseline == "limit" else target.workload
        other = results.summary(target.size, workload, target.baseline, target.figure)
        if other is None or not other.median:
            return None
        value = (operator.truediv if target.is_rate else operator.sub)(value, other.median)
    return Verdict(value, value >= target.bound if target.is_rate else value <= target.bound)
