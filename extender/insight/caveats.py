"""What keeps a pod waiting whatever the nodes say, and what eqclass cannot judge."""

from collections.abc import Iterator

from extender.insight import wording
from extender.model.pod import Pod
from extender.scheduling.engine import Engine


def waiting_for(engine: Engine, pod: Pod) -> Iterator[str]:
    if pod.metadata.deletion_timestamp:
        yield "It is being deleted."
    if gates := len(pod.spec.scheduling_gates):
        yield f"It has {wording.counted(gates, 'scheduling gate')}."
    storage = engine.cluster.storage
    for name in pod.claim_names(ephemeral=False):
        claim = storage.claims.get((pod.metadata.namespace, name))
        if claim is None:
            yield f"The claim {name} does not exist."
        elif claim.metadata.deletion_timestamp:
            yield f"The claim {name} is being deleted."
        elif not claim.is_bound:
            storage_class = storage.classes.get(claim.storage_class)
            late = storage_class is not None and storage_class.volume_binding_mode == "WaitForFirstConsumer"
            if claim.spec.volume_name or not late:
                yield f"The claim {name} is not bound yet."
    yield from engine.why_waiting(pod)


def not_evaluated(engine: Engine, pod: Pod) -> Iterator[str]:
    spec = pod.spec
    if spec.resource_claims:
        yield "It has resource claims, and only the scheduler knows where the devices are."
    if any(volume.is_disk for volume in spec.volumes):
        yield "It has disks, and only the scheduler checks attach limits, access modes and storage capacity."
    for name, _ in pod.unknown_fields:
        yield f"It has spec.{name[:64]}, which eqclass does not know."
    if spec.scheduler_name not in engine.pods.scheduler_names:
        yield f"It is for the scheduler {spec.scheduler_name[:253]}, which may have filters of its own."
