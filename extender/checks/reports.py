"""What the admin API takes and returns about checks."""

from dataclasses import dataclass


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
class CheckOutcomes:
    pods: list[CheckOutcome]
