"""The vectorised form: numpy over many nodes at once."""

from collections.abc import Mapping
from typing import Any, ClassVar

from extender.plugin import Cluster, Codes, Pod, Predicate, Where, failing

SENSITIVE = "example.com/latency-sensitive"


class QuietNode(Predicate[int]):
    """Keeps a latency-sensitive pod off nodes whose CPU would be mostly spoken for."""

    messages = ("node(s) were too busy",)
    depends_on_pods = True  # It reads `used`.
    max_percent: ClassVar[int]

    @classmethod
    def configure(cls, settings: Mapping[str, Any]) -> None:
        percent = settings.get("maxCpuPercent", 50)
        if settings.keys() - {"maxCpuPercent"} or type(percent) is not int or not 0 < percent <= 100:
            raise ValueError("the only setting is maxCpuPercent, from 1 to 100")
        cls.max_percent = percent

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> int | None:
        if pod.metadata.labels.get(SENSITIVE) != "true":
            return None
        return dict(pod.demand.amounts).get("cpu", 0)

    def evaluate(self, rows: Where) -> Codes:
        limit = self.nodes.allocatable["cpu"][rows] * (self.max_percent / 100)
        return failing(self.nodes.used["cpu"][rows] > limit - self.fragment)
