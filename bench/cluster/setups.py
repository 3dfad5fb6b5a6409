"""The schedulers that are compared, and starting one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from devkit import ControlPlane, Eqclass, Scheduler, start_extender, start_scheduler
from devkit.components import LIFTED_QPS


@dataclass(frozen=True)
class Setup:
    mode: str | None = None
    """As for `eqclass scheduler-config`. None: no eqclass."""
    flags: tuple[str, ...] = ()
    """More flags of that command."""
    scheduler: dict | None = field(default_factory=dict)
    """The scheduler's config before eqclass is added. None: no scheduler."""
    config: dict = field(default_factory=dict)
    """Sections of eqclass's own config."""


SETUPS = {
    "stock": Setup(),
    "stock-1pct": Setup(scheduler={"percentageOfNodesToScore": 1}),
    "place": Setup("place"),
    "fail-open": Setup("place", ("--fail-open",)),
    "all-filters": Setup("place", ("--all-filters",)),
    "assist": Setup("assist"),
    "limit": Setup(scheduler=None),
}


@dataclass(frozen=True)
class Running:
    scheduler: Scheduler | None
    eqclass: Eqclass | None = None


@contextmanager
def started(plane: ControlPlane, setup: Setup) -> Iterator[Running]:
    """Every scheduler has the same lifted rate limit."""
    try:
        eqclass, config = _start_eqclass(plane, setup) if setup.mode else (None, setup.scheduler)
        scheduler = None if config is None else start_scheduler(plane, config)
        if eqclass:
            eqclass.wait_ready()
        yield Running(scheduler, eqclass)
    finally:
        plane.stop_components()


def _start_eqclass(plane: ControlPlane, setup: Setup) -> tuple[Eqclass, dict]:
    own, flags = plane.new_file("eqclass.json"), [*setup.flags]
    own.write_text(json.dumps({"apiVersion": "eqclass.extender/v1", "kind": "Config", **setup.config}))
    if setup.scheduler:
        header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
        limit = {"qps": LIFTED_QPS, "burst": LIFTED_QPS}
        base = plane.new_file("base.json")
        base.write_text(json.dumps(header | {"clientConnection": limit} | setup.scheduler))
        flags += ["--from", base]
    return start_extender(plane, setup.mode, ["--config", own], flags)
