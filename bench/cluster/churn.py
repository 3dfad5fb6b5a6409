"""Unrelated pods that come and go while a backlog is placed."""

import itertools
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bench.cluster.owners import Replica, Template
from bench.cluster.site import ROLE, Site, node_name

CHURN = "churn"
PODS_PER_SECOND = 10
# They request nothing, so that naming their node cannot overfill it.
_TEMPLATE = Template("short-lived", {"cpu": None, "memory": None}, "Job")


@contextmanager
def churning(site: Site) -> Iterator[None]:
    """Each step starts one pod on some node and deletes the one before. The last is left behind."""
    site.owners.ensure([_TEMPLATE])
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(_churn, site, stop)
        try:
            yield
        finally:
            stop.set()
        running.result()


def _churn(site: Site, stop: threading.Event) -> None:
    rng, start, previous = random.Random(1), time.monotonic(), None
    for step in itertools.count():
        if stop.wait(start + step / PODS_PER_SECOND - time.monotonic()):
            return
        replica = Replica(_TEMPLATE, step, {"node": node_name(rng.randrange(len(site.nodes)))})
        created = site.api.create(site.owners.pod(replica, {ROLE: CHURN}))
        if previous:
            site.api.delete("Pod", previous)
        previous = created["metadata"]["name"]
