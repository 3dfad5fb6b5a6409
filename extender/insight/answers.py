"""What the questions take and return. eqclass.proto has the same fields, and describes them."""

from dataclasses import dataclass, field
from enum import StrEnum

from extender.scheduling.answers import ClassSummary


class Verdict(StrEnum):
    FITS = "fits"
    UNSURE = "unsure"
    WAITING = "waiting"
    TOO_LARGE = "too-large"
    FRAGMENTED = "fragmented"
    FULL = "full"
    BLOCKED = "blocked"
    NO_NODES = "no-nodes"
    BOUND = "bound"


@dataclass(frozen=True)
class Reason:
    predicate: str
    reason: str
    nodes: int
    examples: list[str]


@dataclass(frozen=True)
class Change:
    predicate: str
    change: str
    nodes: int


@dataclass(frozen=True)
class Blocker:
    predicate: str
    reason: str
    detail: str


@dataclass(frozen=True)
class NodeReport:
    node: str
    blockers: list[Blocker]


@dataclass(frozen=True)
class Score:
    scorer: str
    node: int
    runner_up: int


@dataclass(frozen=True)
class Choice:
    chosen_by: str
    node: str
    runner_up: str = ""
    scores: list[Score] = field(default_factory=list)


@dataclass(frozen=True)
class Explanation:
    pod: str
    class_id: str
    verdict: Verdict
    summary: str
    total_nodes: int
    feasible_nodes: int = 0
    reasons: list[Reason] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    nearest_misses: list[NodeReport] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    not_evaluated: list[str] = field(default_factory=list)
    per_node: list[NodeReport] = field(default_factory=list)
    scheduler_message: str = ""
    opted_out_by: str = ""
    choice: Choice | None = None


@dataclass(frozen=True)
class PendingClass:
    pods: list[str]
    owners: list[str]
    explanation: Explanation


@dataclass(frozen=True)
class PendingReport:
    classes: list[PendingClass]
    pending_pods: int
    omitted_classes: int


@dataclass(frozen=True)
class ShapeCapacity:
    name: str
    class_id: str
    replicas: int
    at_least: bool
    nodes: int
    zones: dict[str, int]
    reasons: list[Reason]
    wanted: int | None = None
    summary: str = ""
    changes: list[Change] = field(default_factory=list)
    left_over: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Placement:
    shape: str
    node: str
    replicas: int


@dataclass(frozen=True)
class BlockingBudget:
    name: str
    pods: int
    reason: str


@dataclass(frozen=True)
class Capacity:
    replicas: int
    fits: bool
    order_dependent: bool
    total_nodes: int
    shapes: list[ShapeCapacity]
    placements: list[Placement]
    notes: list[str]
    unsure: bool = False
    added_nodes: int = 0
    displaced: list[ShapeCapacity] = field(default_factory=list)
    moves: list[Placement] = field(default_factory=list)
    unmanaged_pods: list[str] = field(default_factory=list)
    blocking_budgets: list[BlockingBudget] = field(default_factory=list)


@dataclass(frozen=True)
class Split:
    owner: str
    classes: int
    fields: list[str]


@dataclass(frozen=True)
class OptOut:
    source: str
    pods: list[str]


@dataclass(frozen=True)
class ClassList:
    classes: list[ClassSummary]
    splits: list[Split]
    opt_outs: list[OptOut] = field(default_factory=list)


@dataclass(frozen=True)
class Difference:
    field: str
    a: str
    b: str


@dataclass(frozen=True)
class ClassDiff:
    class_id_a: str
    class_id_b: str
    differences: list[Difference]
