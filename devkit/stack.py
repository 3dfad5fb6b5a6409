"""eqclass and a real scheduler that is configured to call it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from devkit.components import Scheduler, start_scheduler, write_scheduler_config
from devkit.control_plane import ControlPlane
from devkit.eqclass import Eqclass, scheduler_config


@dataclass(frozen=True)
class Stack:
    eqclass: Eqclass
    scheduler: Scheduler

    @property
    def running(self) -> bool:
        return self.eqclass.running and self.scheduler.running

    def kill(self) -> None:
        self.scheduler.kill()
        self.eqclass.kill()


def start_extender(
    plane: ControlPlane,
    mode: str,
    serve_flags: Sequence[object] = (),
    config_flags: Sequence[object] = (),
    kubeconfig: Path | None = None,
) -> tuple[Eqclass, dict]:
    """eqclass, which may not be ready yet, and the config for `start_scheduler`.

    In the mode "place" it is given that config too. In "assist" and "earlier-place" it is not.
    """
    path = plane.new_file("scheduler-config.yaml")
    flags = ["--kubeconfig", kubeconfig or plane.kubeconfig, *serve_flags]
    if mode == "place":
        flags += ["--scheduler-config", path]
    eqclass = Eqclass(flags, plane.new_file("eqclass.log"))
    config = scheduler_config(mode, eqclass.url, config_flags)
    write_scheduler_config(plane, config, path)
    return plane.run(eqclass, wait=False), config


def start_stack(
    plane: ControlPlane,
    mode: str,
    serve_flags: Sequence[object] = (),
    config_flags: Sequence[object] = (),
    kubeconfig: Path | None = None,
) -> Stack:
    """The scheduler runs on what `eqclass scheduler-config` prints. `kubeconfig` is for eqclass alone."""
    eqclass, config = start_extender(plane, mode, serve_flags, config_flags, kubeconfig)
    scheduler = start_scheduler(plane, config)
    eqclass.wait_ready()
    return Stack(eqclass, scheduler)
