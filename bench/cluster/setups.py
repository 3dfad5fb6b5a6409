"""The schedulers that are compared, and starting one."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from devkit import (
    ControlPlane,
    Eqclass,
    Process,
    Scheduler,
    free_port,
    scheduler_config,
    start_eqclass,
    start_scheduler,
)
from devkit.components import LIFTED_QPS


@dataclass(frozen=True)
class Setup:
    mode: str | None = None
    """As for `eqclass scheduler-config`. None: no extender."""
    percentage: int | None = None
    window: int | None = None
    bind: bool = False
    opted_out: bool = False
    ceiling: bool = False
    all_filters: bool = False
    strategy: str = "LeastAllocated"
    steer_margin: int | None = None

    @property
    def annotations(self) -> dict[str, str] | None:
        return {"eqclass.extender/heterogeneous": "true"} if self.opted_out else None


DEFAULT_SETUPS = {
    "stock": Setup(),
    "stock-1pct": Setup(percentage=1),
    "assist": Setup("assist"),
    "place": Setup("earlier-place"),
    "place-bind": Setup("earlier-place", bind=True),
    "place-opted-out": Setup("earlier-place", opted_out=True),
    "ceiling": Setup("earlier-place", ceiling=True),
}
SETUPS = DEFAULT_SETUPS | {
    "place-window-500": Setup("earlier-place", window=500),
    "place-all-filters": Setup("earlier-place", all_filters=True),
}


@dataclass(frozen=True)
class Running:
    setup: Setup
    scheduler: Scheduler
    extender: Process | None

    @property
    def eqclass(self) -> Eqclass | None:
        return self.extender if isinstance(self.extender, Eqclass) else None


@contextmanager
def started(plane: ControlPlane, setup: Setup, nodes: int) -> Iterator[Running]:
    try:
        extender = _start_extender(plane, setup)
        config = _extended(setup, extender.url, nodes) if extender else _stock(setup)
        config["clientConnection"] = {"qps": LIFTED_QPS, "burst": LIFTED_QPS}
        scheduler = start_scheduler(plane, config)
        if extender:
            extender.wait_ready()
        yield Running(setup, scheduler, extender)
    finally:
        plane.stop_components()


def _start_extender(plane: ControlPlane, setup: Setup) -> Process | None:
    if setup.mode is None:
        return None
    if setup.ceiling:
        port = free_port()
        script = Path(__file__).with_name("ceiling.py")
        command = [sys.executable, "-P", script, port, plane.kubeconfig]
        return plane.run(Process(command, plane.new_file("ceiling.log"), f"http://127.0.0.1:{port}"), False)
    scoring = {"strategy": setup.strategy, "steerMargin": setup.steer_margin}
    path = plane.new_file("eqclass.json")
    path.write_text(json.dumps({"apiVersion": "eqclass.extender/v1", "kind": "Config", "scoring": scoring}))
    return start_eqclass(plane, ["--config", path], wait=False)


def _stock(setup: Setup) -> dict:
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": setup.strategy}}}
    config: dict = {"profiles": [{"schedulerName": "default-scheduler", "pluginConfig": [fit]}]}
    if setup.percentage:
        config["percentageOfNodesToScore"] = setup.percentage
    return config


def _extended(setup: Setup, url: str, nodes: int) -> dict:
    flags: list[object] = ["--nodes", nodes]
    if setup.window:
        flags += ["--window", setup.window]
    if setup.bind:
        flags.append("--bind")
    if setup.all_filters:
        flags.append("--all-filters")
    return scheduler_config(setup.mode, url, flags)
