"""Nodes that already hold the pod's images are better."""

from typing import NamedTuple

import numpy as np

from extender.cluster.arrays import Integers
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.model.profile import Profile
from extender.model.releases import IMAGE_VOLUMES_ARE_SCORED, since
from extender.scoring.base import MAX_SCORE, StaticScorer

_NEGLIGIBLE_BYTES = 23 * 2**20
_MOST_BYTES_PER_CONTAINER = 1000 * 2**20


class Images(NamedTuple):
    on_some_node: tuple[str, ...]
    containers: int


class ImageLocality(StaticScorer[Images]):
    name = "ImageLocality"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster, profile: Profile) -> Images | None:
        names = [_tagged(container.image) for container in (*pod.spec.init_containers, *pod.spec.containers)]
        containers = len(names)
        if pod.spec.volumes and since(IMAGE_VOLUMES_ARE_SCORED, cluster.server_version):
            names += [_tagged(volume.image.reference) for volume in pod.spec.volumes if volume.image]
        present = sorted(name for name in names if name in cluster.nodes.images)
        return Images(tuple(present), containers) if present else None

    def raw_scores(self) -> Integers:
        images = self.nodes.images
        most = _MOST_BYTES_PER_CONTAINER * self.fragment.containers
        total = np.zeros(self.nodes.capacity, np.int64)
        for name in self.fragment.on_some_node:
            if rows := images.rows(name):
                # Scaled by how widespread it is, so that one node with an image does not draw every pod.
                size = int(images.size(name) * (len(rows) / len(self.nodes)))
                total[list(rows)] += max(0, min(size, most))
        counted: Integers = total.clip(_NEGLIGIBLE_BYTES, most) - _NEGLIGIBLE_BYTES
        return MAX_SCORE * counted // (most - _NEGLIGIBLE_BYTES)

    def _node_version(self) -> int:
        return super()._node_version() + self.nodes.images.version


def _tagged(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"
