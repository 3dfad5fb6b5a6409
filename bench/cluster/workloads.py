"""What each workload asks the scheduler to place."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from bench.cluster.owners import Replica, Template
from bench.cluster.site import POOL, ZONES, node_name
from devkit import builders as b

MIX_OWNERS = 200
GANG_SIZE = 1000
HIGH_PRIORITY = 1000


@dataclass(frozen=True)
class Demand:
    nodes: int
    pods: int = 3000
    waiting: int = 8000
    large_backlog: int = 20_000


@dataclass(frozen=True)
class Workload:
    backlog: Sequence[Replica] = ()
    """There at the start. Every one of them fits somewhere."""
    arrivals: Sequence[Replica] = ()
    """Created one by one from then on. Each is timed from its creation to its bind."""
    arrivals_per_second: float = 1
    waiting: Sequence[Replica] = ()
    """They cannot be placed."""
    tried_first: bool = False
    """Whether the scheduler has refused each waiting pod once before the start."""
    anchors: Sequence[Replica] = ()
    """Already on a node, for the affinity terms of the others."""
    churn: bool = False
    config: dict = field(default_factory=dict)
    """Sections that eqclass's config needs."""


def plain(demand: Demand) -> Workload:
    return Workload(Template("plain").replicas(demand.pods))


def anti_affinity(demand: Demand) -> Workload:
    """No Deployment wants more than a fifth of the nodes."""
    size = max(1, demand.nodes // 5)
    names = [f"apart-{group}" for group in range(demand.pods // size + 1)]
    templates = [Template(name, {"anti_affinity": [b.pod_term({"app": name})]}) for name in names]
    return Workload([Replica(templates[index // size], index) for index in range(demand.pods)])


def spread(demand: Demand) -> Workload:
    return Workload(Template("spread", {"spread": [b.spread({"app": "spread"})]}).replicas(demand.pods))


def soft(demand: Demand) -> Workload:
    """Prefers a pool, other hosts than its siblings', and even zones."""
    own, (pool,) = {"app": "soft"}, POOL
    spec = {
        "preferred_nodes": [(20, b.node_term(b.expression(pool, "Exists")))],
        "preferred_anti_affinity": [(100, b.pod_term(own))],
        "spread": [b.spread(own, hard=False)],
    }
    return Workload(Template("soft", spec).replicas(demand.pods))


def mix(demand: Demand) -> Workload:
    return Workload(mixed_replicas(random.Random(1), MIX_OWNERS, demand.pods), churn=True)


def large_backlog(demand: Demand) -> Workload:
    return Workload(mixed_replicas(random.Random(1), MIX_OWNERS, demand.large_backlog))


def claims(demand: Demand) -> Workload:
    return Workload(Template("claims", kind="StatefulSet", claims=True).replicas(demand.pods))


def gang(demand: Demand) -> Workload:
    size = min(GANG_SIZE, demand.pods)
    return Workload(Template("gang", kind="Job", labels=b.gang_labels("gang", size)).replicas(size))


def distinct(demand: Demand) -> Workload:
    sizes = ({"cpu": f"{101 + index % 200}m", "memory": f"{129 + index}Mi"} for index in range(demand.pods))
    return Workload([Replica(Template("distinct", size), index) for index, size in enumerate(sizes)])


def opted_out(demand: Demand) -> Workload:
    annotations = {"eqclass.extender/heterogeneous": "true"}
    return Workload(Template("opted-out", annotations=annotations).replicas(demand.pods))


def not_batched(demand: Demand) -> Workload:
    """eqclass leaves a pod with an inline disk to the scheduler."""
    disk = {"targetPortal": "192.0.2.1", "iqn": "iqn.2025-01.com.example:data", "lun": 0, "readOnly": True}
    return Workload(
        Template("inline-disk", {"volumes": [{"name": "data", "iscsi": disk}]}).replicas(demand.pods)
    )


def idle(_: Demand) -> Workload:
    return Workload(arrivals=Template("single").replicas(40), arrivals_per_second=10)


def steady(demand: Demand) -> Workload:
    return Workload(arrivals=Template("steady").replicas(demand.pods // 3), arrivals_per_second=250)


def urgent(demand: Demand) -> Workload:
    arrivals = Template("urgent", {"priority": HIGH_PRIORITY}).replicas(5)
    return Workload(plain(demand).backlog, arrivals, arrivals_per_second=3)


def behind_anti_affinity(demand: Demand) -> Workload:
    """The waiting pods avoid a pod that is in every zone."""
    noisy = Template("noisy")
    anchors = [Replica(noisy, index, node_name(index)) for index in range(len(ZONES))]
    # With one node to try and no search for victims, the first refusals take a minute instead of five.
    spec = {
        "anti_affinity": [b.pod_term({"app": "noisy"}, b.ZONE)],
        "node_affinity": [b.node_term(fields=[b.expression("metadata.name", "In", node_name(0))])],
        "preemptionPolicy": "Never",
    }
    return _behind(Template("blocked", spec).replicas(demand.waiting), anchors=anchors, tried_first=True)


def behind_check(demand: Demand) -> Workload:
    """The waiting pods have a high priority and no scheduling gate, so the scheduler keeps trying them."""
    config = {"checks": [{"name": "budget", "selector": {"matchLabels": {"app": "unapproved"}}}]}
    return _behind(
        Template("unapproved", {"priority": HIGH_PRIORITY}).replicas(demand.waiting), config=config
    )


def _behind(waiting: Sequence[Replica], **fields: Any) -> Workload:
    arrivals = Template("ordinary").replicas(10)
    return Workload(arrivals=arrivals, arrivals_per_second=2, waiting=waiting, churn=True, **fields)


def mixed_replicas(rng: random.Random, owners: int, pods: int) -> list[Replica]:
    """Interleaved pods of a few large workloads and many small ones."""
    templates = [_mixed_template(rng, f"mix-{index}") for index in range(owners)]
    weights = [rank**-0.5 for rank in range(1, owners + 1)]
    chosen = templates[:pods] + rng.choices(templates, weights, k=max(0, pods - owners))
    rng.shuffle(chosen)
    return [Replica(template, index) for index, template in enumerate(chosen)]


def _mixed_template(rng: random.Random, name: str) -> Template:
    kind = rng.choices(["Deployment", "StatefulSet", "Job"], [70, 15, 15])[0]
    millicores = rng.choices([100, 250, 500, 1000, 2000], [30, 30, 20, 15, 5])[0]
    size = {"cpu": f"{millicores}m", "memory": f"{millicores * rng.choice([1, 2, 4])}Mi"}
    own = {"app": name}
    rules: list[tuple[int, dict[str, Any]]] = [
        (45, {}),
        (20, {"spread": [b.spread(own)]}),
        (15, {"anti_affinity": [b.pod_term(own)]}),
        (10, {"preferred_anti_affinity": [(100, b.pod_term(own))]}),
        (5, {"spread": [b.spread(own, hard=False)]}),
        (5, {"node_selector": POOL}),
    ]
    rule = rng.choices([rule for _, rule in rules], [share for share, _ in rules])[0]
    return Template(name, size | rule, kind)


WORKLOADS: dict[str, Callable[[Demand], Workload]] = {
    "plain": plain,
    "anti-affinity": anti_affinity,
    "spread": spread,
    "soft": soft,
    "mix": mix,
    "gang": gang,
    "distinct": distinct,
    "opted-out": opted_out,
    "not-batched": not_batched,
    "idle": idle,
    "steady": steady,
    "urgent": urgent,
    "claims": claims,
    "large-backlog": large_backlog,
    # Last, since the scheduler is still writing events for the waiting pods some time afterwards.
    "behind-anti-affinity": behind_anti_affinity,
    "behind-check": behind_check,
}
