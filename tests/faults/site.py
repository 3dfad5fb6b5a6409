"""eqclass and the scheduler, each behind a proxy, and the checks that follow a fault."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from devkit import ControlPlane, scheduler_config, start_eqclass, start_scheduler, wait_for
from tests.faults.burst import PATIENCE_SECONDS, Burst
from tests.faults.proxy import Proxy


@dataclass(frozen=True)
class Recovery:
    """Seconds from the end of a fault."""

    ready: float
    bound: float
    settled: float
    """Until eqclass held nothing more than the cluster does."""


class Site:
    def __init__(self, plane: ControlPlane, burst: Burst, proxies: Sequence[Proxy], bind_verb: bool) -> None:
        self.plane, self.api, self.burst, self.bind_verb = plane, plane.api, burst, bind_verb
        self.outage_seconds = 0.0
        self.proxy, scheduler_proxy = proxies
        self.binder_proxy = self.proxy if bind_verb else scheduler_proxy
        self.eqclass = start_eqclass(plane, ["--audit", "1"], self.proxy.kubeconfig, wait=False)
        config = scheduler_config("earlier-place", self.eqclass.url, ["--bind"] * bind_verb)
        config["clientConnection"]["kubeconfig"] = str(scheduler_proxy.kubeconfig)
        self.scheduler = start_scheduler(plane, config)

    def survive(self, fault: Callable[["Site"], None]) -> Recovery:
        """Brings the fault about in a burst. It returns when it is over, and every promise must then hold."""
        self.empty()
        self.burst.begin()
        fault(self)
        ended = time.monotonic()
        self.burst.send_rest()
        self.wait(self.eqclass.ready, "eqclass to be ready")
        ready = time.monotonic() - ended
        self.wait(self.burst.is_bound, "every placeable pod to be bound", 0.2)
        bound = time.monotonic() - ended
        assert not (broken := self.burst.violations()), broken
        self._wait_for_stats(self.burst.expected_stats())
        settled = time.monotonic() - ended
        assert not (broken := self.burst.violations()), broken
        assert self.stats()["auditMismatches"] == 0, "a cached answer differed from a fresh one"
        assert "Traceback" not in self.eqclass.log(), self.eqclass.log()[-5000:]
        return Recovery(ready, bound, settled)

    def linger(self) -> None:
        """Keeps a fault up for longer than it takes to strike. Only the soak has the time."""
        time.sleep(self.outage_seconds)

    def empty(self) -> None:
        for process in (self.plane.api_server, self.eqclass, self.scheduler):
            if not process.running:
                process.start()
        self._wait_for_stats(self.burst.clear())

    def stats(self) -> dict:
        return self.eqclass.admin("/v1/stats")

    def wait(self, condition: Callable, what: str, interval: float = 0.05):
        try:
            return wait_for(condition, PATIENCE_SECONDS, what, interval)
        except TimeoutError as error:
            for each in self.api.list("Pod", fields="spec.nodeName=")[:8]:
                error.add_note(f"pending: {each['metadata']['name']} {each['status']}")
            error.add_note(str(self.stats()) if self.eqclass.running else "eqclass is not running")
            error.add_note(self.eqclass.log()[-3000:])
            raise

    def _wait_for_stats(self, expected: dict[str, int]) -> None:
        self.wait(
            lambda: self.eqclass.ready() and expected.items() <= self.stats().items(),
            f"eqclass to be ready and count {expected}",
        )


@contextmanager
def open_site(plane: ControlPlane, *, bind_verb: bool, size: int, seed: int) -> Iterator[Site]:
    plane.reset()
    burst = Burst(plane.api, size, seed)
    burst.create_cluster()
    with Proxy(plane) as for_eqclass, Proxy(plane) as for_scheduler:
        try:
            yield Site(plane, burst, (for_eqclass, for_scheduler), bind_verb)
        finally:
            plane.stop_components()
