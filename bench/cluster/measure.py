"""One workload on one running set-up."""

import time
from contextlib import ExitStack
from typing import Any

from bench.cluster.binds import Binds, paused
from bench.cluster.churn import CHURN, churning
from bench.cluster.owners import Template
from bench.cluster.probes import counters, cpu_seconds, resident_mb, wait_until_quiet
from bench.cluster.setups import Running
from bench.cluster.site import Site
from bench.cluster.workloads import Workload
from devkit import wait_for

BACKLOG, ANCHOR, REFUSED = "backlog", "anchor", "refused"


def warm_up(site: Site, running: Running) -> None:
    """Opens the connections, with pods of a class that no workload uses."""
    replicas = Template("warm-up", {"cpu": "7m"}).replicas(10)
    site.create(replicas, BACKLOG, running.setup.annotations)
    wait_for(lambda: running.scheduler.attempts("scheduled") >= len(replicas), 60, "the first binds")
    site.delete(BACKLOG)


def measure(site: Site, running: Running, workload: Workload, cap_seconds: float) -> dict[str, Any]:
    """Leaves the site as it found it."""
    site.owners.ensure(replica.template for replica in workload.backlog)
    site.create(workload.anchors, ANCHOR)
    if workload.refused:
        _park_refused(site, running, workload)
    figures = time_backlog(site, running, workload, cap_seconds)
    figures["violations"] = []
    if not running.setup.ceiling:
        figures["violations"] = site.checker.violations(site.pods(BACKLOG, ANCHOR, REFUSED))
    # In this order, or a refused pod would be placed once its anchor had gone.
    if workload.refused:
        site.delete(REFUSED)
    site.delete(BACKLOG, ANCHOR, CHURN)
    return figures


def time_backlog(
    site: Site, running: Running, workload: Workload, cap_seconds: float, placeable: int | None = None
) -> dict[str, Any]:
    scheduler, extender = running.scheduler, running.extender
    server, etcd = site.plane.api_server, site.plane.etcd
    placeable = placeable or len(workload.backlog)
    wait_until_quiet(scheduler, extender, server)
    before = counters(running)
    with ExitStack() as background:
        with paused(scheduler):
            extender_idle = cpu_seconds(extender)
            if workload.churn:
                background.enter_context(churning(site))
            site.create(workload.backlog, BACKLOG, running.setup.annotations)
            binds = background.enter_context(Binds(site, BACKLOG))
            wait_until_quiet(extender, seconds=1)
            scheduler_start, extender_start = cpu_seconds(scheduler), cpu_seconds(extender)
            plane_start, start = cpu_seconds(server) + cpu_seconds(etcd), time.monotonic()
        binds.wait(placeable, cap_seconds)
        bound, seconds = len(binds.times), time.monotonic() - start
        scheduler_cpu = cpu_seconds(scheduler) - scheduler_start
        extender_cpu = cpu_seconds(extender) - extender_start
        plane_cpu = cpu_seconds(server) + cpu_seconds(etcd) - plane_start
        counts = counters(running) - before
    if bound >= placeable:
        seconds = binds.times[placeable - 1] - start
        # The scheduler writes each pod's event in the background, well after its bind.
        wait_until_quiet(scheduler, server, seconds=2)
        counts["writes"] = (counters(running) - before)["writes"]
    # The extender saw the pods arrive while the scheduler was paused. That work is charged too.
    extender_cpu += (extender_start - extender_idle) * bound / len(workload.backlog)
    evaluated = counts["hits"] + counts["misses"] + counts["bypasses"]
    return {
        "pods": len(workload.backlog),
        "bound": bound,
        "capped": bound < placeable,
        "seconds": seconds,
        "first_bind_seconds": binds.times[0] - start if bound else None,
        "pods_per_second": bound / seconds,
        "cycle_ms": _ratio(1000 * counts["cycle_seconds"], counts["cycles"]),
        "attempts_per_pod": _ratio(counts["attempts"], bound),
        "cpu_ms_per_pod": _ratio(1000 * (scheduler_cpu + extender_cpu), bound),
        "extender_cpu_ms_per_pod": _ratio(1000 * extender_cpu, bound) if extender else None,
        "plane_cpu_ms_per_pod": _ratio(1000 * plane_cpu, bound),
        "scheduler_mb": resident_mb(scheduler),
        "extender_mb": resident_mb(extender),
        "hit_percent": _ratio(100 * counts["hits"], evaluated),
        "steered": counts["steered"] if running.eqclass else None,
        "refusals": counts["refusals"] if running.eqclass else None,
        "writes_per_pod": _ratio(counts["writes"], bound),
    }


def _park_refused(site: Site, running: Running, workload: Workload) -> None:
    scheduler = running.scheduler
    wait_until_quiet(scheduler, running.extender)
    tried = scheduler.attempts("unschedulable") + len(workload.refused)
    site.create(workload.refused, REFUSED, running.setup.annotations)
    wait_for(lambda: scheduler.attempts("unschedulable") >= tried, 600, "the refusals", interval=0.5)


def _ratio(amount: float, count: float) -> float | None:
    return amount / count if count else None
