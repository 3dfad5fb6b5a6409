"""The async form: one question to another service for many nodes."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import aiohttp

from extender.plugin import AsyncPredicate, Cluster, NodeView, Pod

HOURS = "example.com/runs-for-hours"


class Maintenance(AsyncPredicate[int]):
    """Keeps a long job off nodes that go down before it ends. Time moves the answer, so give it a `ttl`."""

    url: ClassVar[str]
    """Answers a GET with the hours until each planned outage: {"node-1": 6}."""

    @classmethod
    def configure(cls, settings: Mapping[str, Any]) -> None:
        if settings.keys() != {"url"} or not str(settings["url"]).startswith(("http://", "https://")):
            raise ValueError("it needs an http or https `url`, and nothing else")
        cls.url = settings["url"]

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> int | None:
        hours = pod.metadata.annotations.get(HOURS)
        return None if hours is None else int(hours)

    async def check(self, nodes: Sequence[NodeView]) -> Mapping[str, str]:
        async with aiohttp.request("GET", self.url, raise_for_status=True) as response:
            planned: dict[str, float] = await response.json()
        due = (node.name for node in nodes if planned.get(node.name, self.fragment) < self.fragment)
        return dict.fromkeys(due, "node(s) were due for maintenance")
