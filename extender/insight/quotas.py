"""How many more pods the resource quotas of a namespace let the API server accept."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from extender.cluster.cluster import Cluster
from extender.insight import wording
from extender.model.errors import BadInput
from extender.model.meta import Part
from extender.model.pod import Pod
from extender.model.pod_spec import Container, PodSpec, PodStatus, Resources
from extender.model.quantity import MAX_REQUEST, Amounts, parse_all, whole_units
from extender.model.quota import Quantities, ResourceQuota, ScopeRequirement
from extender.model.requests import NATIVE_RESOURCES, demand_of


class _Resources(Part, frozen=True):
    requests: Quantities | None = None
    limits: Quantities | None = None


class _Container(Part, frozen=True):
    resources: _Resources = _Resources()
    restart_policy: str = ""


class _ClaimSpec(Part, frozen=True):
    resources: _Resources = _Resources()
    storage_class_name: str | None = None


class _ClaimTemplate(Part, frozen=True):
    spec: _ClaimSpec = _ClaimSpec()


class _Ephemeral(Part, frozen=True):
    volume_claim_template: _ClaimTemplate = _ClaimTemplate()


class _Volume(Part, frozen=True):
    ephemeral: _Ephemeral | None = None


class _Spec(Part, frozen=True):
    """What quotas read of a pod, and scheduling does not."""

    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: _Resources | None = None
    volumes: tuple[_Volume, ...] = ()
    active_deadline_seconds: int | None = None


class _Pod(Part, frozen=True):
    spec: _Spec = _Spec()


def exists(pod: Pod) -> bool:
    """Whether it was read from a cluster, and so has been charged to its quotas already."""
    return bool(pod.metadata.creation_timestamp or pod.metadata.resource_version)


class Quotas:
    """Keeps count of what the pods of one question have taken."""

    def __init__(self, cluster: Cluster, given: Iterable[object] = ()) -> None:
        """A quota that is `given` with the question replaces the cluster's limits of that name."""
        self._cluster = cluster
        self._given = [each for each in given if isinstance(each, ResourceQuota)]
        self._taken: dict[tuple[str, str, str], int] = {}

    def take(self, pod: Pod, wanted: int) -> tuple[int, str]:
        """How many of those would be accepted, and if that is fewer, why."""
        namespace, why = pod.metadata.namespace, ""
        quotas = {each.metadata.name: each for each in self._cluster.quotas.in_namespace(namespace)}
        for each in self._given:
            if each.metadata.namespace == namespace:
                quotas[each.metadata.name] = replace(quotas.get(each.metadata.name, each), spec=each.spec)
        if not quotas:
            return wanted, why
        try:
            spec = msgspec.json.decode(pod.raw, type=_Pod).spec
        except msgspec.DecodeError as error:
            raise BadInput(f"invalid Pod: {error}") from None
        needs, charged = _needs(pod, spec), []
        for name, quota in sorted(quotas.items()):
            if not all(_is_in_scope(pod, spec, needs, each) for each in _scopes(quota)):
                continue
            used, title = _amounts(quota.status.used), f"The ResourceQuota {namespace}/{name}"
            for key, hard in _amounts(quota.spec.hard).items():
                if wanted and _is_left_out(key, spec):
                    wanted, why = 0, f"{title} accepts a pod only if every container sets {key}."
                elif need := needs.get(key):
                    charged.append((counter := (namespace, name, key), need))
                    left = max(0, hard - used.get(key, 0) - self._taken.get(counter, 0))
                    if left // need < wanted:
                        wanted = left // need
                        free, most, each_needs = (
                            wording.quantity(_resource(key), n) for n in (left, hard, need)
                        )
                        why = f"{title} allows {wanted:,} more: {key} has {free} of {most} left"
                        why += f", and each needs {each_needs}."
        for counter, need in charged:
            self._taken[counter] = self._taken.get(counter, 0) + wanted * need
        return wanted, why


def _resource(key: str) -> str:
    return key.removeprefix("limits.").rpartition("requests.")[2]


def _amounts(quantities: Quantities) -> Amounts:
    return {key: _amount(_resource(key), quantity) for key, quantity in quantities.items()}


def _amount(resource: str, quantity: str | float) -> int:
    return whole_units(parse_all({resource: quantity}), MAX_REQUEST)[resource]


def _needs(pod: Pod, spec: _Spec) -> Amounts:
    """What one pod uses of each key that a quota can have."""
    needs = {"pods": 1, "count/pods": 1}
    for name, amount in pod.demand.amounts:
        needs[f"requests.{name}"] = amount
        if "/" not in name:
            needs[name] = amount

    def with_limits(containers: tuple[_Container, ...]) -> tuple[Container, ...]:
        return tuple(
            Container(resources=Resources(each.resources.limits), restart_policy=each.restart_policy)
            for each in containers
        )

    # Limits add up as requests do.
    limits = PodSpec(
        containers=with_limits(spec.containers),
        init_containers=with_limits(spec.init_containers),
        resources=Resources(spec.resources.limits if spec.resources else None),
    )
    for name, amount in demand_of(limits, PodStatus()).amounts:
        if name in NATIVE_RESOURCES:
            needs[f"limits.{name}"] = amount + _amount(name, (pod.spec.overhead or {}).get(name, 0))
    for claim in (each.ephemeral.volume_claim_template.spec for each in spec.volumes if each.ephemeral):
        size, of_class = (claim.resources.requests or {}).get("storage", 0), claim.storage_class_name
        for prefix in ("", "count/", f"{of_class}.storageclass.storage.k8s.io/"):
            for key, amount in (
                ("persistentvolumeclaims", 1),
                ("requests.storage", _amount("storage", size)),
            ):
                needs[prefix + key] = needs.get(prefix + key, 0) + amount
    return needs


def _is_left_out(key: str, spec: _Spec) -> bool:
    """A quota on cpu or memory makes the API server refuse a pod that does not state them."""
    if _resource(key) not in ("cpu", "memory") or spec.resources not in (None, _Resources()):
        return False
    every = (each.resources for each in (*spec.containers, *spec.init_containers))
    stated = ((each.limits if key.startswith("limits.") else each.requests) or {} for each in every)
    return not all(_resource(key) in each for each in stated)


def _scopes(quota: ResourceQuota) -> Iterator[ScopeRequirement]:
    yield from (ScopeRequirement(name, "Exists") for name in quota.spec.scopes)
    if quota.spec.scope_selector:
        yield from quota.spec.scope_selector.match_expressions or ()


def _is_in_scope(pod: Pod, spec: _Spec, needs: Amounts, scope: ScopeRequirement) -> bool:
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is not None) == (scope.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            states_none = needs.keys().isdisjoint(("cpu", "memory", "limits.cpu", "limits.memory"))
            return states_none == (scope.scope_name == "BestEffort")
        case "PriorityClass":
            name = pod.spec.priority_class_name
            named = name in (scope.values or ()) if scope.operator in ("In", "NotIn") else bool(name)
            return named == (scope.operator in ("In", "Exists"))
        case "CrossNamespacePodAffinity":
            affinity = pod.spec.affinity
            return any(
                term.namespaces or term.namespace_selector is not None
                for rules in ((affinity.pod_affinity, affinity.pod_anti_affinity) if affinity else ())
                for term in (*rules.required, *(each.pod_affinity_term for each in rules.preferred))
            )
    return False
