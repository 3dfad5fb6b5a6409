"""Which measurements a run takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.cluster import targets
from bench.cluster.results import Size
from bench.cluster.setups import DEFAULT_SETUPS, SETUPS
from bench.cluster.workloads import WORKLOADS

# The ceiling would bind these pods anywhere at once, which bounds nothing.
_BEYOND_THE_CEILING = ("steered", "behind-refused")
_FULL_SIZE_SETUPS = ("stock", "stock-1pct", "place", "ceiling")
_FULL_SIZE_WORKLOADS = ("anti-affinity", "spread")


@dataclass(frozen=True)
class Plan:
    sizes: Sequence[Size]
    setups: Sequence[str] | None
    workloads: Sequence[str] | None
    repeats: range
    full: bool
    targets_only: bool
    pods: int
    refused: int
    cap_seconds: float

    def at(self, size: Size) -> dict[str, list[str]]:
        """The workloads of each set-up."""
        brief = size.running >= targets.FULL.running and not self.full
        chosen = {}
        for setup in self.setups or (_FULL_SIZE_SETUPS if brief else DEFAULT_SETUPS):
            workloads = [
                workload
                for workload in self.workloads or (_FULL_SIZE_WORKLOADS if brief else WORKLOADS)
                if not (SETUPS[setup].ceiling and workload in _BEYOND_THE_CEILING)
                and (not self.targets_only or targets.is_needed(size, workload, setup))
            ]
            if workloads:
                chosen[setup] = workloads
        return chosen

    def count(self) -> int:
        return len(self.repeats) * sum(len(each) for size in self.sizes for each in self.at(size).values())
