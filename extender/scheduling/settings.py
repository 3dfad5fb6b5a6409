"""How one engine is set up."""

from dataclasses import dataclass

from extender.model.config import DEFAULT_CONFIG, Config
from extender.model.profile import SchedulerSetup


@dataclass(frozen=True)
class Settings:
    config: Config = DEFAULT_CONFIG
    scheduler_names: tuple[str, ...] = ("default-scheduler",)
    audit_fraction: float = 0.0
    preempt: bool = False
    scheduler: SchedulerSetup | None = None
    """What `--scheduler-config` says. Without it, pods are answered one at a time."""
    batch: bool = True
    live: bool = True
    """False with a snapshot, where no watch confirms an assumption and no scheduler can be woken."""
