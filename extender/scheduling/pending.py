"""What we remember about a pod until it is bound. All of it can be rebuilt from the API server."""

from dataclasses import dataclass, field
from enum import Enum

from extender.cache.identity import ClassKey
from extender.model.pod import Pod


class Bind(Enum):
    NOT_OURS = "not ours"
    IN_FLIGHT = "in flight"
    UNKNOWN = "unknown"


@dataclass(slots=True)
class Assumption:
    node: str
    checked_as: Pod
    made_at: float
    check_at: float
    bind: Bind = Bind.NOT_OURS


@dataclass(slots=True)
class Target:
    """The node that is reserved for a steered or woken pod."""

    node: str
    since: float
    nomination_seen: bool = False
    renominations: int = 0
    nomination_refused: bool = False
    victims: frozenset[str] = frozenset()
    """Pods that we are evicting to make room. Until they are gone, nothing is nominated."""


@dataclass(slots=True)
class Seat:
    """A gang member's node in its gang's plan. It outlasts a bind that fails."""

    node: str
    firm: bool = False
    nudge_at: float = 0.0
    backoff: float = 0.0


@dataclass(slots=True)
class Search:
    """What has been tried for a pod that the scheduler could not place."""

    refused: bool = False
    """The scheduler has parked it, and counts on us to wake it."""
    excluded: set[str] = field(default_factory=set)
    """Nodes that the scheduler refused when we nominated them, or never offers."""
    offered: set[str] = field(default_factory=set)
    """Nodes that the scheduler has offered since it first refused one of ours."""
    offered_again: int = 0
    """How many it has offered since the last that was new."""
    passed_over: frozenset[str] = frozenset()
    """Nodes that fit by our predicates but were left out of a pass over the whole cluster."""
    doubted: frozenset[str] = frozenset()
    """Nodes that count as passed over if the scheduler still does not take them after a back-off."""
    strikes: int = 0
    exhausted: bool = False
    second_round: bool = False
    """It has tried every node that fits, and begun again."""
    backoff: float = 0.0
    exhausted_backoff: float = 0.0
    retry_at: float | None = None
    last_trial: tuple[str, str] | None = None
    window_missed_as: str | None = None
    """The pod's resource version in the attempt whose window held no node that fits."""
    held_back_as: str | None = None
    """The pod's resource version in the last attempt in which it had to wait for its gang or a check."""
    would_preempt_on: str = ""
    """Set if only the scheduler's filters refused it, and we vetoed its preemption while it had to wait."""
    steered_for_score: bool = False
    preempted_at: float = float("-inf")
    repeats: int = 0
    refused_at_version: int = -1


@dataclass(frozen=True, slots=True)
class Write:
    """A nomination to set or, with an empty name, to clear. None sets the wake annotation instead."""

    node: str | None


@dataclass(slots=True, eq=False)
class Pending:
    pod: Pod
    """The newest version."""
    assumption: Assumption | None = None
    target: Target | None = None
    seat: Seat | None = None
    search: Search | None = None
    told: str = ""
    """What its last refusal said it was waiting for, if that was its gang or a check."""
    passed: bool = False
    """We passed it without choosing a node, so it may hold room that only the scheduler knows of."""
    our_nomination: str = ""
    """The last node that we nominated. Any other nomination is the scheduler's."""
    clear_at: float = 0.0
    write: Write | None = None
    writing: bool = False
    known_class: tuple[Pod, int, ClassKey, str] | None = None

    @property
    def bind_unsettled(self) -> bool:
        return self.assumption is not None and self.assumption.bind is not Bind.NOT_OURS

    @property
    def nominated(self) -> str:
        return self.pod.status.nominated_node_name
