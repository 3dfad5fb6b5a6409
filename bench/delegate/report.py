"""The measurements as a table, against their targets."""

from collections.abc import Sequence
from statistics import median

from bench.delegate.measure import Measurement
from bench.delegate.wiring import DIRECT, WIRINGS

TARGET_RATIO = 20
TARGET_WAKE_SECONDS = 2
_HEADINGS = (
    "Wiring",
    "Pods/s",
    f"Times direct (target {TARGET_RATIO})",
    "Most asks of a node (target 1)",
    f"Invalidation to bind, s (target {TARGET_WAKE_SECONDS})",
    "Violations",
)


def report(measurements: Sequence[Measurement]) -> str:
    """Rates and times are medians, with their range."""
    direct = median(each.pods_per_second for each in measurements if each.wiring == DIRECT)
    rows = [_HEADINGS, ["---"] * len(_HEADINGS)]
    for wiring in WIRINGS:
        own = [each for each in measurements if each.wiring == wiring]
        rates, asks = [each.pods_per_second for each in own], max(each.most_asked for each in own)
        judged = ["", str(asks), ""]
        if wakes := [each.wake_seconds for each in own if each.wake_seconds is not None]:
            ratio = median(rates) / direct if direct else float("nan")
            judged = [
                _judge(f"{ratio:.1f}", ratio >= TARGET_RATIO),
                _judge(str(asks), asks <= 1),
                _judge(_spread(wakes, 2), max(wakes) <= TARGET_WAKE_SECONDS),
            ]
        rows.append([wiring, _spread(rates, 1), *judged, str(sum(len(each.violations) for each in own))])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _spread(values: Sequence[float], digits: int) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def _judge(text: str, met: bool) -> str:
    return f"{text}, {'met' if met else 'MISSED'}"
