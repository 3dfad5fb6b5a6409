"""External checks: which pods need one, and its state as the pod's conditions hold it."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field

from extender.model.meta import Labels
from extender.model.pod import Pod
from extender.model.pod_spec import Condition
from extender.model.rule_config import Duration, Name, Section

CONDITION_PREFIX = "eqclass.extender/"
# A condition of its own, since a controller that answers overwrites the whole of the check's.
RETRIES_PREFIX = "retries.eqclass.extender/"


class CheckState(StrEnum):
    PENDING = "Pending"
    READY = "Ready"
    RETRY = "Retry"
    REJECTED = "Rejected"


class SelectorExpression(Section, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class PodSelector(Section, frozen=True):
    match_labels: Labels = field(default_factory=dict)
    match_expressions: tuple[SelectorExpression, ...] = ()


class CheckConfig(Section, frozen=True):
    """An approval from outside, for the pods that match all of selector, namespaces and queues."""

    name: Name
    selector: PodSelector = PodSelector()
    namespaces: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    queues: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    backoff: Duration = "30s"
    max_backoff: Duration = "30m"
    retry_limit: Annotated[int, Meta(ge=0)] = 3


def check_condition(pod: Pod, check: str) -> Condition | None:
    return pod.status.condition(CONDITION_PREFIX + check)


def check_state(pod: Pod, check: str) -> CheckState:
    condition = check_condition(pod, check)
    if condition is not None and condition.status == "True":
        return CheckState.READY
    if condition is not None and condition.status == "False" and condition.reason in ("Retry", "Rejected"):
        return CheckState(condition.reason)
    return CheckState.PENDING


def retries_so_far(pod: Pod, check: str) -> int:
    condition = pod.status.condition(RETRIES_PREFIX + check)
    text = condition.message if condition else ""
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else 0


def state_condition(check: str, state: CheckState, message: str, time: str) -> Condition:
    status = {CheckState.READY: "True", CheckState.PENDING: "Unknown"}.get(state, "False")
    return Condition(CONDITION_PREFIX + check, status, state.value, message, time)


def retries_condition(check: str, retries: int, time: str) -> Condition:
    return Condition(RETRIES_PREFIX + check, "True", "Counted", str(retries), time)
