"""A real Kubernetes control plane on loopback, shared by the demo, the tests and the benchmarks."""

from devkit.api import Api, ApiError
from devkit.components import Scheduler, start_controller_manager, start_scheduler
from devkit.control_plane import ControlPlane
from devkit.eqclass import Eqclass, run_eqclass, scheduler_config, start_eqclass
from devkit.process import Process, free_port, wait_for
from devkit.stack import Stack, start_extender, start_stack
from devkit.tools import DEFAULT_VERSION, PREVIOUS_VERSION, tool

__all__ = [
    "DEFAULT_VERSION",
    "PREVIOUS_VERSION",
    "Api",
    "ApiError",
    "ControlPlane",
    "Eqclass",
    "Process",
    "Scheduler",
    "Stack",
    "free_port",
    "run_eqclass",
    "scheduler_config",
    "start_controller_manager",
    "start_eqclass",
    "start_extender",
    "start_scheduler",
    "start_stack",
    "tool",
    "wait_for",
]
