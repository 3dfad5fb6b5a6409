"""Where a pod's claims allow it to run.

The scheduler keeps its own volume filters. These refuse only what those would refuse too, so that
steering aims at nodes that the disks can reach.
"""

from collections.abc import Iterator

import numpy as np

from extender.cluster.arrays import Where
from extender.cluster.cluster import Cluster
from extender.cluster.storage import Storage
from extender.model.node import ZONE
from extender.model.placement import Alternatives
from extender.model.pod import Pod
from extender.model.selectors import (
    NODE_NAME,
    NOTHING,
    Requirement,
    Selector,
    conjunction,
    node_terms,
)
from extender.model.storage import PersistentVolume, PersistentVolumeClaim, TopologyTerm
from extender.predicates.base import Codes, Predicate, failing

Places = tuple[Alternatives, ...]
"""A node must match one alternative of each."""

# Each key, with the one that stands in for it on a node that lacks it.
_ZONE_KEYS = {
    ZONE: None,
    "topology.kubernetes.io/region": None,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
_IN_NO_ZONE = conjunction(Requirement(key, "DoesNotExist") for key in _ZONE_KEYS)


class VolumeBinding(Predicate[tuple[Places, Places]]):
    name = "VolumeBinding"
    messages = (
        "node(s) didn't match PersistentVolume's node affinity",
        "node(s) didn't find available persistent volumes to bind",
    )

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> tuple[Places, Places] | None:
        if not pod.claim_names():
            return None
        bound, unbound = set(), set()
        for claim in _claims(pod, cluster.storage, ephemeral=True):
            if claim.is_bound:
                bound.add(_reachable_from(cluster.storage.volumes.get(claim.spec.volume_name)))
            else:
                unbound.add(_provisionable_in(claim, cluster.storage))
        places = tuple(sorted(filter(None, bound))), tuple(sorted(filter(None, unbound)))
        return places if any(places) else None

    def evaluate(self, rows: Where) -> Codes:
        bound, unbound = (_outside(self, places, rows) for places in self.fragment)
        return bound | unbound << np.uint8(1)

    def reasons(self, code: int) -> tuple[str, ...]:
        return tuple(message for bit, message in enumerate(self.messages) if code >> bit & 1)


class VolumeZone(Predicate[Places]):
    name = "VolumeZone"
    messages = ("node(s) had no available volume zone",)

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Places | None:
        places = set[Alternatives]()
        for claim in _claims(pod, cluster.storage, ephemeral=False):
            if volume := cluster.storage.volumes.get(claim.spec.volume_name):
                places.update(_zones(volume))
        return tuple(sorted(places)) or None

    def evaluate(self, rows: Where) -> Codes:
        return _outside(self, self.fragment, rows)


def _outside(predicate: VolumeBinding | VolumeZone, places: Places, rows: Where) -> Codes:
    labels = predicate.nodes.labels
    inside = labels.match((), rows)
    for alternatives in places:
        inside &= labels.match_any(alternatives, rows)
    return failing(~inside)


def _claims(pod: Pod, storage: Storage, *, ephemeral: bool) -> Iterator[PersistentVolumeClaim]:
    for name in pod.claim_names(ephemeral=ephemeral):
        if claim := storage.claims.get((pod.metadata.namespace, name)):
            yield claim


def _reachable_from(volume: PersistentVolume | None) -> Alternatives:
    if volume is None or volume.spec.node_affinity.required is None or volume.spec.is_migrated:
        return ()
    # The scheduler matches a volume against labels only.
    terms = node_terms(volume.spec.node_affinity.required)
    return tuple(tuple(each for each in term if each.key != NODE_NAME) for term in terms)


def _provisionable_in(claim: PersistentVolumeClaim, storage: Storage) -> Alternatives:
    storage_class = storage.classes.get(claim.storage_class)
    if storage_class is None or storage_class.volume_binding_mode != "WaitForFirstConsumer":
        return ()
    if claim.spec.volume_name or storage.may_bind_existing_volume(claim):
        return ()
    return tuple(sorted(set(map(_topology, storage_class.allowed_topologies or ()))))


def _topology(term: TopologyTerm) -> Selector:
    requirements = term.match_label_expressions or ()
    selector = conjunction(
        Requirement(each.key, "In", tuple(sorted(set(each.values or ())))) for each in requirements
    )
    return selector or NOTHING


def _zones(volume: PersistentVolume) -> Iterator[Alternatives]:
    for key, stand_in in _ZONE_KEYS.items():
        zones = tuple(sorted({zone.strip() for zone in volume.metadata.labels.get(key, "").split("__")}))
        if "" in zones:
            continue
        alternatives = [_IN_NO_ZONE, (Requirement(key, "In", zones),)]
        if stand_in:
            alternatives.append((Requirement(key, "DoesNotExist"), Requirement(stand_in, "In", zones)))
        yield tuple(alternatives)
