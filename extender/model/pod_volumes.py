"""The claims and inline disks of a pod, as they are kept while it holds room on a node."""

from typing import NamedTuple

from msgspec import Struct

from extender.model.memo import shared
from extender.model.meta import ObjectMeta
from extender.model.pod_spec import PodSpec, Volume
from extender.model.storage import ClaimKey, VolumeId


class InlineDisk(NamedTuple):
    """A disk that the pod names itself, with no claim."""

    id: VolumeId
    exclusive_name: str = ""
    """Two pods on a node conflict if this is the same, unless both only read. Empty if they never do."""
    read_only: bool = False
    monitors: tuple[str, ...] = ()
    """Of a Ceph image, which is the same image only if it is reached through a same monitor."""

    def conflicts_with(self, other: "InlineDisk") -> bool:
        return (
            bool(self.exclusive_name)
            and (self.id, self.exclusive_name) == (other.id, other.exclusive_name)
            and not (self.read_only and other.read_only)
            and (not self.monitors or not set(self.monitors).isdisjoint(other.monitors))
        )


class PodVolumes(Struct, frozen=True, gc=False):
    uid: str
    claims: tuple[ClaimKey, ...]
    """Those that it names, and that other pods may name too."""
    ephemeral: tuple[ClaimKey, ...]
    """Those that are made for this pod alone."""
    disks: tuple[InlineDisk, ...]


def volumes_of(metadata: ObjectMeta, spec: PodSpec) -> PodVolumes | None:
    """None for a pod about which the scheduler's volume filters have nothing to say."""
    claims, ephemeral, disks = [], [], []
    for volume in spec.volumes:
        if not volume.is_disk:
            continue
        if volume.persistent_volume_claim is not None:
            claims.append((shared(metadata.namespace), volume.persistent_volume_claim.claim_name))
        elif volume.ephemeral is not None:
            ephemeral.append(ephemeral_claim(metadata, volume))
        elif (disk := _inline_disk(volume)).id.handle:
            disks.append(disk)
    if not (claims or ephemeral or disks):
        return None
    return PodVolumes(metadata.uid, tuple(dict.fromkeys(claims)), tuple(ephemeral), tuple(sorted(set(disks))))


def ephemeral_claim(pod: ObjectMeta, volume: Volume) -> ClaimKey:
    return shared(pod.namespace), f"{pod.name}-{volume.name}"


def _inline_disk(volume: Volume) -> InlineDisk:
    if iscsi := volume.iscsi:
        return InlineDisk(VolumeId("<iscsi>", iscsi.iqn), iscsi.iqn, iscsi.read_only)
    if rbd := volume.rbd:
        image = f"{rbd.pool}/{rbd.image}" if rbd.image else ""
        return InlineDisk(VolumeId("<rbd>", image), image, rbd.read_only, rbd.monitors)
    volume_id = volume.migrated_id or VolumeId("", "")
    if gce := volume.gce_persistent_disk:
        return InlineDisk(volume_id, gce.pd_name, gce.read_only)
    ebs = volume.aws_elastic_block_store
    return InlineDisk(volume_id, ebs.volume_id if ebs else "")
