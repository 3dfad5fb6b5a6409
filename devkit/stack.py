"""eqclass and a real scheduler that is configured to call it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from devkit.components import Scheduler, start_scheduler
from devkit.control_plane import ControlPlane
from devkit.eqclass import Eqclass, scheduler_config, start_eqclass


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


def start_stack(
    plane: ControlPlane,
    mode: str,
    serve_flags: Sequence[object] = (),
    config_flags: Sequence[object] = (),
    kubeconfig: Path | None = None,
) -> Stack:
    """The scheduler runs on what `eqclass scheduler-config` prints. `kubeconfig` is for eqclass alone."""
    eqclass = start_eqclass(plane, serve_flags, kubeconfig, wait=False)
    scheduler = start_scheduler(plane, scheduler_config(mode, eqclass.url, config_flags))
    eqclass.wait_ready()
    return Stack(eqclass, scheduler)
