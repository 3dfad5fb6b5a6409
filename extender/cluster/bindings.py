"""For questions: which volume each unbound claim would get on a node, and what imagined pods have taken.

The scheduling verbs do without this. The scheduler's own choices are private until it writes them, so a
refusal that rests on them could be wrong.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from extender.cluster.arrays import EVERY_ROW, Rows
from extender.cluster.journal import Cursor, Journal
from extender.cluster.nodes import NodeTable
from extender.cluster.storage import Storage
from extender.model.meta import ObjectMeta
from extender.model.placement import Alternatives
from extender.model.pod import Pod
from extender.model.pod_volumes import ephemeral_claim
from extender.model.selectors import Selector, label_selector, matches
from extender.model.storage import (
    BETA_CLASS,
    SELECTED_NODE,
    ClaimKey,
    PersistentVolume,
    PersistentVolumeClaim,
    size_in_bytes,
)
from extender.model.volume_places import allowed_topologies, volume_affinity

PLENTY = 2**30


class Unmet(IntFlag):
    """The bits are those of VolumeBinding's codes."""

    NOTHING = 0
    NO_VOLUME = 2
    NO_STORAGE = 4


class Request(NamedTuple):
    """What an unbound claim asks for. Claims that are alike make equal requests."""

    size: int
    storage_class: str
    access_modes: tuple[str, ...]
    volume_mode: str
    attributes_class: str
    selector: Selector
    selected_node: str
    """Where it is already being provisioned."""
    set_aside: str
    """The volume that names this claim."""

    def turn(self) -> int:
        """The scheduler takes those being provisioned first, and then the smallest."""
        return -1 if self.selected_node else self.size

    def is_met_by(self, volume: PersistentVolume) -> bool:
        return (
            self.is_held_by(volume)
            and matches(self.selector, volume.metadata.labels)
            and set(self.access_modes) <= set(volume.spec.access_modes or self.access_modes)
        )

    def is_held_by(self, volume: PersistentVolume) -> bool:
        """All that is asked of a volume that is set aside for the claim."""
        spec = volume.spec
        return (
            _size_of(volume) >= self.size
            and (spec.volume_mode, spec.volume_attributes_class_name or "")
            == (self.volume_mode, self.attributes_class)
            and not volume.metadata.deletion_timestamp
        )


@dataclass(eq=False)
class _Source:
    """Storage of one class that the same nodes reach: free volumes, or a provisioner's room for new ones."""

    rows: Rows
    volumes: list[PersistentVolume] = field(default_factory=list)
    """In order of size."""
    largest: int = -1
    """Of a new volume."""
    left: int | None = None
    """For new volumes, in bytes. None if the driver does not say."""
    allowed: bool = False
    """Whether it only stands for the nodes on which the class may provision."""

    @property
    def can_run_out(self) -> bool:
        return bool(self.volumes) or self.left is not None

    def holds(self, size: int) -> bool:
        return size <= self.largest

    def smallest(self, request: Request, but_for: list[PersistentVolume | None]) -> PersistentVolume | None:
        fitting = (each for each in self.volumes if request.set_aside or request.is_met_by(each))
        return next((each for each in fitting if each not in but_for), None)


Sources = tuple[_Source, ...]
_Choice = tuple[Request, _Source | None, PersistentVolume | None]


class Bindings:
    def __init__(self, nodes: NodeTable, storage: Storage, new_claims: Iterable[ClaimKey] = ()) -> None:
        self.new_claims = frozenset(new_claims)
        """Those that are in `storage` only because a question brought them."""
        self.changes = Journal[int]()
        """Rows that reach a source from which something was taken."""
        self._nodes, self._storage = nodes, storage
        self._shapes, self._shape_changes = nodes.shape_changes, Cursor(nodes.shape_changes)
        self._sources: dict[tuple[str, str], dict[int, Sources]] = {}
        self._bound: dict[ClaimKey, PersistentVolume | None] = {}
        """By imagined pods: to that volume, or to one that is yet to be provisioned."""
        self._taken: set[str] = set()
        self._spent: dict[tuple[str, str], int] = defaultdict(int)
        self._capacity_keys: dict[_Source, tuple[str, str]] = {}

    @property
    def version(self) -> int:
        """Moves when the class of a pod may have changed."""
        return len(self._bound)

    def claims_of(self, pod: Pod) -> Iterator[PersistentVolumeClaim]:
        """As they are or will be made, without those that are missing."""
        volumes = pod.demand.volumes
        existing = map(self._storage.claim, (*volumes.claims, *volumes.ephemeral) if volumes else ())
        for claim in (*filter(None, existing), *self._from_templates(pod)):
            unnamed = claim.spec.storage_class_name is None and BETA_CLASS not in claim.metadata.annotations
            if unnamed and not claim.spec.volume_name and (default := self._storage.default_class()):
                claim = replace(claim, spec=replace(claim.spec, storage_class_name=default.metadata.name))
            yield claim

    def is_new(self, claim: PersistentVolumeClaim) -> bool:
        return claim.key in self.new_claims or claim.key not in self._storage.claims

    def volume_of(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        return self._bound.get(claim.key) or self._storage.volumes.get(claim.spec.volume_name)

    def drivers_of_templates(self, pod: Pod) -> list[str]:
        """One for each ephemeral volume whose claim does not exist yet."""
        claims = (each for each in self.claims_of(pod) if each.key not in self._storage.claims)
        classes = (self._storage.storage_class(claim.storage_class) for claim in claims)
        return [each.driver for each in classes if each]

    def request_of(self, claim: PersistentVolumeClaim) -> Request | None:
        """None if it needs no volume, or if the scheduler waits for it to be bound."""
        spec, storage_class = claim.spec, self._storage.storage_class(claim.storage_class)
        waits = storage_class is not None and storage_class.waits_for_pod
        if spec.volume_name or claim.key in self._bound or not (waits or self.is_new(claim)):
            return None
        request = Request(
            size_in_bytes(spec.resources.requests.storage or 0),
            claim.storage_class,
            tuple(sorted(spec.access_modes)),
            spec.volume_mode,
            spec.volume_attributes_class_name or "",
            label_selector(spec.selector) if spec.selector else (),
            claim.metadata.annotations.get(SELECTED_NODE, ""),
            "",
        )
        for volume in self._storage.set_aside_for(claim):
            uid = volume.spec.claim_ref and volume.spec.claim_ref.uid
            if uid in ("", claim.metadata.uid) and request.is_held_by(volume):
                return request._replace(set_aside=volume.metadata.name)
        return request

    def sources_at(self, requests: Sequence[Request], rows: Iterable[int]) -> list[tuple[Sources, ...]]:
        """For each row, what each request could draw on. Rows with the same sources get the same answer."""
        if self._shapes is not self._nodes.shape_changes or self._shape_changes.drain() != []:
            self._shapes, self._shape_changes = self._nodes.shape_changes, Cursor(self._nodes.shape_changes)
            self._sources.clear()
        indexes = [self._sources_of(each) for each in requests]
        return [tuple([index.get(row, ()) for index in indexes]) for row in rows]

    def unmet(self, requests: Sequence[Request], sources: Sequence[Sources]) -> Unmet:
        return self._choose(requests, sources)[0]

    def copies(self, requests: Sequence[Request], sources: Sequence[Sources]) -> int:
        """How many pods with these requests can surely be served from sources that serve one."""
        counts, total = [], sum(each.size for each in requests) or 1
        for request, within in zip(requests, sources, strict=True):
            free = sum(request.is_met_by(volume) for source in within for volume in source.volumes)
            may = any(source.allowed for source in within)
            room = [each.left for each in within if may and each.holds(request.size)]
            new = PLENTY if None in room else max(filter(None, room), default=0) // total
            counts.append(max(free // len(requests), new))
        return max(1, min(PLENTY, *counts))

    def bind(self, pod: Pod, row: int, number: int, *, copies: bool) -> None:
        """Takes what the pod's unbound claims would get on that node. Copies share all but ephemeral ones."""
        private = pod.demand.volumes.ephemeral if copies and pod.demand.volumes else ()
        wanted = [(request, each.key) for each in self.claims_of(pod) if (request := self.request_of(each))]
        wanted.sort(key=lambda each: each[0].turn())
        for _ in range(number):
            requests = [request for request, _ in wanted]
            choices = self._choose(requests, self.sources_at(requests, [row])[0])[1]
            used_up = False
            for (_, key), (request, source, volume) in zip(wanted, choices, strict=False):
                used_up |= self._take(request, source, volume)
                if key not in private:
                    self._bound[key] = volume
            wanted = [each for each in wanted if each[1] in private]
            if not used_up:
                return

    def _take(self, request: Request, source: _Source | None, volume: PersistentVolume | None) -> bool:
        if source is None or not (volume or source.left is not None):
            return False
        if volume:
            source.volumes.remove(volume)
            self._taken.add(volume.metadata.name)
        else:
            self._spent[self._capacity_keys[source]] += request.size
            source.left = (source.left or 0) - request.size
            source.largest = min(source.largest, source.left)
        self.changes.extend(source.rows.tolist())
        return True

    def _choose(self, requests: Sequence[Request], sources: Sequence[Sources]) -> tuple[Unmet, list[_Choice]]:
        """As the scheduler does: the smallest volume that fits each claim in turn, or else a new one."""
        choices: list[_Choice] = []
        for request, within in zip(requests, sources, strict=True):
            chosen = [volume for *_, volume in choices]
            firsts = {source: volume for source in within if (volume := source.smallest(request, chosen))}
            best = min(firsts, key=lambda source: _size_of(firsts[source]), default=None)
            choices.append((request, best, firsts[best] if best else None))
        for index, (request, within) in enumerate(zip(requests, sources, strict=True)):
            if choices[index][2] is None:
                if not any(source.allowed for source in within):
                    return Unmet.NO_VOLUME, []
                if not (roomy := [source for source in within if source.holds(request.size)]):
                    return Unmet.NO_STORAGE, []
                choices[index] = request, max(roomy, key=lambda source: source.largest), None
        return Unmet.NOTHING, choices

    def _sources_of(self, request: Request) -> dict[int, Sources]:
        key = request.storage_class, "<selected>" if request.selected_node else request.set_aside
        if key not in self._sources:
            by_row, rows_of = defaultdict[int, list[_Source]](list), _RowFinder(self._nodes)
            for source in (*self._volumes(request, rows_of), *self._provisioners(request, rows_of)):
                for row in source.rows.tolist():
                    by_row[row].append(source)
            self._sources[key] = {row: tuple(sources) for row, sources in by_row.items()}
        return self._sources[key]

    def _volumes(self, request: Request, rows_of: "_RowFinder") -> Iterator[_Source]:
        by_place = defaultdict[Alternatives, list[PersistentVolume]](list)
        if request.selected_node:
            return
        if request.set_aside:
            volumes = [self._storage.volumes[request.set_aside]]
        else:
            # One from a manifest has no phase.
            free = self._storage.free_volumes(request.storage_class)
            volumes = [each for each in free if each.status.phase in ("Available", "")]
        for volume in sorted(volumes, key=_size_of):
            if volume.metadata.name not in self._taken:
                by_place[volume_affinity(volume) or ((),)].append(volume)
        for place, there in by_place.items():
            yield _Source(rows_of(place), there)

    def _provisioners(self, request: Request, rows_of: "_RowFinder") -> Iterator[_Source]:
        storage_class = self._storage.classes.get(request.storage_class)
        if storage_class is None or not storage_class.provisions:
            return
        driver = self._storage.drivers.get(storage_class.provisioner)
        tracked = storage_class.waits_for_pod and driver is not None and driver.spec.storage_capacity
        allowed = rows_of(allowed_topologies(storage_class) or ((),))
        yield _Source(allowed, largest=-1 if tracked else 2**63, allowed=True)
        for key, each in self._storage.capacities.items() if tracked else ():
            largest = each.capacity if each.maximum_volume_size is None else each.maximum_volume_size
            if each.storage_class_name == request.storage_class and largest is not None:
                source = _Source(
                    rows_of((label_selector(each.node_topology),)), largest=size_in_bytes(largest)
                )
                if each.capacity is not None:
                    source.left = size_in_bytes(each.capacity) - self._spent[key]
                    source.largest = min(source.largest, source.left) if self._spent[key] else source.largest
                    self._capacity_keys[source] = key
                yield source

    def _from_templates(self, pod: Pod) -> Iterator[PersistentVolumeClaim]:
        for volume in pod.spec.volumes:
            if volume.ephemeral and (template := volume.ephemeral.volume_claim_template):
                namespace, name = key = ephemeral_claim(pod.metadata, volume)
                if key not in self._storage.claims:
                    metadata = ObjectMeta(name, namespace, annotations=template.metadata.annotations)
                    yield PersistentVolumeClaim(metadata, template.spec)


class _RowFinder:
    """The nodes that a place selects, without a pass over all of them for each of 5,000 local places."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._by_label: dict[str, dict[str | None, list[int]]] = {}

    def __call__(self, place: Alternatives) -> Rows:
        found: set[int] = set()
        for selector in place:
            named = [each for each in selector if each.operator == "In"]
            if not named:
                found.update(np.flatnonzero(self._nodes.labels.match(selector, EVERY_ROW)).tolist())
                continue
            index = self._index(named[0].key)
            rows = [row for value in named[0].values for row in index.get(value, ())]
            if len(selector) > 1:
                among = np.array(rows, np.intp)
                rows = among[self._nodes.labels.match(selector, among)].tolist()
            found.update(rows)
        return np.array(sorted(found), np.intp)

    def _index(self, key: str) -> dict[str | None, list[int]]:
        if key not in self._by_label:
            column, index = self._nodes.labels.column(key), defaultdict[str | None, list[int]](list)
            for row, value in enumerate(column.ids.tolist()):
                index[column.values[value]].append(row)
            self._by_label[key] = index
        return self._by_label[key]


def _size_of(volume: PersistentVolume) -> int:
    """A snapshot may lack it, and the volume is then taken to be large enough."""
    size = volume.spec.capacity.storage
    return 2**63 if size is None else size_in_bytes(size)
