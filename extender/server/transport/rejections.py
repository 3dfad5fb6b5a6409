"""Requests and connections that are turned away before any route sees them."""

import logging
import time
from enum import Enum

from grpc import StatusCode
from prometheus_client import CollectorRegistry, Counter

log = logging.getLogger(__name__)

_LOG_EVERY_SECONDS = 60.0


class Reason(Enum):
    """The HTTP status, and the gRPC code."""

    MALFORMED = 400, StatusCode.INVALID_ARGUMENT
    TOKEN = 401, StatusCode.UNAUTHENTICATED
    ORIGIN = 403, StatusCode.PERMISSION_DENIED
    STALLED = 408, StatusCode.DEADLINE_EXCEEDED
    TOO_LARGE = 413, StatusCode.INVALID_ARGUMENT
    CONTENT_TYPE = 415, StatusCode.INVALID_ARGUMENT
    HOST = 421, StatusCode.PERMISSION_DENIED
    BUSY = 429, StatusCode.RESOURCE_EXHAUSTED
    TLS = 525, StatusCode.UNAVAILABLE

    def __init__(self, status: int, code: StatusCode) -> None:
        self.status = status
        self.code = code


class Rejected(Exception):
    """The message quotes no credential and no body."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def too_busy(limit: int) -> Rejected:
    return Rejected(Reason.BUSY, f"eqclass is at its limit of {limit} requests at once")


class Rejections:
    """Counts each, and logs one a minute per port and reason, so that a stranger cannot fill the log."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._counter = Counter(
            "eqclass_requests_refused",
            "Requests and connections turned away by a guard or a limit.",
            ["port", "reason"],
            registry=registry,
        )
        self._quiet_until: dict[tuple[str, Reason], float] = {}

    def note(self, port: str, peer: object, rejected: Rejected) -> None:
        label = rejected.reason.name.lower()
        self._counter.labels(port, label).inc()
        if (now := time.monotonic()) >= self._quiet_until.get((port, rejected.reason), 0.0):
            self._quiet_until[port, rejected.reason] = now + _LOG_EVERY_SECONDS
            fields = {"port": port, "reason": label}
            log.warning("--%s refused %s: %s", port, peer, rejected, extra=fields)
