"""Knows which checks each pod waits for, and writes their states: answers, and the end of each Retry."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Protocol

from extender.checks.policy import CheckPolicy, OpenChecks
from extender.checks.reports import CheckAnswer, CheckOutcome
from extender.cluster.cluster import Cluster
from extender.model.api_server import ApiError, ClusterApi
from extender.model.background import Tasks, WarnOnce
from extender.model.checks import (
    CheckConfig,
    CheckState,
    check_condition,
    check_state,
    retries_condition,
    retries_so_far,
    state_condition,
)
from extender.model.errors import BadInput, Unavailable
from extender.model.pod import Pod
from extender.model.pod_spec import Condition
from extender.model.rule_config import seconds
from extender.pods.pending import PendingPod
from extender.pods.phases import Phase
from extender.pods.tracker import PodTracker

MAX_MESSAGE_LENGTH = 1024
_MAX_WRITES = 16
# The scheduler writes to a waiting pod's status too.
_CONFLICT_TRIES = 5
_WRITE_AGAIN_SECONDS = 1.0


class Groups(Protocol):
    def queue_of(self, pod: Pod) -> str: ...
    def members_of(self, namespace: str, name: str) -> list[str] | None: ...


class Checks:
    groups: Groups

    def __init__(
        self, api: ClusterApi, cluster: Cluster, pods: PodTracker, tasks: Tasks, policy: CheckPolicy
    ) -> None:
        self.policy = policy
        self.open: dict[PendingPod, OpenChecks] = {}
        """The pending pods that have a check which is not Ready."""
        self._api, self._cluster, self._pods, self._tasks = api, cluster, pods, tasks
        self._warn_once = WarnOnce()
        pods.listeners.append(self._follow)
        self._slots = asyncio.Semaphore(_MAX_WRITES)
        self._due: dict[tuple[PendingPod, str, int], float] = {}

    def update(self, state: PendingPod) -> OpenChecks:
        """For each new version of a pending pod."""
        pod, checks = state.pod, OpenChecks()
        if self.policy.checks and pod.spec.scheduler_name in self._pods.scheduler_names:
            checks = self.policy.open_checks(pod, self.groups.queue_of(pod))
        if checks:
            self.open[state] = checks
        else:
            self.open.pop(state, None)
        return checks

    async def answer(self, answer: CheckAnswer) -> list[CheckOutcome]:
        """Raises BadInput before anything is written. Repeating a call that failed halfway is safe."""
        self._cluster.require_sync()
        state, names = self._validated(answer)
        writes = [self._answer_for(name, answer, state) for name in names]
        outcomes = await asyncio.gather(*writes, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return [each for each in outcomes if isinstance(each, CheckOutcome)]

    def run_round(self) -> None:
        now, due = self._pods.clock(), {}
        for state, checks in self.open.items():
            self._pods.vacate(state)
            for name, current in checks:
                if current is CheckState.RETRY:
                    key = (state, name, retries_so_far(state.pod, name))
                    # Kept from the first sighting, so that a repeated Retry does not prolong the wait.
                    due[key] = self._due[key] if key in self._due else now + self._delay(state.pod, name)
                    if now >= due[key]:
                        due[key] = float("inf")
                        self._tasks.start(self._end_retry(key))
        self._due = due

    def _follow(self, state: PendingPod, _: Phase) -> None:
        if not self._pods.is_current(state):
            self.open.pop(state, None)

    def _validated(self, answer: CheckAnswer) -> tuple[CheckState, list[str]]:
        known = self.policy.checks
        if answer.check not in known:
            raise BadInput(
                f"unknown check {answer.check[:64]!r}; the config has: {', '.join(known) or 'none'}"
            )
        states = {each.lower(): each for each in CheckState}
        if answer.state.lower() not in states:
            raise BadInput(f"unknown state {answer.state[:64]!r}; there are: {', '.join(CheckState)}")
        if len(answer.message) > MAX_MESSAGE_LENGTH:
            raise BadInput(f"the message is longer than {MAX_MESSAGE_LENGTH} characters")
        if bool(answer.pod) == bool(answer.gang):
            raise BadInput("give either a pod or a gang")
        if answer.pod:
            return states[answer.state.lower()], [answer.pod]
        if (names := self.groups.members_of(answer.namespace, answer.gang)) is None:
            raise BadInput(
                f"there is no gang {answer.gang[:253]!r} in the namespace {answer.namespace[:63]!r}"
            )
        return states[answer.state.lower()], names

    async def _answer_for(self, name: str, answer: CheckAnswer, wanted: CheckState) -> CheckOutcome | None:
        async with self._slots:
            for tries_left in reversed(range(_CONFLICT_TRIES)):
                try:
                    return await self._write_answer(name, answer, wanted)
                except ApiError as error:
                    if error.status not in (404, 409, 422) or not tries_left:
                        raise Unavailable(f"cannot set the check on the pod {name!r}: {error}") from None
        return None

    async def _write_answer(self, name: str, answer: CheckAnswer, wanted: CheckState) -> CheckOutcome | None:
        check = answer.check
        pod = await self._api.read_pod(answer.namespace, name)
        if pod is None:
            if answer.pod:
                raise BadInput(f"there is no pod {name[:253]!r} in the namespace {answer.namespace[:63]!r}")
            return None
        state, retries = check_state(pod, check), retries_so_far(pod, check)
        if ignored := self._why_ignored(pod, answer, wanted):
            return CheckOutcome(pod.full_name, pod.uid, state.value, retries + 1, False, ignored)
        conditions = [state_condition(check, wanted, answer.message, _now())]
        if retries and wanted is CheckState.PENDING:
            retries = 0
            conditions.append(retries_condition(check, retries, _now()))
        await self._api.set_conditions(pod.metadata, conditions)
        return CheckOutcome(pod.full_name, pod.uid, wanted.value, retries + 1, True, "")

    def _why_ignored(self, pod: Pod, answer: CheckAnswer, wanted: CheckState) -> str:
        check = answer.check
        state, retries = check_state(pod, check), retries_so_far(pod, check)
        if check not in self.policy.checks:
            raise Unavailable(f"the check {check!r} has just been taken out of the config")
        if answer.uids and pod.uid not in answer.uids:
            return "it was meant for another pod of this name"
        if pod.spec.node_name or pod.is_finished:
            return "the pod is already bound"
        if not self.policy.needs(pod, self.groups.queue_of(pod), check):
            return "the pod does not need this check"
        if answer.attempt and answer.attempt != retries + 1:
            return f"it was meant for attempt {answer.attempt}"
        if state is wanted and not (wanted is CheckState.PENDING and retries):
            return f"the check is already {state}"
        if state is CheckState.REJECTED and wanted is not CheckState.PENDING:
            return "the check is Rejected until it is reset to Pending"
        if state is CheckState.READY and wanted is CheckState.RETRY:
            return "the check is already Ready"
        return ""

    def _delay(self, pod: Pod, name: str) -> float:
        check, retries = self.policy.checks[name], retries_so_far(pod, name)
        if retries >= check.retry_limit:
            return 0.0
        backoff = min(seconds(check.max_backoff), seconds(check.backoff) * 2.0 ** min(retries, 64))
        return backoff - _age(check_condition(pod, name))

    async def _end_retry(self, key: tuple[PendingPod, str, int]) -> None:
        state, name, retries = key
        try:
            async with self._slots:
                pod, check = state.pod, self.policy.checks.get(name)
                unchanged = (check_state(pod, name), retries_so_far(pod, name)) == (CheckState.RETRY, retries)
                if check is not None and unchanged and self._pods.is_ours(pod):
                    await self._api.set_conditions(pod.metadata, _after_retry(check, retries))
        except ApiError as error:
            if error.status not in (404, 409, 422):
                message = "cannot end the Retry of the pod %r: %r"
                self._warn_once(error.status, message, state.pod.full_name, str(error))
        finally:
            if key in self._due:
                self._due[key] = self._pods.clock() + _WRITE_AGAIN_SECONDS


def _after_retry(check: CheckConfig, retries: int) -> list[Condition]:
    if retries >= check.retry_limit:
        message = f"the limit of {check.retry_limit} retries is reached"
        return [state_condition(check.name, CheckState.REJECTED, message, _now())]
    return [
        state_condition(check.name, CheckState.PENDING, f"attempt {retries + 2}", _now()),
        retries_condition(check.name, retries + 1, _now()),
    ]


def _age(condition: Condition | None) -> float:
    """At the least: the timestamp is rounded down to a second."""
    with suppress(ValueError, OverflowError):
        written = datetime.fromisoformat(condition.last_transition_time or "" if condition else "")
        return max(0.0, time.time() - written.timestamp() - 1)
    return 0.0


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
