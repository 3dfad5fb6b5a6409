"""The phases of a pod, from when it is first seen until it is bound or gone.

A phase says who acts next and what room is held meanwhile. Only `PodTracker.move` changes it.
"""

from dataclasses import dataclass

from extender.model.pod import Pod


@dataclass(frozen=True, slots=True)
class Queued:
    """The scheduler will try it, or is keeping it for a reason of its own."""


@dataclass(frozen=True, slots=True)
class Refused:
    """We refused it. The scheduler does not hear of all that could help it, so we wake it."""


@dataclass(frozen=True, slots=True)
class Passed:
    """The scheduler is choosing among nodes that we passed, so it holds room that we cannot see."""

    until: float


@dataclass(frozen=True, slots=True)
class Steered:
    """A node that was not offered is reserved, and the pod is nominated to it."""

    node: str


@dataclass(frozen=True, slots=True)
class Evicting:
    """A node is reserved while the pods that we evict from it leave."""

    node: str
    victims: frozenset[str]
    until: float


@dataclass(frozen=True, slots=True)
class Planned:
    """Its gang's plan has a node for it."""

    node: str
    firm: bool
    """A member has been placed, so not even a higher priority may take the room."""
    nominated: bool = True
    """False while it waits for a batch to bind it, for which the scheduler need not come."""


@dataclass(frozen=True, slots=True)
class Collecting:
    """Its gang does not fit yet. Room on this node is kept for it as other pods leave."""

    node: str
    yields: bool
    """Whether pods of its own priority may still take that room."""


@dataclass(frozen=True, slots=True)
class Assumed:
    """We gave the scheduler this node, and wait for the bind."""

    node: str
    checked_as: Pod
    made_at: float


@dataclass(frozen=True, slots=True)
class Binding:
    """We have sent the bind, and do not know yet whether it was stored."""

    node: str
    batched: bool
    in_flight: bool = True


@dataclass(frozen=True, slots=True)
class Bound:
    node: str


@dataclass(frozen=True, slots=True)
class Gone:
    """Deleted or finished."""


Phase = (
    Queued | Refused | Passed | Steered | Evicting | Collecting | Planned | Assumed | Binding | Bound | Gone
)

QUEUED, REFUSED, GONE = Queued(), Refused(), Gone()
