"""What the size of the window costs where only a few nodes score well."""

from dataclasses import replace

from bench.cluster.owners import Template
from bench.cluster.results import rounded
from bench.cluster.run import progress
from bench.cluster.setups import Setup
from bench.cluster.site import Site
from bench.quality.nodes import CORES, FAVOURITE
from bench.quality.placing import place_all
from devkit import builders as b

PACKED_PER_NODE = 8
# Neither has a controller, whose default spreading would pull against the scorer that is measured.
# The favourites have room for many times the pods that prefer them.
_PREFERENCE = [(100, b.node_term(b.expression(FAVOURITE, "Exists")))]
_PREFERRING = Template("preferring", {"cpu": "10m", "preferred_nodes": _PREFERENCE}, kind=None)
_SHARE = CORES // PACKED_PER_NODE
_PACKED = Template("packed", {"cpu": _SHARE, "memory": f"{4 * _SHARE}Gi"}, kind=None)


def sweep(site: Site, pods: int, steer_margin: int) -> dict[str, dict]:
    setups = {
        "stock": Setup(),
        "place, window 100": Setup("earlier-place"),
        "place, window 250": Setup("earlier-place", window=250),
        "place, all nodes": Setup("earlier-place", window=len(site.nodes)),
        f"place, window 100, steerMargin {steer_margin}": Setup("earlier-place", steer_margin=steer_margin),
    }
    results = {}
    for name, setup in setups.items():
        progress(f"preference and packing: {name}")
        results[name] = {"preference": _preference(site, setup, pods), "packing": _packing(site, setup, pods)}
    return results


def _preference(site: Site, setup: Setup, pods: int) -> dict:
    favourites = {node["metadata"]["name"] for node in site.nodes if FAVOURITE in node["metadata"]["labels"]}
    outcome = place_all(site, setup, _PREFERRING.replicas(pods))
    met = sum(pod["spec"]["nodeName"] in favourites for pod in outcome.bound)
    return rounded({"met_percent": 100 * met / pods} | outcome.figures)


def _packing(site: Site, setup: Setup, pods: int) -> dict:
    outcome = place_all(site, replace(setup, strategy="MostAllocated"), _PACKED.replicas(pods))
    used = len({pod["spec"]["nodeName"] for pod in outcome.bound})
    return rounded({"nodes_used": used, "fewest_possible": -(-pods // PACKED_PER_NODE)} | outcome.figures)
