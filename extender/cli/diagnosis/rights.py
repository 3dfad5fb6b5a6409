"""Every right that eqclass uses. A test holds the chart's role to this list."""

from collections.abc import Iterator
from dataclasses import dataclass

from extender.model.kinds import GROUP_KINDS, KINDS

OWNERS = {
    "": ("replicationcontrollers",),
    "apps": ("replicasets", "deployments", "statefulsets", "daemonsets"),
    "batch": ("jobs", "cronjobs"),
}
# eqclass runs without these: by group, with what it then does.
OPTIONAL_READS: dict[str, dict[str, tuple[str, ...]]] = {
    "it cannot spread pods by their Services and controllers as the scheduler does": {
        "": ("services", "replicationcontrollers"),
        "apps": ("replicasets", "statefulsets"),
    },
    "it leaves pods with volumes or devices to the scheduler, one at a time": {
        "storage.k8s.io": ("csinodes", "csidrivers", "csistoragecapacities", "volumeattachments"),
        "resource.k8s.io": ("deviceclasses",),
    },
    "its answers about capacity leave quotas out": {"": ("resourcequotas",)},
    "it does not see disruption budgets change": {"policy": ("poddisruptionbudgets",)},
}


@dataclass(frozen=True)
class Use:
    """The flags that decide which rights are needed."""

    bind: bool = False
    """Whether eqclass has the bind verb."""
    batch: bool = True
    preempt: bool | None = None
    """None if it is on by default, and not because it was asked for."""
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
    optional = {
        (group, resource): without
        for without, groups in OPTIONAL_READS.items()
        for group, resources in groups.items()
        for resource in resources
    }
    for verb in ("list", "watch"):
        for kind in KINDS.values():
            _, root, *rest = kind.path.split("/")
            if (read := (rest[0] if root == "apis" else "", rest[-1])) not in optional:
                yield Right(verb, *read, "it never becomes ready")
        for read, without in optional.items():
            yield Right(verb, *read, without, essential=False)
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
    yield Right("patch", "", "pods", "it can neither wake refused pods nor remove its scheduling gate")
    yield Right("patch", "", "pods/status", "it can neither steer pods nor record checks")
    if use.bind:
        yield Right("create", "", "pods/binding", "every bind fails")
    elif use.batch:
        yield Right("create", "", "pods/binding", "it answers one pod at a time", essential=False)
    for verb in ("create", "patch"):
        for group in ("", "events.k8s.io"):
            yield Right(
                verb, group, "events", "the pods that it binds or evicts get no event", essential=False
            )
    if use.preempt is not False:
        without = "it cannot preempt where the scheduler does not"
        yield Right("create", "", "pods/eviction", without, essential=bool(use.preempt))
    for verb, part in (("get", ""), ("patch", "/status"), ("patch", "/binding")):
        without = "a gang that cannot start keeps the devices that it has claimed"
        yield Right(verb, "resource.k8s.io", f"resourceclaims{part}", without, essential=False)
    if use.lease:
        unsure = "it cannot tell whether its scheduler leads"
        yield Right("get", "coordination.k8s.io", "leases", unsure, True, *use.lease)
