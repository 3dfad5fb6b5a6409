"""The metrics of `serve --shadow`."""

from collections.abc import Iterator, Mapping

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector


class ShadowMetrics(Collector):
    def __init__(self, verdicts: Mapping[str, int]) -> None:
        self._verdicts = verdicts

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily(
            "eqclass_shadow_placements", "The stock scheduler's placements, as judged.", labels=["verdict"]
        )
        for verdict, count in self._verdicts.items():
            family.add_metric([verdict], count)
        yield family
