"""What we remember about a gang. Like all state, it can be rebuilt from the API server."""

import asyncio
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf
from typing import NamedTuple

from extender.checks.policy import OpenChecks
from extender.model.gangs import GangKey
from extender.model.meta import Labels, OwnerReference
from extender.model.pod import Pod
from extender.model.pod_group import PodGroup
from extender.model.pod_spec import PodSpec
from extender.model.topology import Topology
from extender.pods.pending import PendingPod

GangPlan = dict[PendingPod, str]
"""A node for each of some members."""


class GangState(StrEnum):
    INVALID = "Invalid"
    MISSING_GROUP = "MissingPodGroup"
    INCOMPLETE = "Incomplete"
    CHECKS = "WaitingForChecks"
    GATED = "Gated"
    NO_ROOM = "NoRoom"
    FITS = "Fits"
    """Seen only where nothing is reserved: on a standby replica, or in a snapshot."""
    RESERVED = "Reserved"
    RUNNING = "Running"
    LEFT = "LeftToScheduler"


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
    """False while it has a scheduling gate other than ours, or if it is another scheduler's."""
    topology: Topology | str | None
    """A string says why its request cannot be honoured."""


class BoundMember(NamedTuple):
    node: str
    role: str
    pod_set: str
    controller: OwnerReference | None
    of_attempt: bool
    """Whether this process placed it as part of the gang's minimum."""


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
class Start:
    """One attempt to get the gang's minimum bound. It lasts as long as the gang has a plan."""

    progress_at: float
    taken: set[PendingPod] = field(default_factory=set)
    """The members that have been given their node."""
    came: GangPlan = field(default_factory=dict)
    """Those that the scheduler has asked us to bind."""
    away: set[PendingPod] = field(default_factory=set)
    """Those of them that must come again before they count."""
    decided: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when those binds may go ahead, or when the attempt is over."""


@dataclass(slots=True, eq=False)
class KeptRoom:
    """Room that is kept for a gang while other pods are still in it."""

    nodes: GangPlan
    leaving: list[str]
    """The UIDs of those pods."""
    preempts: bool
    until: float


@dataclass(slots=True)
class Wait:
    """How a complete gang's wait for room stands."""

    since: float
    candidates: list[PendingPod] = field(default_factory=list)
    """As of the last search."""
    room: KeptRoom | None = None
    budget: str = ""
    """A disruption budget that keeps it from preempting."""
    spared: dict[str, float] = field(default_factory=dict)
    """Pods that were expected to leave and did not, by UID, and until when they are taken to stay."""
    search_at: float = 0.0
    collect_at: float = 0.0
    evict_at: float = 0.0
    evict_backoff: float = 0.0


@dataclass(slots=True, eq=False)
class Gang:
    key: GangKey
    arrival: int
    created: str
    group: PodGroup | None = None
    pending: dict[PendingPod, Member] = field(default_factory=dict)
    bound: dict[str, BoundMember] = field(default_factory=dict)
    """By UID."""
    stragglers: set[str] = field(default_factory=set)
    """The UIDs of bound pods of an earlier run, which do not count."""
    succeeded: dict[str, str] = field(default_factory=dict)
    """The role of each by UID, as of the last look."""
    size: int | None = None
    queue: str = ""
    """These two are as its members state them."""
    left_to_scheduler: bool = False
    running: bool = False
    """It has reached its minimum, and its pods are placed singly."""
    controllers: set[OwnerReference | None] = field(default_factory=set)
    """Those of the members with which it did."""
    inherited: bool = False
    """It had bound members when a list first showed it, so it may have reached its minimum before."""
    changed: bool = True
    standing: Standing = field(default=Standing(GangState.INCOMPLETE))
    planned: dict[PendingPod, None] = field(default_factory=dict)
    committed: bool = False
    """A member has been placed, so no pod may take the room of the others."""
    released: bool = False
    """In assist mode: it fits, and the scheduler is choosing the nodes."""
    start: Start | None = None
    wait: Wait | None = None
    last_bound_at: float = inf
    """When a member of its minimum was last bound, while that is still incomplete."""
    planned_for: tuple[int, ...] = ()
    """The state of the cluster at the last plan."""
    plan_again_at: float = 0.0
    """No sooner, unless it changes."""
    due_at: float = inf
    """No later, even if nothing changes."""
    shortage: Shortage | None = None
    paused_until: float = 0.0
    backoff: float = 0.0
    forgive_at: float | None = None
    forgive_backoff: float = 0.0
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
    def unbound_minimum(self) -> int:
        return (self.minimum or 0) - len(self.bound) - len(self.succeeded)

    @property
    def queue_name(self) -> str:
        return (self.group.queue if self.group else "") or self.queue

    @property
    def priority(self) -> int:
        return min((member.spec.priority for member in self.pending.values()), default=0)

    def end_start(self) -> None:
        """The binds that wait for each other then fail."""
        if self.start is not None:
            self.start.decided.set()
        self.start, self.released = None, False


def of_gang(key: GangKey, reason: str) -> str:
    return f"gang {key.name[:253]}: {reason}"
