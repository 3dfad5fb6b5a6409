"""The three ways to put the slow extender in front of the scheduler."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bench.cluster.setups import Running, Setup, started
from bench.delegate import slow
from devkit import ControlPlane, Process, free_port

DIRECT = "direct"
WIRINGS = (DIRECT, "place", "assist")
NAME = "licences"


@contextmanager
def wired(plane: ControlPlane, wiring: str) -> Iterator[tuple[Running, Process]]:
    """Every process is new, so that no cache or count carries over."""
    port = free_port()
    command, url = [sys.executable, "-P", slow.__file__, port], f"http://127.0.0.1:{port}"
    delegate = plane.run(Process(command, plane.new_file("slow.log"), url, None, "/most-asked"))
    with started(plane, _setup(wiring, url)) as running:
        yield running, delegate


def _setup(wiring: str, url: str) -> Setup:
    if wiring == DIRECT:
        return Setup(
            scheduler={"extenders": [{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True}]}
        )
    delegate = {"name": NAME, "url": f"{url}/filter", "nodeCacheCapable": True, "pod": {"labels": ["app"]}}
    return Setup(wiring, config={"delegates": [delegate]})
