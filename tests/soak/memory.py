"""Whether memory stays flat while pods and classes come and go."""

import gc
import os
import time
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

from tests.soak.churn import Churn

SAMPLES = 20
# Every bounded table is full by then.
WARM_UP_PODS = 200_000
# After a warm-up, a million pods show a leak of 8 bytes each.
ALLOWED_GROWTH_MIB = 6.0


def resident_mib() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def growth_mib(samples: Sequence[tuple[int, float]]) -> float:
    """From the highest RSS of the warm-up to the highest since. Each sample is (pods, MiB)."""
    warm = max(size for pods, size in samples if pods <= WARM_UP_PODS)
    return max(size for _, size in samples) - warm


async def check_memory(pods: int, seed: int) -> list[str]:
    """Returns what failed."""
    churn, samples = Churn(seed), [(0, resident_mib())]
    print(f"{'pod lifetimes':>14} {'one-off classes':>16} {'RSS MiB':>8} {'CPU s':>6}")
    for sample in range(1, SAMPLES + 1):
        # A gang's member waits in real time for the others, which here may never come.
        with patch("extender.gangs.starting.BIND_WAIT_SECONDS", 0.001):
            while churn.pods < pods * sample // SAMPLES:
                await churn.step()
        samples.append((churn.pods, size := resident_mib()))
        print(f"{churn.pods:14,} {churn.one_offs:16,} {size:8.1f} {time.process_time():6.0f}", flush=True)
    churn.finish()
    stats, growth = churn.world.stats, growth_mib(samples)
    print(", ".join(f"{count:,} {fate}" for fate, count in churn.fates.items()), end="; ")
    print(f"{stats.steered:,} steered, {stats.wakes:,} wakes, {stats.evicted_classes:,} classes evicted")
    print(f"RSS grew by {growth:.1f} MiB after the first {WARM_UP_PODS:,} pods")
    failures = []
    if growth > ALLOWED_GROWTH_MIB:
        failures.append(f"memory: RSS grew by {growth:.1f} MiB, and the limit is {ALLOWED_GROWTH_MIB}")
    if left := stats.bound_pods + stats.pending_pods + stats.assumed_pods + stats.reserved_pods:
        failures.append(f"memory: {left} pods are still counted after all were deleted")
    return failures
