"""Which measurements a run takes."""

from collections.abc import Sequence
from typing import NamedTuple

from bench.cluster.results import Size
from bench.cluster.targets import LARGE, LIMIT_WORKLOAD, MEDIUM, SMALL


class Row(NamedTuple):
    size: Size
    setup: str
    workload: str
    repeats: int


def _rows(size: Size, setup: str, repeats: int, *workloads: str) -> list[Row]:
    return [Row(size, setup, workload, repeats) for workload in workloads]


_COMPARED = (
    *("plain", "anti-affinity", "spread", "soft", "mix", "claims"),
    *("distinct", "opted-out", "not-batched", "idle", "steady"),
)
# The slowest rows are not repeated, so that all of them take about 40 minutes on two cores.
PUBLISHED = [
    *_rows(SMALL, "limit", 3, LIMIT_WORKLOAD),
    *_rows(SMALL, "place", 3, *_COMPARED, "gang", "urgent"),
    *_rows(SMALL, "place", 1, "behind-anti-affinity", "behind-check"),
    *_rows(SMALL, "stock", 3, *_COMPARED),
    *_rows(SMALL, "stock-1pct", 3, "plain"),
    *_rows(MEDIUM, "limit", 3, LIMIT_WORKLOAD),
    *_rows(MEDIUM, "place", 3, "anti-affinity", "mix"),
    *_rows(MEDIUM, "stock", 3, "anti-affinity", "mix"),
    *_rows(LARGE, "limit", 3, LIMIT_WORKLOAD),
    *_rows(LARGE, "place", 3, "anti-affinity"),
    *_rows(LARGE, "place", 1, "large-backlog"),
    *_rows(LARGE, "stock", 3, "anti-affinity"),
]


def choose(
    sizes: Sequence[Size] | None,
    setups: Sequence[str] | None,
    workloads: Sequence[str] | None,
    repeats: int | None,
) -> list[Row]:
    """The published rows that match. If both set-ups and workloads are named, every pair of them."""
    rows = []
    for size in sizes or ((SMALL,) if setups and workloads else (SMALL, MEDIUM, LARGE)):
        if setups and workloads:
            for setup in setups:
                rows += _rows(size, setup, 1, *([LIMIT_WORKLOAD] if setup == "limit" else workloads))
            continue
        like = size if size in (MEDIUM, LARGE) else SMALL
        rows += [
            row._replace(size=size)
            for row in PUBLISHED
            if row.size == like
            and (not setups or row.setup in setups)
            and (not workloads or row.workload in workloads)
        ]
    return [row._replace(repeats=repeats or row.repeats) for row in rows]
