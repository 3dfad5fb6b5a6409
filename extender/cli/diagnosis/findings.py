"""What a check reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "warning"]
    check: str
    """A name that scripts may rely on."""
    cause: str
    fix: str


def error(check: str, cause: str, fix: str) -> Finding:
    return Finding("error", check, cause, fix)


def warning(check: str, cause: str, fix: str) -> Finding:
    return Finding("warning", check, cause, fix)
