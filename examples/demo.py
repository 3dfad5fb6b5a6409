"""The stock scheduler places a backlog, and then the same one with eqclass. Run it with `make demo`."""

import sys
from collections import Counter

from bench.cluster.measure import BACKLOG, time_workload, warm_up
from bench.cluster.owners import Template
from bench.cluster.setups import SETUPS, started
from bench.cluster.site import ZONES, Site, open_site, standard_nodes
from bench.cluster.workloads import Workload
from devkit import DEFAULT_VERSION, Eqclass
from devkit.builders import ZONE, pod_term, spread

NODES, RUNNING = 2000, 4000
CAP_SECONDS = 120
OPT_OUT = {"eqclass.extender/heterogeneous": "true"}
WORKLOADS = {
    "Deployment, zone spread": Template("web", {"cpu": "500m", "spread": [spread({"app": "web"})]}).replicas(
        400
    ),
    "StatefulSet, anti-affinity": Template(
        "db", {"cpu": "2", "anti_affinity": [pod_term({"app": "db"})]}, "StatefulSet"
    ).replicas(400),
    "Indexed Job": Template("batch", {"cpu": "1"}, "Job").replicas(180),
    "Deployment, opted out": Template("odd", {"cpu": "250m"}, annotations=OPT_OUT).replicas(20),
}
PODS = [replica for replicas in WORKLOADS.values() for replica in replicas]


def main() -> None:
    size = f"{NODES:,} nodes and {RUNNING:,} running pods"
    print(f"Starting Kubernetes {DEFAULT_VERSION} on loopback with {size} ...", flush=True)
    with open_site(standard_nodes(NODES)) as site:
        site.grow(RUNNING)
        stock = place_backlog(site, "stock", "The stock scheduler")
        place = place_backlog(site, "place", "The same scheduler with eqclass")
    print(f"\nWith eqclass it was {stock / place:.1f} times as fast. No placement broke a rule.")


def place_backlog(site: Site, setup: str, title: str) -> float:
    """Returns the seconds to the last bind."""
    print(f"\n{title} ...", flush=True)
    with started(site.plane, SETUPS[setup]) as running:
        warm_up(site, running)
        figures = time_workload(site, running, Workload(PODS), CAP_SECONDS)
        check(not figures["capped"], f"only {figures['bound']} pods were bound in {CAP_SECONDS} s")
        pods = site.pods(BACKLOG)
        check(not (violations := site.checker.violations(pods)), "; ".join(violations[:3]))
        line = "{pods:,} pods bound in {seconds:.1f} s: {pods_per_second:,.0f} pods per second".format_map(
            figures
        )
        print(line + (f", {figures['batched']:,} of them in batches" if running.eqclass else ""))
        if running.eqclass:
            show_workloads(site, running.eqclass, pods)
    site.delete(BACKLOG)
    return figures["seconds"]


def show_workloads(site: Site, eqclass: Eqclass, pods: list[dict]) -> None:
    zone_of = {node["metadata"]["name"]: node["metadata"]["labels"][ZONE] for node in site.nodes}
    print(f"\n{'workload':<28}{'pods':>4}  {'class':<10}{'nodes':>5}  per zone")
    for title, (replica, *_) in WORKLOADS.items():
        own = [pod for pod in pods if pod["metadata"]["labels"]["app"] == replica.template.name]
        # Without its node name a pod is as the scheduler saw it.
        nodes = [pod["spec"].pop("nodeName") for pod in own]
        answers = [eqclass.admin("/v1/classify", {"pod": pod}) for pod in own[::10]]
        classes = {"(none)" if each["optedOut"] else each["classId"][:8] for each in answers}
        check(len(classes) == 1, f"{replica.template.name} is in {len(classes)} classes")
        counts = Counter(zone_of[node] for node in nodes)
        per_zone = " / ".join(str(counts[zone]) for zone in ZONES)
        print(f"{title:<28}{len(own):>4}  {classes.pop():<10}{len(set(nodes)):>5}  {per_zone}")


def check(holds: bool, complaint: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {complaint}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print("\nInterrupted; everything is stopped.", file=sys.stderr)
        sys.exit(130)
