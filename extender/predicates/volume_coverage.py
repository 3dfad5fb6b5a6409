"""How far eqclass can answer for a pod's volumes, and what about them holds it back on every node."""

from collections.abc import Iterator

from extender.cluster.bindings import Bindings
from extender.cluster.cluster import Cluster
from extender.model.kinds import ATTACHMENT, CSI_DRIVER, CSI_NODE, STORAGE_CAPACITY
from extender.model.pod import Pod
from extender.model.storage import PersistentVolumeClaim


def volumes_need_scheduler(pod: Pod, cluster: Cluster) -> bool:
    """False only if it has no disks, or only bound claims of which eqclass evaluates every restriction."""
    if any(each.is_disk and each.persistent_volume_claim is None for each in pod.spec.volumes):
        return True
    if (volumes := pod.demand.volumes) is None:
        return False
    if not cluster.knows(CSI_NODE, CSI_DRIVER, ATTACHMENT):
        return True
    storage = cluster.storage
    for claim in map(storage.claim, volumes.claims):
        if claim is None or not claim.is_bound or claim.metadata.deletion_timestamp:
            return True
        volume = storage.volumes.get(claim.spec.volume_name)
        if volume is None or volume.spec.is_migrated or claim.status.phase == "Lost":
            return True
        if volume.spec.csi and _must_be_installed(volume.spec.csi.driver, cluster):
            return True
    return False


def has_storage_to_score(pod: Pod, cluster: Cluster) -> bool:
    """Whether an unbound claim could take a free volume, or storage of which its driver reports the size."""
    if (volumes := pod.demand.volumes) is None:
        return False
    storage = cluster.storage
    for claim in filter(None, map(storage.claim, volumes.claims + volumes.ephemeral)):
        if claim.is_bound or (storage_class := storage.storage_class(claim.storage_class)) is None:
            continue
        if storage.may_bind_existing_volume(claim) or not cluster.knows(CSI_DRIVER):
            return True
        if (driver := storage.driver(storage_class.provisioner)) and driver.spec.storage_capacity:
            return True
    return False


def storage_holds(pod: Pod, cluster: Cluster) -> Iterator[str]:
    """Why the scheduler tries no node at all, a sentence for each claim."""
    if (volumes := pod.demand.volumes) is None:
        return
    storage, bindings = cluster.storage, _bindings(cluster)
    for key in volumes.claims:
        if storage.claim(key) is None:
            yield f"The claim {key[1]} does not exist."
    for claim in bindings.claims_of(pod):
        name, owner, new = claim.metadata.name, claim.metadata.controller, bindings.is_new(claim)
        if claim.metadata.deletion_timestamp:
            yield f"The claim {name} is being deleted."
        elif claim.key in volumes.ephemeral and not new and (owner is None or owner.uid != pod.uid):
            yield f"The claim {name} was made for another pod."
        elif claim.spec.volume_name and (claim.status.phase == "Lost" or not bindings.volume_of(claim)):
            yield f"The volume {claim.spec.volume_name} of the claim {name} does not exist."
        elif not (claim.is_bound or new or _waits_for_pod(claim, cluster)):
            yield f"The claim {name} is not bound yet."


def storage_doubts(
    pod: Pod, cluster: Cluster, *, replicas: bool = False, all_read: bool = False
) -> Iterator[str]:
    """What may still keep the pod off a node that a view with `foresee_bindings` passes, in sentences.

    With `replicas`, also what may keep its copies off. With `all_read`, an unlisted kind has no objects.
    """
    volumes, bindings = pod.demand.volumes, _bindings(cluster)
    if any(each.is_disk for each in pod.spec.volumes) and not (
        all_read or cluster.knows(CSI_NODE, ATTACHMENT)
    ):
        yield "It has disks, and the attach limits and attachments of the nodes could not be read."
    if volumes is None:
        return
    for claim in bindings.claims_of(pod):
        name, volume = claim.metadata.name, bindings.volume_of(claim)
        storage_class = cluster.storage.storage_class(claim.storage_class)
        driver = volume.id.driver if volume and volume.id else storage_class and storage_class.driver
        if driver and _must_be_installed(driver, cluster):
            yield f"The driver of the claim {name} keeps pods off the nodes on which it is not installed."
        if volume and volume.spec.is_migrated:
            yield f"The claim {name} has an in-tree volume, whose zone the scheduler reads from other labels."
        if claim.spec.volume_name or storage_class is None or not storage_class.provisions:
            continue
        if not storage_class.waits_for_pod:
            if bindings.is_new(claim):
                yield f"The claim {name} gets its volume before the pod is placed, maybe out of its reach."
        elif not (all_read or cluster.knows(CSI_DRIVER, STORAGE_CAPACITY)):
            yield f"The claim {name} is not bound, and the drivers' free storage could not be read."
        elif replicas and claim.key in volumes.claims:
            yield f"The replicas share the claim {name}, whose new volume may not reach all of their nodes."


def _bindings(cluster: Cluster) -> Bindings:
    return cluster.bindings or Bindings(cluster.nodes, cluster.storage)


def _waits_for_pod(claim: PersistentVolumeClaim, cluster: Cluster) -> bool:
    storage_class = cluster.storage.storage_class(claim.storage_class)
    return storage_class is not None and storage_class.waits_for_pod and not claim.spec.volume_name


def _must_be_installed(driver: str, cluster: Cluster) -> bool:
    """A scheduler with the VolumeLimitScaling gate on refuses a node that lacks such a driver."""
    known = cluster.storage.driver(driver)
    return known is not None and known.spec.prevent_pod_scheduling_if_missing
