"""Readings of a process: from /proc, and from its Prometheus metrics."""

import os
import time
from collections import Counter
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from bench.cluster.setups import Running
from devkit import Process

_WRITES = {"POST", "PUT", "PATCH", "DELETE"}
_REQUESTS = ("rest_client_requests_total", "eqclass_api_requests_total")
_COUNTERS = {
    "scheduler_scheduling_algorithm_duration_seconds_sum": "cycle_seconds",
    "scheduler_scheduling_algorithm_duration_seconds_count": "cycles",
    "scheduler_schedule_attempts_total": "attempts",
    **{f"eqclass_{name}_total": name for name in ("hits", "misses", "bypasses", "steered", "refusals")},
}


def cpu_seconds(process: Process | None) -> float:
    if process is None:
        return 0.0
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mb(process: Process | None) -> float | None:
    if process is None:
        return None
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def counters(running: Running) -> Counter[str]:
    """The scheduler's and eqclass's counts so far, in one scrape of each."""
    totals: Counter[str] = Counter()
    for process in filter(None, [running.scheduler, running.eqclass]):
        lines = process.http.request("GET", process.url + "/metrics").data.decode().splitlines()
        text = "\n".join(line for line in lines if line.startswith((*_COUNTERS, *_REQUESTS)))
        for family in text_string_to_metric_families(text):
            for sample in family.samples:
                if sample.name in _COUNTERS:
                    totals[_COUNTERS[sample.name]] += sample.value
                elif sample.labels.get("method") in _WRITES:
                    totals["writes"] += sample.value
    return totals


def wait_until_quiet(*processes: Process | None, seconds: float = 5) -> None:
    """So that the work left over from one step is not charged to the next."""
    deadline, interval = time.monotonic() + seconds, 0.1
    while time.monotonic() < deadline:
        before = sum(map(cpu_seconds, processes))
        time.sleep(interval)
        if sum(map(cpu_seconds, processes)) - before < interval / 4:
            return
