"""Whether the scheduler's silence is a fault.

Pending pods alone do not show that: the scheduler does not call about a pod that its own filters refuse.
"""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime

from extender.insight.answers import Explanation
from extender.insight.census import Members, census
from extender.insight.storage import unbound_claims
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.scheduling.engine import Engine

QUIET_SECONDS = 120
# For a pod that has lost its gates or fits again. By default the scheduler backs off for 10 s at most.
RETRY_SECONDS = 30
# Each costs an explanation at every poll.
_CLASSES_EXPLAINED = 16


class Silence:
    def __init__(self, engine: Engine, explain: Callable[[Members, Pace], Awaitable[Explanation]]) -> None:
        self._engine, self._explain = engine, explain
        self._due_since: dict[str, float] = {}
        """By UID, when a poll first saw that the pod should be retried."""

    async def overdue_pods(self) -> int:
        """How many the scheduler should have called about, if it has made no call for minutes."""
        engine = self._engine
        expects_calls = engine.settings.live and engine.synced and engine.pods.leading
        if not expects_calls or engine.seconds_since_last_call < QUIET_SECONDS:
            self._due_since = {}
            return 0
        pace, now, overdue, due = Pace(), engine.clock(), 0, list[Pod]()
        classes = sorted(await census(engine), key=lambda each: -len(each.pods))
        for index, members in enumerate(classes):
            refused = []
            for pod in filter(_enters_the_queue, members.pods):
                await pace()
                scheduled = pod.status.condition("PodScheduled")
                if pod.is_unschedulable:
                    refused.append(pod)
                elif scheduled is not None and scheduled.reason == "SchedulingGated":
                    due.append(pod)
                else:
                    age = age_seconds([pod]) or 0
                    overdue += age >= QUIET_SECONDS and not self._may_be_binding(pod, age)
            if refused and index < _CLASSES_EXPLAINED:
                found = await self._explain(members, pace)
                due += refused if found.feasible_nodes and not (found.waiting or found.not_evaluated) else ()
        self._due_since = {pod.uid: self._due_since.get(pod.uid, now) for pod in due}
        return overdue + sum(now - since >= RETRY_SECONDS for since in self._due_since.values())

    def _may_be_binding(self, pod: Pod, age: int) -> bool:
        """Between its call and its bind, a pod can wait minutes for a volume to be provisioned."""
        engine = self._engine
        return age > engine.seconds_since_last_call and bool(unbound_claims(pod, engine.cluster))


def _enters_the_queue(pod: Pod) -> bool:
    """The scheduler keeps the others out, or may: until their claims exist or their group is complete."""
    spec = pod.spec
    grouped = spec.scheduling_group is not None or spec.workload_ref is not None
    return not (pod.metadata.deletion_timestamp or spec.scheduling_gates or spec.resource_claims or grouped)


def age_seconds(pods: list[Pod]) -> int | None:
    """That of the oldest."""
    # The API server writes them all in UTC, so they sort as text.
    with suppress(ValueError, OverflowError):
        oldest = min(filter(None, (pod.metadata.creation_timestamp for pod in pods)))
        return int(time.time() - datetime.fromisoformat(oldest).timestamp())
    return None
