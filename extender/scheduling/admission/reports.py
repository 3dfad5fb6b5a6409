"""What the admin API takes and returns about gangs and checks."""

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
class CheckAnswer:
    check: str
    state: str
    namespace: str
    pod: str = ""
    gang: str = ""
    uids: frozenset[str] = frozenset()
    attempt: int = 0
    message: str = ""


@dataclass(frozen=True)
class CheckOutcome:
    pod: str
    """namespace/name"""
    uid: str
    state: str
    attempt: int
    changed: bool
    ignored_because: str


@dataclass(frozen=True)
class GangList:
    gangs: list[GangSummary]


@dataclass(frozen=True)
class CheckOutcomes:
    pods: list[CheckOutcome]
