"""eqclass and the scheduler, each behind a proxy, and the checks that follow a fault."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from devkit import ControlPlane, Eqclass, Stack, scheduler_config, start_scheduler, wait_for
from devkit.components import write_scheduler_config
from examples.inventory.service import Inventory
from tests.faults.burst import BURST, PATIENCE_SECONDS, Burst
from tests.faults.proxy import Proxy

BOUND_BEFORE_THE_FAULT, HELD_AT_THE_FAULT = 6, 24
# With some to spare, for the pods that the scheduler calls about.
_BINDS_TO_BEGIN = BOUND_BEFORE_THE_FAULT + HELD_AT_THE_FAULT + 6
# A scheduler that is paused, or cut off on a busy machine, must not lose its lease by chance.
ELECTION = {"leaseDuration": "150s", "renewDeadline": "120s", "retryPeriod": "200ms"}


@dataclass(frozen=True)
class Setup:
    name: str
    mode: str = "place"
    flags: Sequence[str] = ()
    """Of `scheduler-config`."""
    standby: bool = False
    delegate: bool = False


DEFAULT = Setup("default")
FAIL_OPEN = Setup("fail open", flags=("--fail-open",))
REPLICATED = Setup("two replicas", standby=True, delegate=True)
EARLIER = Setup("earlier config", "earlier-place")


@dataclass(frozen=True)
class Recovery:
    """Seconds from the end of a fault."""

    ready: float
    bound: float
    settled: float
    """Until eqclass held nothing more than the cluster does."""


class Site:
    def __init__(
        self, plane: ControlPlane, burst: Burst, setup: Setup, proxies: Sequence[Proxy], inventory: Inventory
    ) -> None:
        self.plane, self.api, self.burst, self.setup = plane, plane.api, burst, setup
        self.outage_seconds = 0.0
        self.proxy, self._scheduler_proxy = proxies
        self.binder_proxy = self.proxy if setup.mode == "place" else self._scheduler_proxy
        self.inventory = inventory
        inventory.installed = {("cad", each["metadata"]["name"]) for each in burst.nodes}
        self.expire_lease()
        self._lead(self._start_replica())
        if setup.standby:
            self.wait(self._lease, "the first replica to lead")
            self._standby = self._start_replica()

    def survive(self, fault: Callable[["Site"], None]) -> Recovery:
        """Brings the fault about in a burst. It returns when it is over, and every promise must then hold."""
        # After a fault eqclass may answer one pod at a time for a while.
        assert any(self._begin() for _ in range(10)), "no batch began"
        try:
            fault(self)
        finally:
            self.proxy.release()
        ended = time.monotonic()
        self.burst.send_rest()
        self.wait(self.eqclass.ready, "eqclass to be ready")
        ready = time.monotonic() - ended
        self.wait(self.burst.is_bound, "every placeable pod to be bound", 0.2)
        bound = time.monotonic() - ended
        assert not (broken := self.burst.violations()), broken
        self._wait_for_stats(self.burst.expected_stats())
        # Without batches, only a failed bind of the scheduler's own leaves the mark, as it does in stock.
        if self.setup.mode == "place":
            self.wait(lambda: not self.burst.marked_unscheduled(), "every bound pod to say so", 0.2)
        settled = time.monotonic() - ended
        assert not (broken := self.burst.violations()), broken
        assert self.stats()["auditMismatches"] == 0, "a cached answer differed from a fresh one"
        assert "Traceback" not in self.eqclass.log(), self.eqclass.log()[-5000:]
        return Recovery(ready, bound, settled)

    def go_on(self) -> None:
        """With the fault in place: lets the held binds go, and creates the other pods."""
        self.proxy.release()
        self.burst.send_rest()

    def expire_lease(self) -> None:
        """Spares the next scheduler the wait for a holder that is dead."""
        if self._lease():
            self.api.delete("Lease", "kube-scheduler", "kube-system")

    def swap_replicas(self) -> Stack:
        """Returns the one that led so far."""
        standby, self._standby = self._standby, Stack(self.eqclass, self.scheduler)
        self._lead(standby)
        return self._standby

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

    def _begin(self) -> bool:
        """Returns True in the middle of a batch: some binds are stored, some held, and some only planned."""
        self.empty()
        self.proxy.hold_batch(after=BOUND_BEFORE_THE_FAULT)
        # It finds a backlog when it comes to, however fast the machine is.
        with self.scheduler.paused():
            self._wait_for_stats({"pendingPods": self.burst.begin()})
        if self.setup.mode != "place":
            return bool(self.wait(lambda: self.api.placements(BURST), "the burst to begin", 0.01))
        self.wait(lambda: len(self.proxy.binds) >= _BINDS_TO_BEGIN, "the first binds", 0.002)
        # A large workload is bound in one run, and no fault changes the spread pods.
        held = self.proxy.held
        if len(held) < HELD_AT_THE_FAULT or all(each.pod.startswith("web") for each in held):
            self.proxy.release()
            return False
        return True

    def _start_replica(self) -> Stack:
        plane, setup, path = self.plane, self.setup, self.plane.new_file("scheduler-config.yaml")
        flags = ["--kubeconfig", self.proxy.kubeconfig, "--audit", "1"]
        if setup.mode == "place":
            flags += ["--scheduler-config", path]
        if setup.delegate:
            rules = {"apiVersion": "eqclass.extender/v1", "kind": "Config"}
            flags += ["--config", plane.new_file("config.json")]
            flags[-1].write_text(json.dumps(rules | {"delegates": [self.inventory.delegate]}))
        eqclass = Eqclass(flags, plane.new_file("eqclass.log"))
        if setup.standby:
            # Both schedulers have this machine's name, so each eqclass must go by who calls it.
            eqclass.command[:0] = ["env", "HOSTNAME=replica"]
        config = scheduler_config(setup.mode, eqclass.url, setup.flags) | {"leaderElection": ELECTION}
        config["clientConnection"]["kubeconfig"] = str(self._scheduler_proxy.kubeconfig)
        write_scheduler_config(plane, config, path)
        return Stack(plane.run(eqclass, wait=False), start_scheduler(plane, config))

    def _lead(self, replica: Stack) -> None:
        self.eqclass, self.scheduler = replica.eqclass, replica.scheduler

    def _lease(self) -> list[dict]:
        return self.api.list("Lease", "kube-system", fields="metadata.name=kube-scheduler")

    def _wait_for_stats(self, expected: dict[str, int]) -> None:
        self.wait(
            lambda: self.eqclass.ready() and expected.items() <= self.stats().items(),
            f"eqclass to be ready and count {expected}",
        )


@contextmanager
def open_site(plane: ControlPlane, setup: Setup, *, size: int, seed: int) -> Iterator[Site]:
    plane.reset()
    burst = Burst(plane.api, size, seed)
    burst.create_cluster()
    with Proxy(plane) as for_eqclass, Proxy(plane) as for_scheduler, Inventory() as inventory:
        try:
            yield Site(plane, burst, setup, (for_eqclass, for_scheduler), inventory)
        finally:
            plane.stop_components()
