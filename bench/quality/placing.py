"""Has one set-up place one backlog on an empty cluster."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from bench.cluster.measure import BACKLOG, time_backlog, warm_up
from bench.cluster.owners import Replica
from bench.cluster.setups import Running, Setup, started
from bench.cluster.site import Site
from bench.cluster.workloads import Workload

CAP_SECONDS = 90
# Longer than the first back-off, so that a pod about to be retried is not counted as pending.
STILL_SECONDS = 2


@dataclass(frozen=True)
class Outcome:
    pods: list[dict]
    figures: dict

    @property
    def bound(self) -> list[dict]:
        return [pod for pod in self.pods if pod["spec"].get("nodeName")]


def place_all(site: Site, setup: Setup, backlog: Sequence[Replica], unplaceable: int = 0) -> Outcome:
    site.owners.ensure(replica.template for replica in backlog)
    with started(site.plane, setup, len(site.nodes)) as running:
        warm_up(site, running)
        figures = time_backlog(site, running, Workload(backlog), CAP_SECONDS, len(backlog) - unplaceable)
        if unplaceable:
            _wait_until_still(running)
    pods = site.pods(BACKLOG)
    site.delete(BACKLOG)
    kept = {name: figures[name] for name in ("pods_per_second", "steered")}
    pending = sum(not pod["spec"].get("nodeName") for pod in pods)
    return Outcome(pods, kept | {"pending": pending, "violations": site.checker.violations(pods)})


def _wait_until_still(running: Running) -> None:
    previous = None
    while (scheduled := running.scheduler.attempts("scheduled")) != previous:
        previous = scheduled
        time.sleep(STILL_SECONDS)
