"""Volumes that only one pod may use: ReadWriteOncePod claims, and inline disks on one node."""

from typing import NamedTuple

import numpy as np

from extender.cluster.arrays import Mask, Rows, Where
from extender.cluster.cluster import Cluster
from extender.cluster.journal import Cursor
from extender.model.pod import Pod
from extender.model.pod_volumes import InlineDisk
from extender.model.storage import ClaimKey
from extender.predicates.base import UNLIMITED, Codes, DomainLimit, Predicate, merged

_DISK_IN_USE, _CLAIM_IN_USE = 1, 2


class Exclusive(NamedTuple):
    claims: tuple[ClaimKey, ...]
    """Only those that another pod uses, so that replicas with a claim each stay in one class."""
    disks: tuple[InlineDisk, ...]


class VolumeRestrictions(Predicate[Exclusive]):
    name = "VolumeRestrictions"
    messages = (
        "node(s) had no available disk",
        "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
        "already in-use by another pod",
    )
    depends_on_pods = True

    def __init__(self, fragment: Exclusive, cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._in_use = cluster.counts.volumes
        self._pods = Cursor(self._in_use.changes)
        self._was_taken = self._is_taken()

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Exclusive | None:
        if (volumes := pod.demand.volumes) is None:
            return None
        claims = [
            key
            for key in volumes.claims
            if (claim := cluster.storage.claim(key))
            and "ReadWriteOncePod" in claim.spec.access_modes
            and cluster.counts.volumes.others_use_claim(key, pod.uid)
        ]
        disks = tuple(disk for disk in volumes.disks if disk.exclusive_name)
        return Exclusive(tuple(sorted(claims)), disks) if claims or disks else None

    def catch_up(self) -> list[int] | None:
        changed = merged([self._changes.drain(), self._pods.drain()])
        if changed != [] and self._was_taken != self._is_taken():
            self._was_taken = not self._was_taken
            return None
        return changed

    def evaluate(self, rows: Where) -> Codes:
        codes = np.full(self.nodes.capacity, _CLAIM_IN_USE if self._is_taken() else 0, np.uint8)
        # A pod that is only nominated counts on its own node, as in the scheduler.
        codes[[row for row, _ in self._claim_users() if row < len(codes)]] = _CLAIM_IN_USE
        for disk in self.fragment.disks:
            for use in self._in_use.of_disk(disk.id):
                if use.row < len(codes) and any(map(disk.conflicts_with, use.volumes.disks)):
                    codes[use.row] = _DISK_IN_USE
        return codes[rows]

    def domain_limits(self, pod: Pod) -> list[DomainLimit] | None:
        return None if self.fragment.claims else []

    def copies(self, rows: Rows) -> int:
        return 1 if any(disk.conflicts_with(disk) for disk in self.fragment.disks) else UNLIMITED

    def curable(self, rows: Rows, codes: Codes) -> Mask:
        return codes > 0

    def _claim_users(self) -> list[tuple[int, bool]]:
        return [
            (use.row, use.reserved)
            for claim in self.fragment.claims
            for use in self._in_use.of_claim(claim)
            if claim in use.volumes.claims
        ]

    def _is_taken(self) -> bool:
        """The scheduler does not count a pod whose node is gone."""
        alive = self.nodes.alive
        return any(not reserved and row < len(alive) and alive[row] for row, reserved in self._claim_users())
