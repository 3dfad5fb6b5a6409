"""The parts of a pod's spec and status that scheduling reads."""

from typing import Annotated

from msgspec import Meta, field

from extender.model.meta import Labels, Part
from extender.model.quantity import Quantity
from extender.model.selectors import LabelSelector, NodeSelector, NodeSelectorTerm
from extender.model.storage import ClaimSpec, InTreeDisks
from extender.model.taints import Toleration

Int32 = Annotated[int, Meta(ge=-(2**31), lt=2**31)]

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Resources(Part, frozen=True):
    requests: dict[str, Quantity] | None = None
    limits: dict[str, Quantity] | None = None


class Port(Part, frozen=True):
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = ""


class Container(Part, frozen=True):
    name: str = ""
    image: str = ""
    resources: Resources = Resources()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class PreferredNodeTerm(Part, frozen=True):
    weight: Int32 = 0
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Part, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: tuple[PreferredNodeTerm, ...] = field(default=(), name=_PREFERRED)


class PodAffinityTerm(Part, frozen=True):
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    topology_key: str = ""


class WeightedTerm(Part, frozen=True):
    weight: Int32 = 0
    pod_affinity_term: PodAffinityTerm = PodAffinityTerm()


class PodAffinity(Part, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=_REQUIRED)
    preferred: tuple[WeightedTerm, ...] = field(default=(), name=_PREFERRED)


class Affinity(Part, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Part, frozen=True):
    max_skew: Int32 = 1
    topology_key: str = ""
    when_unsatisfiable: str = ""
    label_selector: LabelSelector | None = None
    min_domains: Int32 | None = None
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class ClaimSource(Part, frozen=True):
    claim_name: str = ""


class ImageSource(Part, frozen=True):
    reference: str = ""


class TemplateMeta(Part, frozen=True):
    annotations: Labels = field(default_factory=dict)


class ClaimTemplate(Part, frozen=True):
    metadata: TemplateMeta = TemplateMeta()
    spec: ClaimSpec = ClaimSpec()


class EphemeralSource(Part, frozen=True):
    volume_claim_template: ClaimTemplate | None = None


class ISCSIDisk(Part, frozen=True):
    iqn: str = ""
    read_only: bool = False


class CephImage(Part, frozen=True):
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class Volume(InTreeDisks, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    iscsi: ISCSIDisk | None = None
    rbd: CephImage | None = None
    image: ImageSource | None = None

    @property
    def is_disk(self) -> bool:
        """Whether the scheduler's volume filters have a say in where it can go."""
        return self.image is None and self != Volume(self.name)


class WorkloadReference(Part, frozen=True):
    name: str = ""
    pod_group: str = ""
    pod_group_replica_key: str = ""


class SchedulingGroup(Part, frozen=True):
    pod_group_name: str = ""


class DeviceClaim(Part, frozen=True):
    resource_claim_name: str | None = None


class SchedulingGate(Part, frozen=True):
    name: str = ""


class PodSpec(Part, frozen=True):
    node_name: str = ""
    scheduler_name: str = "default-scheduler"
    priority: Int32 = 0
    priority_class_name: str = ""
    preemption_policy: str = ""
    runtime_class_name: str = ""
    service_account_name: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: dict[str, Quantity] | None = None
    node_selector: Labels | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[DeviceClaim, ...] = ()
    scheduling_gates: tuple[SchedulingGate, ...] = ()
    workload_ref: WorkloadReference | None = None
    scheduling_group: SchedulingGroup | None = None

    @property
    def required_node_affinity(self) -> NodeSelector | None:
        return self.affinity.node_affinity.required if self.affinity else None


class Condition(Part, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class ContainerStatus(Part, frozen=True):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] | None = None


class ClaimedResource(Part, frozen=True):
    name: str = ""
    quantity: Quantity = "0"
    per_pod: Quantity = "0"
    per_container: Quantity = "0"


class ClaimStatus(Part, frozen=True):
    """What a device claim takes of the node's own resources, such as CPUs."""

    containers: tuple[str, ...] = ()
    resources: dict[str, Quantity] | None = None
    """In Kubernetes 1.36. Later releases have the two lists instead."""
    mapping: tuple[ClaimedResource, ...] = ()
    overhead: tuple[ClaimedResource, ...] = ()


class PodStatus(Part, frozen=True):
    phase: str = ""
    nominated_node_name: str = ""
    start_time: str | None = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] | None = None
    resource_claim_statuses: tuple[DeviceClaim, ...] = ()
    """The device claims that were made for this pod from templates."""
    node_allocatable_resource_claim_statuses: tuple[ClaimStatus, ...] = ()

    def condition(self, name: str) -> Condition | None:
        for each in self.conditions:
            if each.type == name:
                return each
        return None
