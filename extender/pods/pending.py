"""What we remember about a pod until it is bound. Losing it costs only time."""

from dataclasses import dataclass, field

from extender.cache.identity import ClassKey
from extender.model.pod import Pod
from extender.pods.phases import QUEUED, Assumed, Binding, Phase, Planned


@dataclass(slots=True)
class Attempts:
    """What the scheduler's failed attempts have taught us, and when to bring about the next."""

    excluded: frozenset[str] = frozenset()
    """Nodes that the scheduler refused when we nominated them, or never offers."""
    offered: frozenset[str] = frozenset()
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
    repeats: int = 0
    refused_at_version: int = -1


@dataclass(slots=True)
class Nomination:
    """Our request that the scheduler try a steered or planned pod on its node."""

    node: str
    since: float
    active: bool = True
    """False while a planned pod waits to be nominated again, at `again_at`."""
    stored: bool = False
    failing: bool = False
    refused: bool = False
    seen: bool = False
    renewals: int = 0
    again_at: float = 0.0
    pause: float = 0.0


@dataclass(slots=True, eq=False)
class PendingPod:
    pod: Pod
    """The newest version."""
    arrival: int
    order: tuple[int, str, int] = field(init=False)
    """Lower goes first, as in the scheduler's queue."""
    phase: Phase = QUEUED
    planned: Planned | None = None
    """Its place in its gang's plan, to which it returns if its bind fails."""
    attempts: Attempts = field(default_factory=Attempts)
    nomination: Nomination | None = None
    our_nomination: str = ""
    """The last node that we nominated. Any other nomination is the scheduler's."""
    steered_for_score: bool = False
    preempted_at: float = float("-inf")
    stuck_victims: frozenset[str] = frozenset()
    """Pods that we evicted for it, and that never left."""
    failed_binds: int = 0
    known_class: tuple[Pod, int, ClassKey] | None = None

    def __post_init__(self) -> None:
        self.order = -self.pod.spec.priority, self.pod.metadata.creation_timestamp or "", self.arrival

    @property
    def nominated(self) -> str:
        return self.pod.status.nominated_node_name

    @property
    def is_placed(self) -> bool:
        """Whether it has its node, and only the bind is missing."""
        return isinstance(self.phase, (Assumed, Binding))
