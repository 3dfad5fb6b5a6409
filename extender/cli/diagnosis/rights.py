"""Every right that eqclass uses. A test holds the chart's role to this list."""

from collections.abc import Iterator
from dataclasses import dataclass

from extender.model.kinds import GROUP_KINDS, KINDS

OWNERS = {
    "": ("replicationcontrollers",),
    "apps": ("replicasets", "deployments", "statefulsets", "daemonsets"),
    "batch": ("jobs", "cronjobs"),
}


@dataclass(frozen=True)
class Use:
    """The flags that decide which rights are needed."""

    bind: bool = False
    preempt: bool = False
    shadow: bool = False
    lease: tuple[str, str] | None = None


@dataclass(frozen=True)
class Right:
    verb: str
    group: str
    resource: str
    """With its subresource, as in a role."""
    without: str
    """What goes wrong if it is lacking."""
    essential: bool = True
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        resource = f"{self.resource}.{self.group}" if self.group else self.resource
        return f"{self.verb} {resource}" + (f" {self.namespace}/{self.name}" if self.name else "")


def needed_rights(use: Use) -> Iterator[Right]:
    for verb in ("list", "watch"):
        for kind in KINDS.values():
            _, root, *rest = kind.path.split("/")
            yield Right(verb, rest[0] if root == "apis" else "", rest[-1], "it never becomes ready")
        gangs = "it cannot read the size of a gang from such an object"
        for source in GROUP_KINDS:
            name, _, group = source.partition(".")
            yield Right(verb, group, f"{name.lower()}s", gangs, essential=False)
    for group, resources in OWNERS.items():
        for resource in resources:
            yield Right("get", group, resource, "it misses an opt-out on such an owner", essential=False)
    if use.shadow:
        return
    yield Right("get", "", "pods", "it keeps room for pods whose bind has failed")
    yield Right("patch", "", "pods", "a refused pod may wait five minutes after it fits")
    yield Right("patch", "", "pods/status", "it can neither steer pods nor record checks")
    yield Right("list", "policy", "poddisruptionbudgets", "it cannot choose victims for preemption")
    if use.bind:
        yield Right("create", "", "pods/binding", "every bind fails")
    if use.preempt:
        yield Right("create", "", "pods/eviction", "--preempt evicts nothing")
    if use.lease:
        unsure = "it cannot tell whether its scheduler leads"
        yield Right("get", "coordination.k8s.io", "leases", unsure, True, *use.lease)
