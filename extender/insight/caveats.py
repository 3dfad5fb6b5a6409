"""What keeps a pod waiting whatever the nodes say, and what eqclass cannot judge."""

from collections.abc import Iterator

from extender.cluster.cluster import Cluster
from extender.cluster.default_spreading import SELECTING_KINDS
from extender.insight import wording
from extender.model.kinds import DEVICE_CLASS
from extender.model.pod import Pod
from extender.predicates.coverage import why_scheduler_only
from extender.predicates.volume_coverage import storage_doubts, storage_holds
from extender.scheduling.engine import Engine


def waiting_for(engine: Engine, pod: Pod, cluster: Cluster | None = None) -> Iterator[str]:
    """`cluster` is that of a view, if it has claims that the live one lacks."""
    if pod.metadata.deletion_timestamp:
        yield "It is being deleted."
    if gates := len(pod.spec.scheduling_gates):
        yield f"It has {wording.counted(gates, 'scheduling gate')}."
    yield from storage_holds(pod, cluster or engine.cluster)
    yield from engine.why_waiting(pod)


def is_unsure(engine: Engine, pod: Pod, cluster: Cluster, *, copies: bool = False) -> bool:
    """A file that does not say what was listed is taken for the whole cluster, though with a note."""
    whole = cluster.server_version is None
    return any(_beyond_storage(engine, pod, cluster, all_read=whole)) or any(
        storage_doubts(pod, cluster, replicas=copies, all_read=whole)
    )


def not_evaluated(engine: Engine, pod: Pod, cluster: Cluster, *, copies: bool = False) -> Iterator[str]:
    """With `copies`, also what may keep more pods of its template off a node."""
    yield from storage_doubts(pod, cluster, replicas=copies)
    yield from _beyond_storage(engine, pod, cluster)


def _beyond_storage(engine: Engine, pod: Pod, cluster: Cluster, *, all_read: bool = False) -> Iterator[str]:
    spec = pod.spec
    if spec.resource_claims:
        yield "It has resource claims, and only the scheduler knows where the devices are."
    for name, _ in pod.demand.amounts:
        # Where the DeviceClasses are not known, only the nodes that advertise it count.
        if cluster.supplied_by_devices(name) and cluster.knows(DEVICE_CLASS):
            yield f"A DeviceClass supplies {name[:317]}, and only the scheduler knows where the devices are."
    if profile := cluster.profile_of(pod):
        yield from (f"Its scheduler has {each}, which is not evaluated." for each in profile.not_reproduced)
        by_default = profile.has_hard_default_constraints and not spec.topology_spread_constraints
        if by_default and not (all_read or cluster.knows(*SELECTING_KINDS)):
            yield "Its scheduler spreads it by the selectors of objects that could not be read."
    if spec.scheduling_group is not None or spec.workload_ref is not None:
        yield "It is in a scheduling group, to which the scheduler may apply rules of its own."
    if cluster.nodes.with_unknown_taints:
        yield "Some nodes have a taint whose effect eqclass does not know."
    if why_scheduler_only(pod, cluster) == "other_extender":
        yield "Its scheduler asks another extender too."
    if pod.over_limit:
        yield f"Its affinity and spread are not evaluated: {pod.over_limit}."
    for part in pod.unknown_parts:
        yield f"Its spec.{part} has something that eqclass does not know."
    for name, _ in pod.unknown_fields:
        yield f"It has spec.{name[:64]}, which eqclass does not know."
    if spec.scheduler_name not in engine.pods.scheduler_names:
        yield f"It is for the scheduler {spec.scheduler_name[:253]}, which may have filters of its own."
