"""What the engine takes and returns."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class FilterResult:
    nodes: list[str]
    failed: dict[str, str] = field(default_factory=dict)
    """Nodes on which the scheduler may try preemption."""
    unresolvable: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Victims:
    uids: list[str]
    budget_violations: int = 0


@dataclass(frozen=True)
class Classification:
    class_id: str
    opted_out: bool


@dataclass(frozen=True)
class ClassSummary:
    class_id: str
    cached: bool
    hits: int
    feasible_nodes: int
    """Includes nodes that a rule has not been asked about yet."""
    pending_pods: list[str]
    """Each is namespace/name."""
    owners: list[str]
    """Of the pending pods, and the first few of those answered. Each is Kind/namespace/name."""
    answered_pods: int
    """Those that the scheduler has asked about or a batch has taken, since the class was cached."""
    hit_rate: float | None = None
    """Since the class was cached. None if it is not."""
    batched_pods: int = 0
    """Of the answered pods, those that a batch took."""
    not_batched: list[str] = field(default_factory=list)
    """Why no batch took the others, or would take the pending ones, such as `volumes`."""


@dataclass(frozen=True)
class Selection:
    """What to invalidate: everything, or what matches all the other fields that are given."""

    all: bool = False
    class_ids: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    node_selector: str = ""
    predicates: tuple[str, ...] = ()


@dataclass(frozen=True)
class Invalidation:
    invalidated: int
    """Cached classes that lost at least one result."""
    generation: int
    unknown_nodes: list[str] = field(default_factory=list)
    """Names in the request that are no node of the cluster. The rest of the request was carried out."""


@dataclass(slots=True)
class Totals:
    """The counts in `Stats` that the decisions keep."""

    steered: int = 0
    refusals: int = 0
    wakes: int = 0
    preemption_vetoes: int = 0
    evictions: int = 0
    unknown_spec_fields: int = 0
    batch_bound: int = 0


@dataclass(frozen=True)
class Stats:
    synced: bool
    generation: int
    # Sizes now.
    classes: int
    nodes: int
    bound_pods: int
    pending_pods: int
    assumed_pods: int
    reserved_pods: int
    refused_pods: int
    # Totals since the start.
    hits: int
    misses: int
    bypasses: int
    evicted_classes: int
    audits: int
    audit_mismatches: int
    steered: int
    refusals: int
    wakes: int
    preemption_vetoes: int
    evictions: int
    unknown_spec_fields: int
    invalid_opt_outs: int
    batch_bound: int = 0
