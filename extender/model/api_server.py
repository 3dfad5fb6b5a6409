"""What the engine needs from the API server."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from extender.model.budget import DisruptionBudget
from extender.model.meta import ObjectMeta, OwnerReference
from extender.model.pod import Pod
from extender.model.pod_spec import Condition

WAKE_ANNOTATION = "eqclass.extender/wake"


class ApiError(Exception):
    """`status` is the HTTP status, or 0 if no answer came."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def definite(self) -> bool:
        """Whether the request is known to have had no effect."""
        return 400 <= self.status < 500 and self.status != 408


class Event(NamedTuple):
    """Something that happened to a pod, as `kubectl describe` shows it."""

    namespace: str
    name: str
    uid: str
    scheduler_name: str
    reason: str
    action: str
    note: str
    nanoseconds: int

    @classmethod
    def about(cls, pod: ObjectMeta, scheduler_name: str, reason: str, action: str, note: str) -> "Event":
        return cls(pod.namespace, pod.name, pod.uid, scheduler_name, reason, action, note, time.time_ns())


class ClusterApi(Protocol):
    """Every method raises ApiError and nothing else. Every write applies only to the pod with that UID."""

    async def bind(self, pod: ObjectMeta, node: str, *, unchanged: bool = False) -> None:
        """Create the Binding, with `unchanged` only for that resource version. Never retried in doubt."""

    async def create_event(self, event: Event) -> None:
        """A 409 if it was created before."""

    async def read_pod(self, namespace: str, name: str) -> Pod | None:
        """The current version, or None if there is no such pod."""

    async def nominate(self, pod: ObjectMeta, node: str) -> None:
        """Set `status.nominatedNodeName`, or clear it if `node` is empty."""

    async def wake(self, pod: ObjectMeta, token: str) -> None:
        """Set the wake annotation to `token`."""

    async def set_conditions(self, pod: ObjectMeta, conditions: Sequence[Condition]) -> None:
        """Replace those of the same types. A 409 if the pod has changed since that resource version."""

    async def evict(self, pod: ObjectMeta) -> None:
        """Create an Eviction. A disruption budget's refusal is a 429, which is not retried."""

    async def remove_gate(self, pod: ObjectMeta) -> None:
        """Remove our scheduling gate, and no other."""

    async def deallocate_claim(self, namespace: str, name: str) -> None:
        """Give back the devices that the scheduler allocated to a claim, unless a pod has reserved it."""

    async def read_owner(self, namespace: str, owner: OwnerReference) -> ObjectMeta | None:
        """None if the owner, or its kind, does not exist."""

    async def list_succeeded(self, namespace: str) -> list[Pod]:
        """The gang members that ran to their end, which the watch leaves out."""

    async def list_budgets(self) -> list[DisruptionBudget]:
        """Those of all namespaces."""

    async def list_pods_on(self, nodes: Collection[str]) -> list[Pod]:
        """With their whole specs, which the engine does not keep of bound pods."""
