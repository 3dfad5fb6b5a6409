"""Whether a pod, or a controller up its owner chain, has opted out of the cache."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from extender.model.api_server import ApiError, ClusterApi
from extender.model.background import Tasks, WarnOnce
from extender.model.meta import OPT_OUT_ANNOTATION, ObjectMeta, OwnerReference

# An owner in use is read again in the background well before its copy may no longer be trusted.
REFRESH_SECONDS = 15.0
TRUST_SECONDS = 28.0
_RETRY_SECONDS = 5.0
# A slow API server delays one pod per owner by this much. The others are evaluated afresh.
_WAIT_SECONDS = 1.0
_MAX_DEPTH = 16
_MAX_READS = 16


@dataclass(slots=True)
class _Owner:
    opted_out: bool = False
    controller: OwnerReference | None = None
    trusted_until: float = float("-inf")
    read_again_at: float = float("-inf")
    reading: asyncio.Task[None] | None = None
    slow: bool = False


class OptOuts:
    def __init__(self, api: ClusterApi, tasks: Tasks, clock: Callable[[], float]) -> None:
        self.invalid_values = 0
        self._api = api
        self._tasks = tasks
        self._clock = clock
        self._owners: dict[tuple[str, OwnerReference], _Owner] = {}
        self._reads = asyncio.Semaphore(_MAX_READS)
        self._warn_once = WarnOnce()

    def check(self, pod: ObjectMeta) -> bool:
        """Without waiting: a pod whose owners are not known yet counts as opted out."""
        return self._walk(pod) is not False

    def source(self, pod: ObjectMeta) -> str:
        """The object whose annotation opts the pod out, as Kind/namespace/name. Empty if none is known to."""
        if pod.annotations.get(OPT_OUT_ANNOTATION, "false").lower() != "false":
            return f"Pod/{pod.namespace}/{pod.name}"
        reference = pod.controller
        for _ in range(_MAX_DEPTH):
            if reference is None or (owner := self._owners.get((pod.namespace, reference))) is None:
                break
            if owner.opted_out:
                return f"{reference.kind}/{pod.namespace}/{reference.name}"
            reference = owner.controller
        return ""

    async def resolve(self, pod: ObjectMeta) -> bool:
        while isinstance(owner := self._walk(pod), _Owner):
            if owner.reading is None or owner.slow:
                return True
            finished, _ = await asyncio.wait([owner.reading], timeout=_WAIT_SECONDS)
            owner.slow = not finished
        return owner

    def forget_unused(self) -> None:
        horizon = self._clock() - TRUST_SECONDS
        unused = [
            key for key, each in self._owners.items() if each.read_again_at < horizon and not each.reading
        ]
        for key in unused:
            del self._owners[key]

    def _walk(self, pod: ObjectMeta) -> bool | _Owner:
        """The answer, or the owner that it waits for."""
        reference = pod.controller
        if pod.annotations and self._is_annotated(pod, "Pod", reference.uid if reference else pod.uid):
            return True
        for _ in range(_MAX_DEPTH):
            if reference is None:
                break
            owner = self._owner(pod.namespace, reference)
            if self._clock() > owner.trusted_until:
                return owner
            if owner.opted_out:
                return True
            reference = owner.controller
        return False

    def _owner(self, namespace: str, reference: OwnerReference) -> _Owner:
        owner = self._owners.get((namespace, reference))
        if owner is None:
            owner = self._owners[namespace, reference] = _Owner()
        if owner.reading is None and self._clock() >= owner.read_again_at:
            owner.reading = self._tasks.start(self._read(namespace, reference, owner))
        return owner

    async def _read(self, namespace: str, reference: OwnerReference, owner: _Owner) -> None:
        started = self._clock()
        try:
            async with self._reads:
                metadata = await self._api.read_owner(namespace, reference)
        except ApiError as error:
            forbidden = error.status == 403
            outcome = "it counts as not annotated" if forbidden else "its pods are evaluated afresh for now"
            key = (reference.api_version, reference.kind, error.status)
            name = f"{reference.kind} {namespace}/{reference.name}"
            self._warn_once(key, "cannot read the owner %r, so %s: %r", name, outcome, str(error))
            if not forbidden:
                return
            metadata = None
        finally:
            owner.reading = None
            owner.read_again_at = self._clock() + _RETRY_SECONDS
        if metadata is not None and metadata.uid and reference.uid and metadata.uid != reference.uid:
            metadata = None
        owner.opted_out = metadata is not None and self._is_annotated(metadata, reference.kind, reference.uid)
        owner.controller = metadata.controller if metadata else None
        owner.trusted_until, owner.read_again_at = started + TRUST_SECONDS, started + REFRESH_SECONDS
        owner.slow = False
        if owner.controller is not None and not owner.opted_out:
            self._owner(namespace, owner.controller)

    def _is_annotated(self, metadata: ObjectMeta, kind: str, workload: str) -> bool:
        value = metadata.annotations.get(OPT_OUT_ANNOTATION, "false")
        if value.lower() not in ("true", "false"):
            name = f"{kind} {metadata.namespace}/{metadata.name}"
            message = "%r has %s=%.64r, which is neither true nor false; it counts as opted out"
            self.invalid_values += self._warn_once(
                (workload, value[:64]), message, name, OPT_OUT_ANNOTATION, value
            )
        return value.lower() != "false"
