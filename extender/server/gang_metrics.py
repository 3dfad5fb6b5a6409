"""The metrics of gangs and checks."""

from collections import Counter
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import TypeVar

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from extender.gangs.gang import GangState
from extender.scheduling.engine import Engine

S = TypeVar("S", bound=StrEnum)

# A queue's name is free text of a pod's author.
MAX_QUEUES = 50
MAX_QUEUE_LENGTH = 253
OTHER_QUEUES = "(other)"


class GangMetrics(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[Metric]:
        roster = self._engine.gangs.roster
        # A standby replica plans nothing, so it does not know their states.
        gangs = list(roster.gangs.values()) if self._engine.pods.leading else []
        busiest = dict(Counter(gang.queue_name for gang in gangs).most_common(MAX_QUEUES))
        counts = Counter(
            (
                gang.queue_name[:MAX_QUEUE_LENGTH] if gang.queue_name in busiest else OTHER_QUEUES,
                GangState.RUNNING if gang.running else gang.standing.state,
            )
            for gang in gangs
        )
        yield _gauge("eqclass_gangs", "Gangs that have an unfinished member.", ["queue", "state"], counts)
        waiting = Counter(check for checks in self._engine.checks.open.values() for check in checks)
        meaning = "Pending pods with a check that is not Ready."
        yield _gauge("eqclass_pods_awaiting_check", meaning, ["check", "state"], waiting)


def _gauge(name: str, meaning: str, labels: list[str], counts: Mapping[tuple[str, S], int]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=labels)
    for values, count in sorted(counts.items()):
        family.add_metric(list(map(str, values)), count)
    return family
