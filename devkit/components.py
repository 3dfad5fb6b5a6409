"""kube-scheduler and kube-controller-manager, run against a ControlPlane."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from devkit.control_plane import ControlPlane
from devkit.process import Process, free_port
from devkit.tools import tool

LIFTED_QPS = 5000
# Node lifecycle and pod garbage collection stay off: they would evict from nodes that have no kubelet.
WORKLOAD_CONTROLLERS = ("deployment", "replicaset", "statefulset", "daemonset", "job")


class Scheduler(Process):
    def attempts(self, result: str | None = None) -> int:
        """Scheduling cycles so far: all, or those that ended "scheduled", "unschedulable" or "error"."""
        labels = {"result": result} if result else {}
        return int(self.metric("scheduler_schedule_attempts_total", **labels))


def write_scheduler_config(plane: ControlPlane, config: dict | None, path: Path) -> None:
    """Unless `config` says otherwise: no leader election, a lifted rate limit."""
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"qps": LIFTED_QPS, "burst": LIFTED_QPS},
        **(config or {}),
    }
    config["clientConnection"] = {"kubeconfig": str(plane.kubeconfig), **config["clientConnection"]}
    path.write_text(yaml.safe_dump(config))


def start_scheduler(
    plane: ControlPlane, config: dict | None = None, flags: Sequence[str] = (), wait: bool = True
) -> Scheduler:
    """Run the stock scheduler, on `config` as `write_scheduler_config` completes it."""
    config_path = plane.new_file("kube-scheduler.yaml")
    write_scheduler_config(plane, config, config_path)
    port = free_port()
    command = [
        tool("kube-scheduler", plane.version),
        f"--config={config_path}",
        *plane.serving_flags(port),
        "--authorization-always-allow-paths=/healthz,/readyz,/metrics",
        *flags,
    ]
    log = plane.new_file("kube-scheduler.log")
    return plane.run(Scheduler(command, log, f"https://127.0.0.1:{port}", plane.https()), wait)


def start_controller_manager(
    plane: ControlPlane, controllers: Sequence[str] = WORKLOAD_CONTROLLERS, flags: Sequence[str] = ()
) -> Process:
    port = free_port()
    command = [
        tool("kube-controller-manager", plane.version),
        f"--kubeconfig={plane.kubeconfig}",
        *plane.serving_flags(port),
        f"--controllers={','.join(controllers)}",
        "--leader-elect=false",
        f"--kube-api-qps={LIFTED_QPS}",
        f"--kube-api-burst={LIFTED_QPS}",
        # The default is a system directory, which the volume controllers would try to create.
        f"--flex-volume-plugin-dir={plane.directory / 'flex-volumes'}",
        *flags,
    ]
    log = plane.new_file("kube-controller-manager.log")
    return plane.run(Process(command, log, f"https://127.0.0.1:{port}", plane.https(), "/healthz"))
