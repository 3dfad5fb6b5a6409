"""One backlog, and one invalidation, on one wiring."""

import time
from dataclasses import dataclass

from bench.cluster.binds import Binds
from bench.cluster.measure import BACKLOG, time_workload, warm_up
from bench.cluster.owners import Template
from bench.cluster.setups import Running
from bench.cluster.site import Site, node_name
from bench.cluster.workloads import Workload
from bench.delegate.slow import WAITING, is_licensed
from bench.delegate.wiring import NAME, wired
from devkit import Process, wait_for
from extender.client import Client

_APP = Template("licensed")


@dataclass(frozen=True)
class Measurement:
    wiring: str
    pods_per_second: float
    bound: int
    most_asked: int
    """The most times that the extender was asked about any one node for the backlog."""
    wake_seconds: float | None
    violations: list[str]


def measure(site: Site, wiring: str, pods: int, cap_seconds: float) -> Measurement:
    """Leaves the site as it found it."""
    granted = node_name(len(site.nodes) // 2)
    with wired(site.plane, wiring) as (running, delegate):
        warm_up(site, running)
        wake_seconds = _time_invalidation(site, running, delegate, granted) if running.eqclass else None
        figures = time_workload(site, running, Workload(_APP.replicas(pods)), cap_seconds)
        most_asked = delegate.http.request("GET", f"{delegate.url}/most-asked").json().get(_APP.name, 0)
    placed = site.pods(BACKLOG, WAITING)
    violations = site.checker.violations(placed)
    for pod in placed:
        node, waited = pod["spec"].get("nodeName"), pod["metadata"]["labels"]["app"] == WAITING
        if node and not (node == granted if waited else is_licensed(node)):
            violations.append(f"licence: {pod['metadata']['name']} is on {node}")
    site.delete(BACKLOG, WAITING)
    return Measurement(
        wiring, figures["pods_per_second"], figures["bound"], most_asked, wake_seconds, violations
    )


def _time_invalidation(site: Site, running: Running, delegate: Process, node: str) -> float:
    """From the call to the bind, for a pod that the extender had refused on every node."""
    site.create(Template(WAITING).replicas(1), WAITING)
    with Client(running.eqclass.grpc_address) as eqclass, Binds(site, WAITING) as binds:
        wait_for(lambda: running.scheduler.attempts("unschedulable"), what="the pod to be refused")
        wait_for(lambda: eqclass.stats().refused_pods, what="eqclass to have asked about every node")
        delegate.http.request("POST", f"{delegate.url}/grant/{node}")
        start = time.monotonic()
        eqclass.invalidate(predicates=[NAME], nodes=[node])
        binds.wait(1, 10)
    return min(binds.times.values()) - start if binds.times else float("inf")
