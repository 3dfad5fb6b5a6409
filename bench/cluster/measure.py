"""One workload on one running set-up."""

import statistics
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, NamedTuple

from bench.cluster.binds import Binds
from bench.cluster.limit import bind_all
from bench.cluster.owners import Replica, Template
from bench.cluster.probes import cpu_seconds, peak_mb, wait_until_quiet
from bench.cluster.setups import Running
from bench.cluster.site import Site
from bench.cluster.traffic import ARRIVAL, arriving, churning
from bench.cluster.workloads import Workload

BACKLOG, ANCHOR, WAITING = "backlog", "anchor", "waiting"
_WARM_UP = Template("warm-up", {"cpu": "7m"}).replicas(60)
_REFUSALS_SECONDS = 600
_EVENTS_SECONDS = 60


class _Reading(NamedTuple):
    time: float
    bound: int
    cpu: dict[str, float]


def warm_up(site: Site, running: Running) -> None:
    """Opens the connections, with pods of a class that no workload uses."""
    if running.scheduler:
        with Binds(site, BACKLOG) as binds:
            site.create(_WARM_UP, BACKLOG)
            if not binds.wait(len(_WARM_UP), 120):
                raise TimeoutError(f"only {len(binds.times)} of the first {len(_WARM_UP)} pods were bound")
        site.delete(BACKLOG)


def measure(
    site: Site,
    running: Running,
    workload: Workload,
    cap_seconds: float,
    profile: AbstractContextManager | None = None,
) -> dict[str, Any]:
    """Leaves the site as it found it."""
    site.create(workload.anchors, ANCHOR)
    with Binds(site, WAITING, or_refusals=True) if workload.tried_first else nullcontext() as tried:
        site.create(workload.waiting, WAITING)
        if tried and not tried.wait(len(workload.waiting), _REFUSALS_SECONDS):
            raise TimeoutError(f"only {len(tried.times)} of the waiting pods were tried")
    with profile or nullcontext():
        figures = time_workload(site, running, workload, cap_seconds)
    # A scheduler that reached the cap would go on, and slow the rest down.
    with running.scheduler.paused() if running.scheduler and figures["capped"] else nullcontext():
        pods = site.pods(BACKLOG, ARRIVAL, ANCHOR, WAITING) if running.scheduler else []
        # In this order, or a waiting pod would be placed once its anchor had gone.
        site.delete(WAITING)
        site.delete(BACKLOG, ARRIVAL, ANCHOR)
    figures["violations"] = site.checker.violations(pods) + [
        f"waiting: {pod['metadata']['name']} is bound"
        for pod in pods
        if pod["spec"].get("nodeName") and WAITING in pod["metadata"]["labels"].values()
    ]
    return figures


def time_workload(site: Site, running: Running, workload: Workload, cap_seconds: float) -> dict[str, Any]:
    """Time runs from resuming the scheduler, with the backlog in place. The pods are left behind."""
    scheduler, eqclass, backlog = running.scheduler, running.eqclass, workload.backlog
    if scheduler is None:
        return _time_limit(site, backlog)
    plane = site.plane.api_server, site.plane.etcd
    site.prepare(backlog, BACKLOG)
    site.prepare(workload.arrivals, ARRIVAL)
    wait_until_quiet(scheduler, eqclass, *plane, seconds=3 if workload.waiting else 20)
    site.delete_events()
    batched = _batched(running)
    with ExitStack() as background:
        arrived = background.enter_context(Binds(site, ARRIVAL)) if workload.arrivals else None
        with scheduler.paused() if backlog else nullcontext():
            idle = cpu_seconds(eqclass)
            site.create(backlog, BACKLOG)
            if backlog:
                wait_until_quiet(eqclass, *plane)
            binds = background.enter_context(Binds(site, BACKLOG)) if backlog else None
            if workload.churn:
                background.enter_context(churning(site))
            start = _read(site, running)
            # eqclass took in the backlog while the scheduler was paused. That work is charged too.
            start.cpu["eqclass"] = idle
        created = background.enter_context(arriving(site, workload.arrivals, workload.arrivals_per_second))
        figures: dict[str, Any] = {"pods": len(backlog) + len(workload.arrivals), "bound": 0}
        if binds:
            figures |= _time_backlog(site, running, binds, len(backlog), start, cap_seconds)
        if arrived:
            arriving_seconds = len(workload.arrivals) / workload.arrivals_per_second
            arrived.wait(
                len(workload.arrivals), start.time + arriving_seconds + cap_seconds - time.monotonic()
            )
            figures |= _latencies(dict(created), dict(arrived.times))
            figures["bound"] += len(arrived.times)
    return figures | {
        "capped": figures["bound"] < figures["pods"],
        "batched": _batched(running) - batched,
        "scheduler_mb": peak_mb(scheduler),
        "eqclass_mb": peak_mb(eqclass),
    }


def _time_backlog(
    site: Site, running: Running, binds: Binds, pods: int, start: _Reading, cap_seconds: float
) -> dict[str, Any]:
    """A run that reaches the cap counts from a quarter of it, since taking in the backlog slows the start."""
    binds.wait(pods, cap_seconds / 4)
    settled = _read(site, running, binds)
    finished = binds.wait(pods, start.time + cap_seconds - time.monotonic())
    first, last = start if finished else settled, _read(site, running, binds)
    bound = last.bound - first.bound
    seconds = (max(binds.times.values()) if finished else last.time) - first.time
    figures = {"bound": last.bound, "pods_per_second": bound / seconds}
    if finished:
        event_seconds = _time_of_last_event(site, pods) - start.time
        figures |= {"seconds": seconds, "event_seconds": event_seconds}
        figures["events_per_second"] = min(pods, site.scheduled_events()) / event_seconds
    elif bound:
        figures["events_per_second"] = bound / seconds * min(1, site.scheduled_events() / last.bound)
    if bound:
        for name, total in _read(site, running).cpu.items():
            figures[f"{name}_cpu_ms"] = 1000 * (total - first.cpu[name]) / bound
        figures["eqclass_bind_cpu_ms"] = 1000 * (last.cpu["eqclass"] - first.cpu["eqclass"]) / bound
    return figures


def _time_of_last_event(site: Site, pods: int) -> float:
    deadline = time.monotonic() + _EVENTS_SECONDS
    while (now := time.monotonic()) < deadline and (site.events() < pods or site.scheduled_events() < pods):
        time.sleep(0.05)
    return now


def _time_limit(site: Site, backlog: Sequence[Replica]) -> dict[str, Any]:
    """Nothing watches, and time runs to the last answer."""
    site.create(backlog, BACKLOG)
    wait_until_quiet(site.plane.api_server, site.plane.etcd)
    start, pods = time.monotonic(), len(backlog)
    bind_all(site, backlog)
    rate = pods / (time.monotonic() - start)
    return {"pods": pods, "bound": pods, "batched": 0, "capped": False, "pods_per_second": rate}


def _latencies(created: dict[str, float], bound: dict[str, float]) -> dict[str, float]:
    """A pod that is still pending counts with its wait so far."""
    now = time.monotonic()
    waits = [1000 * (bound.get(name, now) - at) for name, at in created.items()]
    return {"median_ms": statistics.median(waits), "slowest_ms": max(waits)}


def _read(site: Site, running: Running, binds: Binds | None = None) -> _Reading:
    cpu = {
        "scheduler": cpu_seconds(running.scheduler),
        "eqclass": cpu_seconds(running.eqclass),
        "plane": cpu_seconds(site.plane.api_server) + cpu_seconds(site.plane.etcd),
    }
    return _Reading(time.monotonic(), len(binds.times) if binds else 0, cpu)


def _batched(running: Running) -> int:
    return int(running.eqclass.admin("/v1/stats")["batchBound"]) if running.eqclass else 0
