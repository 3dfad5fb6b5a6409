"""The three ways to put the slow extender in front of the scheduler."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bench.cluster.setups import Running, Setup
from bench.delegate import slow
from devkit import ControlPlane, Process, free_port, scheduler_config, start_eqclass, start_scheduler
from devkit.components import LIFTED_QPS

DIRECT = "direct"
WIRINGS = (DIRECT, "place", "assist")
NAME = "licences"


@contextmanager
def wired(plane: ControlPlane, wiring: str, nodes: int) -> Iterator[tuple[Running, Process]]:
    """Every process is new, so that no cache or count carries over."""
    try:
        port = free_port()
        command, url = [sys.executable, "-P", slow.__file__, port], f"http://127.0.0.1:{port}"
        delegate = plane.run(Process(command, plane.new_file("slow.log"), url, None, "/most-asked"), False)
        running = _direct(plane, url) if wiring == DIRECT else _cached(plane, url, wiring, nodes)
        delegate.wait_ready()
        yield running, delegate
    finally:
        plane.stop_components()


def _direct(plane: ControlPlane, url: str) -> Running:
    extender = {"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True}
    return Running(Setup(), start_scheduler(plane, {"extenders": [extender]}), None)


def _cached(plane: ControlPlane, url: str, mode: str, nodes: int) -> Running:
    delegate = {"name": NAME, "url": f"{url}/filter", "nodeCacheCapable": True, "pod": {"labels": ["app"]}}
    path = plane.new_file("eqclass.json")
    path.write_text(
        json.dumps({"apiVersion": "eqclass.extender/v1", "kind": "Config", "delegates": [delegate]})
    )
    eqclass = start_eqclass(plane, ["--config", path], wait=False)
    config = scheduler_config("earlier-place" if mode == "place" else mode, eqclass.url, ["--nodes", nodes])
    scheduler = start_scheduler(
        plane, config | {"clientConnection": {"qps": LIFTED_QPS, "burst": LIFTED_QPS}}
    )
    eqclass.wait_ready()
    return Running(Setup(mode), scheduler, eqclass)
