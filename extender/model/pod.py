"""A pod, with the values that scheduling computes from it."""

import msgspec

from extender.model.affinity import NO_TERMS, PodTerms, terms_of
from extender.model.errors import BadInput
from extender.model.known_fields import find_unknown, without_unknown_operators
from extender.model.memo import Memo
from extender.model.meta import ObjectMeta, Part
from extender.model.pod_spec import PodSpec, PodStatus
from extender.model.pod_volumes import volumes_of
from extender.model.requests import Demand, demand_of
from extender.model.selectors import label_selector
from extender.model.term_limits import limit_passed, without_terms

JsonBytes = bytes | memoryview | msgspec.Raw

WAIT_GATE = "eqclass.extender/wait"


class Pod(Part, frozen=True):
    metadata: ObjectMeta
    spec: PodSpec
    status: PodStatus
    demand: Demand
    terms: PodTerms
    unknown_fields: tuple[tuple[str, str], ...]
    """Spec fields of a newer Kubernetes, as canonical JSON. Looked for in unbound pods only."""
    raw: bytes
    """The whole object as JSON. Kept for unbound pods only."""
    unknown_parts: tuple[str, ...] = ()
    """Known spec fields with an unknown field or value in them, such as `affinity.nodeAffinity`."""
    over_limit: str = ""
    """Why it has too many terms to evaluate. Of those, `spec` then has only the required anti-affinity."""

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def full_name(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def is_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_unschedulable(self) -> bool:
        scheduled = self.status.condition("PodScheduled")
        return scheduled is not None and scheduled.status == "False" and scheduled.reason == "Unschedulable"

    @property
    def is_preempted(self) -> bool:
        """Whether it is leaving because the scheduler preempted it."""
        target = self.status.condition("DisruptionTarget") if self.metadata.deletion_timestamp else None
        return target is not None and target.status == "True" and target.reason == "PreemptionByScheduler"

    @property
    def has_our_gate(self) -> bool:
        return any(each.name == WAIT_GATE for each in self.spec.scheduling_gates)

    @property
    def uses_disks_or_devices(self) -> bool:
        return bool(self.spec.resource_claims) or any(volume.is_disk for volume in self.spec.volumes)

    def is_replica_of(self, other: "Pod") -> bool:
        """A quick way to see that most pods are alike to every built-in filter and scorer."""
        return (
            self.demand is other.demand
            and self._shared_by_replicas() == other._shared_by_replicas()
            and not (self.uses_disks_or_devices or other.uses_disks_or_devices)
        )

    def _shared_by_replicas(self) -> tuple[object, ...]:
        metadata, unread = self.metadata, (self.unknown_fields, self.unknown_parts, self.over_limit)
        # Each pod's token volume has a name of its own.
        spec = msgspec.structs.replace(self.spec, volumes=())
        return (
            metadata.namespace,
            metadata.labels,
            metadata.annotations,
            metadata.owner_references,
            spec,
            unread,
        )

    def claim_names(self, *, ephemeral: bool = True) -> list[str]:
        """A generic ephemeral volume's claim is named after the pod and the volume."""
        names = []
        for volume in self.spec.volumes:
            if volume.persistent_volume_claim is not None:
                names.append(volume.persistent_volume_claim.claim_name)
            elif ephemeral and volume.ephemeral is not None:
                names.append(f"{self.metadata.name}-{volume.name}")
        return names


class _WirePod(Part, frozen=True):
    spec: PodSpec
    metadata: ObjectMeta = ObjectMeta()
    status: PodStatus = PodStatus()


_wire_decoder = msgspec.json.Decoder(_WirePod)
_known_terms = Memo[tuple[PodTerms, str]]()


def parse_pod(data: JsonBytes) -> Pod:
    wire = _wire_decoder.decode(data)
    metadata, spec = wire.metadata, wire.spec
    if not metadata.namespace or not metadata.uid:
        # Manifests have neither, and a pod's room is held by its UID.
        namespace = metadata.namespace or "default"
        uid = metadata.uid or f"{namespace}/{metadata.name}"
        metadata = msgspec.structs.replace(metadata, namespace=namespace, uid=uid)
    try:
        terms, over_limit = _read_terms(spec, metadata.namespace)
    except BadInput:
        spec = msgspec.convert(without_unknown_operators(msgspec.to_builtins(spec)), PodSpec)
        terms, over_limit = _read_terms(spec, metadata.namespace)
    if over_limit:
        spec = without_terms(spec)
    (fields, parts), raw = (((), ()), b"{}") if spec.node_name else (find_unknown(data), bytes(data))
    demand = demand_of(spec, wire.status).with_volumes(volumes_of(metadata, spec))
    return Pod(metadata, spec, wire.status, demand, terms, fields, raw, parts, over_limit)


def _read_terms(spec: PodSpec, namespace: str) -> tuple[PodTerms, str]:
    """With the limit that they pass, if any."""
    inputs = (spec.affinity, spec.topology_spread_constraints, spec.node_selector)
    if not any(inputs):
        return NO_TERMS, ""

    def compute() -> tuple[PodTerms, str]:
        kept = without_terms(spec) if (over_limit := limit_passed(spec)) else spec
        for constraint in kept.topology_spread_constraints:
            label_selector(constraint.label_selector)  # A bad operator must fail before any state changes.
        return terms_of(kept.affinity, namespace), over_limit

    return _known_terms.get((inputs, namespace), compute)
