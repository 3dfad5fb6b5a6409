"""Where a pod's claims allow it to run.

Bound claims are judged exactly. For an unbound one, the live cluster refuses only a node on which its class
could never provision it, since the scheduler's own bindings are private. A view with `bindings` judges it in
full.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from extender.cluster.arrays import Rows, Where
from extender.cluster.bindings import PLENTY, Request, Sources, Unmet
from extender.cluster.cluster import Cluster
from extender.cluster.journal import Cursor
from extender.cluster.storage import Storage
from extender.model.node import ZONE
from extender.model.placement import Alternatives
from extender.model.pod import Pod
from extender.model.selectors import (
    Requirement,
    conjunction,
)
from extender.model.storage import ClaimKey, PersistentVolume, PersistentVolumeClaim
from extender.model.volume_places import allowed_topologies, volume_affinity
from extender.predicates.base import Codes, DomainLimit, Predicate, failing, merged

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


class Reach(NamedTuple):
    bound: Places
    unbound: Places
    """Where claims that no existing volume could serve may be provisioned."""
    requests: tuple[Request, ...] = ()
    """For a question, the unbound claims in full."""


class VolumeBinding(Predicate[Reach]):
    name = "VolumeBinding"
    messages = (
        "node(s) didn't match PersistentVolume's node affinity",
        "node(s) didn't find available persistent volumes to bind",
        "node(s) did not have enough free storage",
    )

    def __init__(self, fragment: Reach, cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._bindings = cluster.bindings if fragment.requests else None
        self._taken = Cursor(self._bindings.changes) if self._bindings else None

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Reach | None:
        if (volumes := pod.demand.volumes) is None:
            return None
        storage, bindings = cluster.storage, cluster.bindings
        bound, unbound, requests = set(), set(), []
        for claim in (
            bindings.claims_of(pod) if bindings else _claims(volumes.claims + volumes.ephemeral, storage)
        ):
            if bindings and (volume := bindings.volume_of(claim)):
                bound.add(volume_affinity(volume))
            elif bindings and (request := bindings.request_of(claim)):
                requests.append(request)
            elif claim.is_bound:
                volume = storage.volumes.get(claim.spec.volume_name)
                bound.add(volume_affinity(volume) if volume and not volume.spec.is_migrated else ())
            else:
                unbound.add(_provisionable_in(claim, storage, surely=bindings is not None))
        reach = Reach(_limiting(bound), _limiting(unbound), tuple(sorted(requests, key=Request.turn)))
        return reach if any(reach) else None

    def catch_up(self) -> list[int] | None:
        return merged([self._changes.drain(), self._taken.drain() if self._taken else []])

    def evaluate(self, rows: Where) -> Codes:
        bound, unbound, requests = self.fragment
        codes = _outside(self, bound, rows) | _outside(self, unbound, rows) << np.uint8(1)
        if self._bindings is None:
            return codes
        among = np.arange(self.nodes.capacity)[rows]
        by_row = self._sources(among)
        answers = {sources: self._bindings.unmet(requests, sources) for sources in set(by_row)}
        unmet = np.array([answers[sources] for sources in by_row], np.uint8)
        for node in {each.selected_node for each in requests} - {""}:
            unmet[among != self.nodes.row(node)] = Unmet.NO_VOLUME
        return codes | unmet

    def reasons(self, code: int) -> tuple[str, ...]:
        return tuple(message for bit, message in enumerate(self.messages) if code >> bit & 1)

    def domain_limits(self, pod: Pod) -> list[DomainLimit] | None:
        """Nodes that draw on the same volumes and storage are a domain, unless such sets overlap."""
        if self._bindings is None:
            return []
        by_row, ids = self._sources(np.arange(self.nodes.capacity)), dict[tuple[Sources, ...], int]()
        domain_of = np.array([ids.setdefault(each, len(ids) + 1) for each in by_row], np.intp)
        finite = [{each for within in sources for each in within if each.can_run_out} for sources in ids]
        copies = np.array([PLENTY, *(self._bindings.copies(self.fragment.requests, each) for each in ids)])
        if copies.min() == PLENTY or not any(finite):
            return []
        if sum(map(len, finite)) > len(set().union(*finite)):
            return None
        return [DomainLimit(domain_of, PLENTY + 1 - copies, PLENTY)]

    def _sources(self, rows: Rows) -> list[tuple[Sources, ...]]:
        return self._bindings.sources_at(self.fragment.requests, rows.tolist()) if self._bindings else []


class VolumeZone(Predicate[Places]):
    name = "VolumeZone"
    messages = ("node(s) had no available volume zone",)

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Places | None:
        if pod.demand.volumes is None:
            return None
        places, storage, bindings = set[Alternatives](), cluster.storage, cluster.bindings
        for claim in _claims(pod.demand.volumes.claims, storage):
            if (
                volume := bindings.volume_of(claim)
                if bindings
                else storage.volumes.get(claim.spec.volume_name)
            ):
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


def _limiting(places: Iterable[Alternatives]) -> Places:
    return tuple(sorted(filter(None, places)))


def _claims(keys: Iterable[ClaimKey], storage: Storage) -> Iterator[PersistentVolumeClaim]:
    return filter(None, map(storage.claim, keys))


def _provisionable_in(claim: PersistentVolumeClaim, storage: Storage, *, surely: bool) -> Alternatives:
    """`surely` if it is known not to get an existing volume."""
    storage_class = storage.storage_class(claim.storage_class)
    if storage_class is None or not storage_class.waits_for_pod or claim.spec.volume_name:
        return ()
    return allowed_topologies(storage_class) if surely or not storage.may_bind_existing_volume(claim) else ()


def _zones(volume: PersistentVolume) -> Iterator[Alternatives]:
    for key, stand_in in _ZONE_KEYS.items():
        zones = tuple(sorted({zone.strip() for zone in volume.metadata.labels.get(key, "").split("__")}))
        if "" in zones:
            continue
        alternatives = [_IN_NO_ZONE, (Requirement(key, "In", zones),)]
        if stand_in:
            alternatives.append((Requirement(key, "DoesNotExist"), Requirement(stand_in, "In", zones)))
        yield tuple(alternatives)
