"""What a pod asks of a node, computed as kube-scheduler computes it."""

from collections.abc import Callable
from typing import NamedTuple

from extender.model.memo import Memo
from extender.model.pod_spec import Container, ContainerStatus, PodSpec, PodStatus
from extender.model.quantity import MAX_REQUEST, Amounts, parse_all, parse_nanos, whole_units

NATIVE_RESOURCES = ("cpu", "memory", "ephemeral-storage")
ANY_IP = "0.0.0.0"

_Statuses = tuple[ContainerStatus, ...]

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

    def amount(self, resource: str) -> int:
        for name, amount in self.amounts:
            if name == resource:
                return amount
        return 0


_demands = Memo[Demand]()


def demand_of(spec: PodSpec, status: PodStatus) -> Demand:
    """A pod on a node also counts what its containers hold while they are being resized."""
    held = _held(status) if spec.node_name else None
    inputs = (spec.containers, spec.init_containers, spec.resources, spec.overhead, held)
    return _demands.get(inputs, lambda: _demand(spec, _resized_request(*held) if held else _spec_request))


def _demand(spec: PodSpec, request: Callable[[Container], Amounts]) -> Demand:
    pod_level = _pod_level(spec)
    overhead = parse_all(spec.overhead) if spec.overhead else {}
    real = whole_units(_add(_total(spec, request) | pod_level, overhead), MAX_REQUEST)
    defaults = _SCORING_DEFAULTS
    if pod_level:
        defaults = {name: amount for name, amount in defaults.items() if name not in real}
    with_defaults = _total(spec, lambda container: defaults | request(container))
    scored = whole_units(_add(with_defaults | pod_level, overhead), MAX_REQUEST)
    names = [*NATIVE_RESOURCES, *sorted(filter(_is_scalar, real))]
    amounts = tuple([(name, real[name]) for name in names if real.get(name)])
    return Demand(amounts, scored.get("cpu", 0), scored.get("memory", 0), _host_ports(spec))


def container_cpu_and_memory(spec: PodSpec) -> tuple[int, int]:
    """What NodeResourcesFit's score takes the incoming pod to ask for: it skips pod-level requests."""
    total = _total(spec, lambda container: _SCORING_DEFAULTS | _spec_request(container))
    amounts = whole_units(_add(total, parse_all(spec.overhead or {})), MAX_REQUEST)
    return amounts.get("cpu", 0), amounts.get("memory", 0)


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


def _held(status: PodStatus) -> tuple[_Statuses, _Statuses, bool]:
    pending = status.condition("PodResizePending")
    infeasible = pending is not None and pending.reason == "Infeasible"
    return status.container_statuses, status.init_container_statuses, infeasible


def _resized_request(main: _Statuses, init: _Statuses, infeasible: bool) -> Callable[[Container], Amounts]:
    held = {
        entry.name: _larger(
            parse_all(entry.resources.requests or {}), parse_all(entry.allocated_resources or {})
        )
        for entry in (*main, *init)
        if entry.resources is not None
    }
    resizable = {entry.name for entry in main}

    def request(container: Container) -> Amounts:
        if container.name not in held or not (container.name in resizable or container.is_sidecar):
            return _spec_request(container)
        return held[container.name] if infeasible else _larger(held[container.name], _spec_request(container))

    return request


def _pod_level(spec: PodSpec) -> Amounts:
    return {
        name: parse_nanos(quantity)
        for name, quantity in (spec.resources.requests or {}).items()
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
    if name.startswith(("hugepages-", "attachable-volumes-")) or "kubernetes.io/" in name:
        return True
    return "/" in name and not name.startswith("requests.")
