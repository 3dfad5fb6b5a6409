"""Sets a scenario up on the real control plane, and observes what becomes of it."""

import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from devkit import ControlPlane, Process, Stack, start_controller_manager, start_stack, wait_for
from devkit.api import WIPED_KINDS
from devkit.builders import HOSTNAME, node, pod, taint, toleration
from devkit.chart import role_kubeconfig
from devkit.components import WORKLOAD_CONTROLLERS

PATIENCE_SECONDS = 60
# Longer than the first back-off of the scheduler and of eqclass, so that a retry loop cannot hide in it.
QUIET_SECONDS = 1.5
DEVICE_KINDS = ("ResourceClaim", "ResourceSlice", "DeviceClass")
# The chart's `rbac.owners`: the custom kinds that own pods in these tests.
CUSTOM_OWNERS = [{"apiGroups": ["example.com"], "resources": ["flocks"]}]


class Rig:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.api = plane.api
        self.mode = "place"
        self._stack: Stack | None = None
        self._options: tuple = ()
        self._controllers: Process | None = None
        self._markers = itertools.count()
        self._log_read = 0

    def empty(self) -> None:
        self.api.reset((*WIPED_KINDS, *DEVICE_KINDS))

    def start(
        self,
        objects: Iterable[dict],
        mode: str = "",
        *,
        serve: Sequence[str] = (),
        config: Sequence[str] = (),
        kubeconfig: Path | None = None,
    ) -> None:
        """Returns once eqclass and the scheduler have seen the objects. Counts start from here.

        Without `kubeconfig`, eqclass has just the rights that the chart gives it for these flags.
        """
        kubeconfig = kubeconfig or role_kubeconfig(self.plane, serve, config, CUSTOM_OWNERS)
        options = (mode or self.mode, tuple(serve), tuple(config), kubeconfig)
        if self._stack is not None and not (self._stack.running and options == self._options):
            self._stack.kill()
            self._stack = None
        for _, same_kind in itertools.groupby(objects, key=lambda obj: obj["kind"]):
            self.api.create_many(same_kind)
        if self._stack is None:
            self._stack, self._options, self._log_read = start_stack(self.plane, *options), options, 0
        self.eqclass, self.scheduler = self._stack.eqclass, self._stack.scheduler
        self._pass_a_marker()
        self.eqclass.admin("/v1/invalidate", {"all": True})
        self.restart_counts()

    def start_controllers(self) -> None:
        if self._controllers is None or not self._controllers.running:
            names = (*WORKLOAD_CONTROLLERS, "ephemeral-volume")
            self._controllers = start_controller_manager(self.plane, names)

    def restart_counts(self) -> None:
        self._start_stats = self.stats()
        self._start_attempts = self.scheduler.attempts()
        self._start_writes = self._all_writes()

    def stats(self) -> dict:
        return self.eqclass.admin("/v1/stats")

    def counted(self, total: str) -> int:
        return int(self.stats()[total] - self._start_stats[total])

    def attempts(self) -> int:
        return self.scheduler.attempts() - self._start_attempts

    def writes(self) -> int:
        """Nominations and wake annotations sent by eqclass."""
        return self._all_writes() - self._start_writes

    def new_log(self) -> str:
        log = self._stack.eqclass.log() if self._stack else ""
        unread, self._log_read = log[self._log_read :], len(log)
        return unread

    def class_of(self, obj: dict) -> str:
        return self.eqclass.admin("/v1/classify", {"pod": obj})["classId"]

    def nomination(self, name: str) -> str:
        return self.api.get("Pod", name)["status"].get("nominatedNodeName", "")

    def reason(self, name: str) -> str:
        conditions = self.api.get("Pod", name)["status"].get("conditions", [])
        return "".join(each["message"] for each in conditions if each.get("reason") == "Unschedulable")

    def staying(self, labels: str = "") -> set[str]:
        """The pods that are neither gone nor terminating."""
        pods = self.api.list("Pod", labels=labels)
        return {each["metadata"]["name"] for each in pods if "deletionTimestamp" not in each["metadata"]}

    def wait(self, condition: Callable, what: str, interval: float = 0.05):
        try:
            return wait_for(condition, PATIENCE_SECONDS, what, interval)
        except TimeoutError as error:
            for each in self.api.list("Pod", fields="spec.nodeName=")[:5]:
                error.add_note(f"pending: {each['metadata']['name']} {each['status']}")
            error.add_note(str(self.stats()) if self.eqclass.running else "eqclass is not running")
            raise

    def node_of(self, name: str) -> str:
        """Waits until the pod is bound."""
        return self.wait(lambda: self.api.get("Pod", name)["spec"].get("nodeName"), f"{name} to be bound")

    def bound(self, count: int, labels: str = "") -> dict[str, str]:
        """Waits until at least so many pods are bound."""

        def enough() -> dict[str, str]:
            placements = self.api.placements(labels)
            return placements if len(placements) >= count else {}

        return self.wait(enough, f"{count} bound pods", interval=0.25)

    def place(self, obj: dict) -> str:
        return self.node_of(self.api.create(obj)["metadata"]["name"])

    def refuse(self, obj: dict) -> str:
        """Creates a pod that is expected to stay pending, and returns the reason."""
        name = self.api.create(obj)["metadata"]["name"]
        return self.wait(lambda: self.reason(name), f"{name} to be refused")

    def wait_until_quiet(self, seconds: float = QUIET_SECONDS) -> None:
        """Until the scheduler has made no attempt for so long."""

        def quiet() -> bool:
            before = self.attempts()
            time.sleep(seconds)
            return self.attempts() == before

        self.wait(quiet, "the scheduler to come to rest")

    def wait_until_nothing_is_held(self) -> None:
        """Well within the 30 s after which an assumption would be checked and dropped anyway."""

        def settled() -> bool:
            stats = self.stats()
            return stats["assumedPods"] == stats["reservedPods"] == 0

        wait_for(settled, 15, "every assumption and reservation to end")

    def _all_writes(self) -> int:
        return int(self.eqclass.metric("eqclass_api_requests_total", method="PATCH"))

    def _pass_a_marker(self) -> None:
        """Watches are ordered: whoever placed the newest pod on the newest node has seen the others."""
        name = f"marker-{next(self._markers)}"
        self.api.create(node(name, taints=[taint(name)]))
        self.place(pod(name, node_selector={HOSTNAME: name}, tolerations=[toleration(name)]))
        self.api.delete("Node", name)
        self.api.delete("Pod", name)
        expected = len(self.api.list("Node")), len(self.api.placements())

        def caught_up() -> bool:
            stats = self.stats()
            return (stats["nodes"], stats["boundPods"]) == expected and not stats["assumedPods"]

        self.wait(caught_up, "eqclass to see the cluster")
