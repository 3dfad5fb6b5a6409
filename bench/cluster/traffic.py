"""Pods that come, or come and go, at a fixed pace during a measurement."""

import itertools
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from bench.cluster.owners import Replica, Template
from bench.cluster.site import Site, node_name

T = TypeVar("T")

ARRIVAL = "arrival"
CHURN_PER_SECOND = 10
# They request nothing, so that naming their node cannot overfill it.
_SHORT_LIVED = Template("short-lived", {"cpu": None, "memory": None}, "Job")


@contextmanager
def arriving(site: Site, replicas: Sequence[Replica], per_second: float) -> Iterator[dict[str, float]]:
    """Gives the time at which each was created, by name."""
    created = {}

    def create(replica: Replica) -> None:
        created[replica.name] = time.monotonic()
        site.write([replica], ARRIVAL)

    with _paced(create, replicas, per_second):
        yield created


@contextmanager
def churning(site: Site) -> Iterator[None]:
    """Each step starts one pod on some node and deletes the one before."""
    site.owners.ensure([_SHORT_LIVED])
    rng, alive = random.Random(1), []

    def replace(step: int) -> None:
        pod = site.owners.pod(_SHORT_LIVED, str(step), node_name(rng.randrange(len(site.nodes))), {})
        alive.append(site.api.create(pod)["metadata"]["name"])
        if len(alive) > 1:
            site.api.delete("Pod", alive.pop(0))

    with _paced(replace, itertools.count(), CHURN_PER_SECOND):
        yield
    for name in alive:
        site.api.delete("Pod", name)


@contextmanager
def _paced(step: Callable[[T], None], items: Iterable[T], per_second: float) -> Iterator[None]:
    start, stop = time.monotonic(), threading.Event()

    def run() -> None:
        for number, item in enumerate(items, 1):
            if stop.wait(start + number / per_second - time.monotonic()):
                return
            step(item)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            yield
        finally:
            stop.set()
        running.result()
