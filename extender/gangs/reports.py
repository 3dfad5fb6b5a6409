"""What the admin API returns about gangs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GangSummary:
    namespace: str
    name: str
    convention: str
    queue: str
    state: str
    waiting_for: str
    minimum: int
    """0 while it is not known."""
    bound: int
    succeeded: int
    pending_pods: list[str]


@dataclass(frozen=True)
class GangList:
    gangs: list[GangSummary]
