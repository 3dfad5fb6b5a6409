"""The raw results file, which several runs can add to."""

import json
import os
import platform
import re
import statistics
import subprocess
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

from devkit import DEFAULT_VERSION

_IDENTITY = ("nodes", "running", "workload", "setup", "repeat")


class Size(NamedTuple):
    nodes: int
    running: int

    def __str__(self) -> str:
        return f"{self.nodes:,} nodes, {self.running:,} running pods"


class Summary(NamedTuple):
    median: float
    low: float
    high: float


class Results:
    def __init__(self, measurements: Iterable[dict] = (), environment: dict | None = None) -> None:
        self.measurements = list(measurements)
        self.environment = environment or {}

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))

    def write(self, path: Path) -> None:
        write_json(path, {"environment": self.environment, "measurements": self.measurements})

    def add(self, measurement: dict) -> None:
        """It replaces an earlier one of the same size, workload, set-up and repeat."""
        kept = [old for old in self.measurements if any(old[key] != measurement[key] for key in _IDENTITY)]
        self.measurements = [*kept, measurement]

    def sizes(self) -> list[Size]:
        return sorted({Size(each["nodes"], each["running"]) for each in self.measurements})

    def repeats(self, size: Size, workload: str, setup: str) -> list[dict]:
        wanted = {**size._asdict(), "workload": workload, "setup": setup}.items()
        return [each for each in self.measurements if wanted <= each.items()]

    def summary(self, size: Size, workload: str, setup: str, figure: str) -> Summary | None:
        values = [
            each[figure] for each in self.repeats(size, workload, setup) if each.get(figure) is not None
        ]
        return Summary(statistics.median(values), min(values), max(values)) if values else None


def write_json(path: Path, content: dict) -> None:
    """Through a rename, so that a run cut off here keeps the file it had."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps(content, indent=1) + "\n")
    draft.replace(path)


def rounded(figures: dict[str, Any]) -> dict[str, Any]:
    return {name: round(value, 3) if isinstance(value, float) else value for name, value in figures.items()}


def environment() -> dict[str, Any]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "kubernetes": DEFAULT_VERSION,
        "python": platform.python_version(),
        "eqclass": version("eqclass-extender"),
        "commit": _commit(),
        "libraries": {name: version(name) for name in ("aiohttp", "msgspec", "numpy", "uvloop")},
    }


def _commit() -> str | None:
    command = ["git", "-C", Path(__file__).parent, "rev-parse", "--short", "HEAD"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
