"""What we remember about a gang. Like all state, it can be rebuilt from the API server."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from extender.checks.policy import OpenChecks
from extender.model.gangs import GangKey
from extender.model.meta import Labels
from extender.model.pod import Pod
from extender.model.pod_group import PodGroup
from extender.model.pod_spec import PodSpec
from extender.pods.pending import PendingPod


class GangState(StrEnum):
    INVALID = "Invalid"
    MISSING_GROUP = "MissingPodGroup"
    INCOMPLETE = "Incomplete"
    CHECKS = "WaitingForChecks"
    NO_ROOM = "NoRoom"
    FITS = "Fits"
    """Seen only where nothing is reserved: on a standby replica, or in a snapshot."""
    RESERVED = "Reserved"
    RUNNING = "Running"


class Standing(NamedTuple):
    state: GangState
    reason: str = ""


class Member(NamedTuple):
    """All that a plan reads of a pending member, so that any other update to the pod causes no new plan."""

    spec: PodSpec
    labels: Labels
    role: str
    queue: str
    size: int | None
    problem: str
    """Why it is left out of its gang."""
    open_checks: OpenChecks
    schedulable: bool
    """False while it is gated, or if it is another scheduler's."""


@dataclass(slots=True)
class Shortage:
    """What the last plan found no room for."""

    roles: list[tuple[Pod, int]]
    """A pod of each, and how many there are."""
    wanted: int
    priority: int
    outdated_at: float
    confirmed_for: tuple[int, ...] = ()


@dataclass(slots=True, eq=False)
class Gang:
    key: GangKey
    arrival: int
    created: str
    group: PodGroup | None = None
    pending: dict[PendingPod, Member] = field(default_factory=dict)
    bound: dict[str, str] = field(default_factory=dict)
    """The role of each, by UID."""
    succeeded: dict[str, str] = field(default_factory=dict)
    """Likewise, as of the last look."""
    size: int | None = None
    queue: str = ""
    """These two are as its members state them."""
    running: bool = False
    """It has reached its minimum, and its pods are placed singly."""
    inherited: bool = False
    """It had bound members when a list first showed it, so it may have reached its minimum before."""
    changed: bool = True
    standing: Standing = field(default=Standing(GangState.INCOMPLETE))
    planned: dict[PendingPod, None] = field(default_factory=dict)
    committed: bool = False
    """A member has been placed, so no pod may take the room of the others."""
    progress_at: float = 0.0
    planned_for: tuple[int, ...] = ()
    """The state of the cluster at the last plan."""
    plan_again_at: float = 0.0
    shortage: Shortage | None = None
    paused_until: float = 0.0
    released_until: float = 0.0
    backoff: float = 0.0
    forgive_at: float | None = None
    asking: bool = False
    find_succeeded_at: float | None = None
    """When to look for members that have succeeded."""
    knows_succeeded: bool = False

    @property
    def minimum(self) -> int | None:
        return self.minimum_for(self.size)

    def minimum_for(self, size: int | None) -> int | None:
        return size if size is not None or self.group is None else self.group.minimums.get(self.key.part)

    @property
    def queue_name(self) -> str:
        return (self.group.queue if self.group else "") or self.queue

    @property
    def priority(self) -> int:
        return min((member.spec.priority for member in self.pending.values()), default=0)


def of_gang(key: GangKey, reason: str) -> str:
    return f"gang {key.name[:253]}: {reason}"
