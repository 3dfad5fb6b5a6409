"""A real kube-scheduler places four workloads through eqclass. Run it with `make demo`."""

import sys
import time
from collections import Counter

from devkit import (
    DEFAULT_VERSION,
    Api,
    ControlPlane,
    Eqclass,
    scheduler_config,
    start_controller_manager,
    start_eqclass,
    start_scheduler,
    wait_for,
)
from devkit.builders import deployment, indexed_job, node, pod_term, spread, stateful_set

NODES = 1000
ZONES = {f"node-{index}": f"zone-{'abc'[index % 3]}" for index in range(NODES)}
OPT_OUT = {"eqclass.extender/heterogeneous": "true"}
REPLICAS = {"web": 600, "db": 200, "batch": 180, "odd": 20}
PODS = sum(REPLICAS.values())
WORKLOADS = {
    "Deployment, zone spread": deployment(
        "web", REPLICAS["web"], cpu="500m", spread=[spread({"app": "web"})]
    ),
    "StatefulSet, anti-affinity": stateful_set(
        "db", REPLICAS["db"], cpu="2", anti_affinity=[pod_term({"app": "db"})]
    ),
    "Indexed Job": indexed_job("batch", REPLICAS["batch"], cpu="1"),
    "Deployment, opted out": deployment("odd", REPLICAS["odd"], cpu="250m", annotations=OPT_OUT),
}


def main() -> None:
    print(f"Starting Kubernetes {DEFAULT_VERSION} on loopback with {NODES:,} nodes ...", flush=True)
    with ControlPlane() as plane:
        create_backlog(plane)
        eqclass = start_eqclass(plane)
        seconds = schedule_backlog(plane, eqclass)
        show_workloads(plane.api, eqclass)
        show_totals(eqclass, seconds)
        show_invalidation(plane.api, eqclass)


def create_backlog(plane: ControlPlane) -> None:
    """Before the scheduler starts, so that the rate measured is its own and not the controllers'."""
    plane.api.create_many(node(name, zone=zone) for name, zone in ZONES.items())
    start_controller_manager(plane)
    plane.api.create_many(WORKLOADS.values())
    wait_for(lambda: len(plane.api.list("Pod")) == PODS, 90, "the controllers to create the pods", 0.5)


def schedule_backlog(plane: ControlPlane, eqclass: Eqclass) -> float:
    """Returns the seconds from the scheduler's first call to the last bind."""
    start_scheduler(plane, scheduler_config("earlier-place", eqclass.url), wait=False)
    wait_for(lambda: eqclass.admin("/v1/stats")["classes"], 90, "the scheduler's first call", 0.02)
    started = time.monotonic()
    wait_for(lambda: eqclass.admin("/v1/stats")["boundPods"] == PODS, 90, "every pod to be bound")
    return time.monotonic() - started


def show_workloads(api: Api, eqclass: Eqclass) -> None:
    print(f"\n{'workload':<28}{'pods':>4}  {'class':<10}placement")
    for title, workload in WORKLOADS.items():
        app = workload["metadata"]["name"]
        pods = api.list("Pod", labels=f"app={app}")
        # Without its node name a pod is as the scheduler sent it.
        nodes = [pod["spec"].pop("nodeName") for pod in pods]
        answers = [eqclass.admin("/v1/classify", {"pod": pod}) for pod in pods]
        classes = {"(none)" if each["optedOut"] else each["classId"][:8] for each in answers}
        check(len(classes) == 1, f"{app} is in {len(classes)} classes")
        placement = checked_placement(app, nodes)
        print(f"{title:<28}{len(pods):>4}  {classes.pop():<10}{placement}")


def checked_placement(app: str, nodes: list[str]) -> str:
    if app == "web":
        counted = Counter(ZONES[name] for name in nodes)
        per_zone = [counted[zone] for zone in sorted(set(ZONES.values()))]
        check(max(per_zone) - min(per_zone) <= 1, f"web's zones are skewed: {per_zone}")
        return " / ".join(map(str, per_zone)) + " per zone"
    if app == "db":
        check(len(set(nodes)) == len(nodes), "two db pods share a node")
    return f"on {len(set(nodes))} nodes"


def show_totals(eqclass: Eqclass, seconds: float) -> None:
    stats = eqclass.admin("/v1/stats")
    hits, misses, bypasses = (int(stats[name]) for name in ("hits", "misses", "bypasses"))
    print(f"\n{PODS:,} pods bound in {seconds:.1f} s: {PODS / seconds:.0f} pods per second")
    print(
        f"{stats['classes']} classes, hit rate {hits / (hits + misses):.1%}"
        f" ({hits} hits, {misses} misses; {bypasses} opted out)"
    )


def show_invalidation(api: Api, eqclass: Eqclass) -> None:
    before = eqclass.admin("/v1/stats")
    dropped = eqclass.admin("/v1/invalidate", {"all": True})["invalidated"]
    api.patch("Deployment", "web", {"spec": {"replicas": REPLICAS["web"] + 30}})
    wait_for(lambda: eqclass.admin("/v1/stats")["boundPods"] == PODS + 30, what="the new pods to be bound")
    after = eqclass.admin("/v1/stats")
    hits, misses = (int(after[name] - before[name]) for name in ("hits", "misses"))
    check(misses == 1, f"{misses} misses after the invalidation")
    print(f"POST /v1/invalidate dropped {dropped} classes; 30 more web pods: {misses} miss, {hits} hits")


def check(holds: bool, complaint: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {complaint}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print("\nInterrupted; everything is stopped.", file=sys.stderr)
        sys.exit(130)
