"""Has a running set-up place a scenario's pods."""

from collections.abc import Sequence

from bench.cluster.binds import Binds
from bench.cluster.measure import BACKLOG
from bench.cluster.owners import Replica
from bench.cluster.probes import wait_until_quiet
from bench.cluster.setups import Running
from bench.cluster.site import Site

CAP_SECONDS = 120
# Longer than the first back-off, so that a pod about to be retried is not counted as pending.
STILL_SECONDS = 2


def place_all(site: Site, running: Running, replicas: Sequence[Replica], as_backlog: bool) -> list[dict]:
    """Returns the pods as they end up, and deletes them."""
    # One by one, so that their ages are in this order too.
    for replica in replicas:
        site.prepare([replica], BACKLOG)
    wait_until_quiet(running.scheduler, running.eqclass)
    with Binds(site, BACKLOG, or_refusals=True) as tried, Binds(site, BACKLOG) as binds:
        if as_backlog:
            with running.scheduler.paused():
                for replica in replicas:
                    site.write([replica], BACKLOG)
                wait_until_quiet(running.eqclass, site.plane.api_server)
            _wait(tried, len(replicas))
        else:
            for count, replica in enumerate(replicas, 1):
                site.write([replica], BACKLOG)
                _wait(tried, count)
        previous = None
        while previous != (previous := len(binds.times)) and not binds.wait(len(replicas), STILL_SECONDS):
            pass
    pods = site.pods(BACKLOG)
    site.delete(BACKLOG)
    return pods


def _wait(tried: Binds, count: int) -> None:
    if not tried.wait(count, CAP_SECONDS):
        raise TimeoutError(f"only {len(tried.times)} of {count} pods were tried")
