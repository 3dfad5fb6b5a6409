"""What a pod asks of a node, computed as kube-scheduler computes it."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from extender.model.memo import Memo
from extender.model.pod_spec import ClaimStatus, Container, ContainerStatus, PodSpec, PodStatus, Resources
from extender.model.pod_volumes import PodVolumes
from extender.model.quantity import MAX_REQUEST, Amounts, Quantity, parse_all, parse_nanos, whole_units

NATIVE_RESOURCES = ("cpu", "memory", "ephemeral-storage")
ANY_IP = "0.0.0.0"

# Scoring counts a container that requests nothing as if it asked for this much.
_SCORING_DEFAULTS = parse_all({"cpu": "100m", "memory": "200Mi"})


class HostPort(NamedTuple):
    protocol: str
    port: int
    ip: str


class Demand(NamedTuple):
    """`amounts` holds only positive requests, in the order that the scheduler reports them."""

    amounts: tuple[tuple[str, int], ...]
    scored_cpu: int
    scored_memory: int
    ports: tuple[HostPort, ...]
    by_pod: "Demand | None" = None
    """What it is where a resize counts by the pod's totals, if that differs. The ledger picks one."""
    volumes: PodVolumes | None = None
    """The one part in which replicas differ."""

    def with_volumes(self, volumes: PodVolumes | None) -> "Demand":
        if volumes is self.volumes:
            return self
        return self._replace(volumes=volumes, by_pod=self.by_pod and self.by_pod._replace(volumes=volumes))

    def amount(self, resource: str) -> int:
        for name, amount in self.amounts:
            if name == resource:
                return amount
        return 0


class _Held(NamedTuple):
    """What the kubelet reports that a pod holds."""

    containers: tuple[ContainerStatus, ...]
    init_containers: tuple[ContainerStatus, ...]
    resources: Resources | None
    allocated: dict[str, Quantity] | None
    infeasible: bool
    """Whether it has refused the resize, so that the spec does not count."""
    claims: tuple[ClaimStatus, ...]


_demands = Memo[Demand]()


def demand_of(spec: PodSpec, status: PodStatus) -> Demand:
    """A pod on a node also counts what it holds while it is being resized."""
    held = _held(status) if spec.node_name else None

    def compute() -> Demand:
        demand = _demand(spec, held, by_pod=False)
        if held is None or (by_pod := _demand(spec, held, by_pod=True)) == demand:
            return demand
        return demand._replace(by_pod=by_pod)

    return _demands.get((spec.containers, spec.init_containers, spec.resources, spec.overhead, held), compute)


def _demand(spec: PodSpec, held: _Held | None, by_pod: bool) -> Demand:
    def total(defaults: Amounts) -> Amounts:
        if held is not None and by_pod:
            return _largest_total(spec, held, defaults)
        request = _spec_request if held is None else _resized_request(held)
        return _add(_total(spec, lambda container: defaults | request(container)), _claimed(held))

    pod_level = _pod_level(spec, held, by_pod)
    overhead = parse_all(spec.overhead) if spec.overhead else {}
    real = whole_units(_add(total({}) | pod_level, overhead), MAX_REQUEST)
    defaults = _SCORING_DEFAULTS
    if pod_level:
        defaults = {name: amount for name, amount in defaults.items() if name not in real}
    scored = whole_units(_add(total(defaults) | pod_level, overhead), MAX_REQUEST)
    names = [*NATIVE_RESOURCES, *sorted(filter(_is_scalar, real))]
    amounts = tuple([(name, real[name]) for name in names if real.get(name)])
    return Demand(amounts, scored.get("cpu", 0), scored.get("memory", 0), _host_ports(spec))


def container_demand(spec: PodSpec) -> Demand:
    """What NodeResourcesFit's score takes the incoming pod to ask for: it skips pod-level requests."""
    return demand_of(replace(spec, resources=Resources(), node_name=""), PodStatus())


def is_extended(name: str) -> bool:
    """Whether it is a resource such as example.com/gpu, which Kubernetes itself does not define."""
    return "/" in name and "kubernetes.io/" not in name and not name.startswith("requests.")


def _total(spec: PodSpec, request: Callable[[Container], Amounts]) -> Amounts:
    running: Amounts = {}
    init_peak: Amounts = {}
    for container in spec.init_containers:
        if container.is_sidecar:
            running = _add(running, request(container))
        else:
            init_peak = _larger(init_peak, _add(running, request(container)))
    for container in spec.containers:
        running = _add(running, request(container))
    return _larger(running, init_peak)


def _spec_request(container: Container) -> Amounts:
    return parse_all(container.resources.requests or {})


def _held(status: PodStatus) -> _Held | None:
    claims = status.node_allocatable_resource_claim_statuses
    if not (status.container_statuses or status.init_container_statuses or status.resources or claims):
        return None
    pending = status.condition("PodResizePending")
    return _Held(
        status.container_statuses,
        status.init_container_statuses,
        status.resources,
        status.allocated_resources,
        infeasible=pending is not None and pending.reason == "Infeasible",
        claims=claims,
    )


def _claimed(held: _Held | None) -> Amounts:
    total: Amounts = {}
    for claim in held.claims if held else ():
        total = _add(total, parse_all(claim.resources or {}))
        for each in (*claim.mapping, *claim.overhead):
            once = parse_nanos(each.quantity) + parse_nanos(each.per_pod)
            total = _add(total, {each.name: once + parse_nanos(each.per_container) * len(claim.containers)})
    return total


def _resized_request(held: _Held) -> Callable[[Container], Amounts]:
    amounts = {
        entry.name: _larger(
            parse_all(entry.resources.requests or {}), parse_all(entry.allocated_resources or {})
        )
        for entry in (*held.containers, *held.init_containers)
        if entry.resources is not None
    }
    resizable = {entry.name for entry in held.containers}

    def request(container: Container) -> Amounts:
        if container.name not in amounts or not (container.name in resizable or container.is_sidecar):
            return _spec_request(container)
        return _larger(amounts[container.name], {} if held.infeasible else _spec_request(container))

    return request


def _largest_total(spec: PodSpec, held: _Held, defaults: Amounts) -> Amounts:
    """The largest of what the pod asks for, what the kubelet has set aside for it, and what it runs with."""
    statuses = {entry.name: entry for entry in (*held.containers, *held.init_containers)}

    def allocated(container: Container) -> Amounts:
        entry = statuses.get(container.name)
        if entry is not None and entry.allocated_resources:
            return defaults | parse_all(entry.allocated_resources)
        return defaults if held.infeasible else defaults | _spec_request(container)

    def in_use(container: Container) -> Amounts:
        entry = statuses.get(container.name)
        if entry is not None and entry.resources is not None and entry.resources.requests:
            return defaults | parse_all(entry.resources.requests)
        return allocated(container)

    if held.allocated and held.resources is not None and held.resources.requests:
        total = _larger(parse_all(held.allocated), parse_all(held.resources.requests))
    else:
        total = _larger(_add(_total(spec, allocated), _claimed(held)), _total(spec, in_use))
    if held.infeasible:
        return total
    asked = _total(spec, lambda container: defaults | _spec_request(container))
    return _larger(total, _add(asked, _claimed(held)))


def _pod_level(spec: PodSpec, held: _Held | None, by_pod: bool) -> Amounts:
    asked = _pod_level_only(spec.resources.requests)
    # The status has these only where pods can be resized as a whole, so no version need be checked.
    if not asked or held is None or held.resources is None:
        return asked
    amounts = _larger(_pod_level_only(held.resources.requests), _pod_level_only(held.allocated))
    if not held.infeasible:
        amounts = _larger(amounts, asked)
    return amounts if by_pod else {name: amounts.get(name, 0) for name in asked}


def _pod_level_only(quantities: dict[str, Quantity] | None) -> Amounts:
    return {
        name: parse_nanos(quantity)
        for name, quantity in (quantities or {}).items()
        if name in ("cpu", "memory") or name.startswith("hugepages-")
    }


def _host_ports(spec: PodSpec) -> tuple[HostPort, ...]:
    ports = {
        HostPort(port.protocol or "TCP", port.host_port, port.host_ip or ANY_IP)
        for container in (*spec.containers, *(each for each in spec.init_containers if each.is_sidecar))
        for port in container.ports
        if port.host_port > 0
    }
    return tuple(sorted(ports))


def _add(left: Amounts, right: Amounts) -> Amounts:
    if not left or not right:
        return left or right
    return left | {name: left.get(name, 0) + amount for name, amount in right.items()}


def _larger(left: Amounts, right: Amounts) -> Amounts:
    if not left or not right:
        return left or right
    return left | {name: max(left.get(name, 0), amount) for name, amount in right.items()}


def _is_scalar(name: str) -> bool:
    return (
        name.startswith(("hugepages-", "attachable-volumes-"))
        or "kubernetes.io/" in name
        or is_extended(name)
    )
