"""Everything that a predicate or a scorer may read."""

from collections.abc import Iterable

from extender.cluster.bindings import Bindings
from extender.cluster.counts import PodCounts
from extender.cluster.ledger import Ledger
from extender.cluster.namespaces import Namespaces
from extender.cluster.nodes import NodeTable
from extender.cluster.objects import Objects
from extender.cluster.spread_selectors import SpreadSelectors
from extender.cluster.storage import Storage
from extender.model.budget import DisruptionBudget
from extender.model.controllers import ReplicaSet, ReplicationController, Service, StatefulSet
from extender.model.devices import DeviceClass, DeviceClassSpec
from extender.model.errors import Unavailable
from extender.model.kinds import (
    BUDGET,
    CONTROLLER_KINDS,
    DEVICE_CLASS,
    NAMESPACE,
    NODE,
    OPTIONAL_KINDS,
    QUOTA,
    SERVICE,
    ClusterObject,
    Kind,
    KubeObject,
)
from extender.model.node import Namespace, Node
from extender.model.pod import Pod
from extender.model.profile import Profile, SchedulerSetup
from extender.model.quota import ResourceQuota
from extender.model.selectors import Selector
from extender.model.server_info import ServerInfo


class Cluster:
    """Pods enter through `ledger`, all other objects through `put`."""

    def __init__(self, scheduler: SchedulerSetup | None = None) -> None:
        self.scheduler = scheduler
        """What the scheduler's own config file says, if it was given."""
        self.synced = False
        self.nodes = NodeTable()
        self.counts = PodCounts(self.nodes)
        self.ledger = Ledger(self.nodes, self.counts)
        self.namespaces = Namespaces()
        self.storage = Storage()
        self.bindings: Bindings | None = None
        """Only a view for questions has them."""
        self.spread_selectors = SpreadSelectors()
        profiles = scheduler.profiles.values() if scheduler else ()
        self._selectors_make_classes = any(each.has_hard_default_constraints for each in profiles)
        self.device_classes = Objects[DeviceClass]()
        self.quotas = Objects[ResourceQuota]()
        self.budgets = Objects[DisruptionBudget]()
        self.gang_domains: dict[str, Selector] = {}
        """By UID, the nodes to which a pending pod is kept by the other members of its gang."""
        # Every source of state replaces this before it reports itself synced.
        self._server = ServerInfo(listed=tuple(OPTIONAL_KINDS))
        self._own_version = 0
        self.rows_evaluated = 0
        """Nodes on which a result was evaluated again to catch up, once per predicate."""

    @property
    def class_version(self) -> int:
        """Moves whenever an unchanged pod may have changed class."""
        return (
            self.counts.lookalikes.repelling_version
            + self.namespaces.version
            + self.storage.version
            + self.counts.volumes.readings.version
            + (self.bindings.version if self.bindings else 0)
            + (self.spread_selectors.readings.version if self._selectors_make_classes else 0)
            + self._own_version
        )

    @property
    def version(self) -> int:
        """Moves whenever an answer may have changed."""
        return (
            self.class_version
            + self.nodes.shape_changes.position
            + self.nodes.room_changes.position
            + self.nodes.view_stamps.version
            + self.storage.changes
            + self.ledger.version
        )

    def forget_readings(self) -> None:
        """Pods that are long gone have read claims and selectors, which may never change again."""
        for each in (self.storage, self.counts.volumes, self.spread_selectors):
            each.readings.forget()

    def require_sync(self) -> None:
        if not self.synced:
            raise Unavailable("eqclass is not synced with the cluster")

    def confine(self, uid: str, domain: Selector | None) -> None:
        self._own_version += self.gang_domains.pop(uid, None) != (domain or None)
        if domain:
            self.gang_domains[uid] = domain

    def profile_of(self, pod: Pod) -> Profile | None:
        return self.scheduler.profiles.get(pod.spec.scheduler_name) if self.scheduler else None

    @property
    def server_version(self) -> tuple[int, int] | None:
        """Major and minor. None if the source of state does not say."""
        return self._server.version

    def knows(self, *kinds: Kind[KubeObject]) -> bool:
        """Whether every object of these optional kinds is here, so that finding none means there is none."""
        return all(kind.name in self._server.listed for kind in kinds)

    def supplied_by_devices(self, resource: str) -> bool:
        """Whether a DeviceClass supplies this extended resource, or may for all we know."""
        if resource.startswith("deviceclass.resource.kubernetes.io/"):
            return True
        if "/" not in resource or "kubernetes.io/" in resource:
            return False
        named = any(each.spec.extended_resource_name == resource for each in self.device_classes)
        return named or not self.knows(DEVICE_CLASS)

    def put(self, obj: ClusterObject) -> None:
        match obj:
            case Node():
                self.nodes.put(obj)
            case Namespace():
                self.namespaces.put(obj.metadata)
            case Service() | ReplicationController() | ReplicaSet() | StatefulSet():
                self.spread_selectors.put(obj)
            case DeviceClass():
                old = self.device_classes.put(obj)
                self._own_version += (old.spec if old else DeviceClassSpec()) != obj.spec
            case ResourceQuota():
                self.quotas.put(obj)
            case DisruptionBudget():
                self.budgets.put(obj)
            case ServerInfo():
                self._own_version += obj != self._server
                self._server = obj
                self.ledger.follow(obj.version)
                self.namespaces.follow(obj.version)
            case _:
                self.storage.put(obj)

    def remove(self, obj: ClusterObject) -> None:
        name = obj.metadata.name
        match obj:
            case Node():
                if name in self.nodes:
                    self.nodes.remove(name)
            case Namespace():
                if name in self.namespaces.by_name:
                    self.namespaces.remove(name)
            case Service() | ReplicationController() | ReplicaSet() | StatefulSet():
                self.spread_selectors.remove(obj)
            case DeviceClass():
                old = self.device_classes.remove(obj)
                self._own_version += bool(old and old.spec.extended_resource_name)
            case ResourceQuota():
                self.quotas.remove(obj)
            case DisruptionBudget():
                self.budgets.remove(obj)
            case ServerInfo():
                self.put(ServerInfo())
            case _:
                self.storage.remove(obj)

    def retain(self, kind: Kind[KubeObject], uids: set[str]) -> None:
        if kind is NODE:
            for name in [name for name, uid in self.nodes.uids.items() if uid not in uids]:
                self.nodes.remove(name)
        elif kind is NAMESPACE:
            for name in [name for name, meta in self.namespaces.by_name.items() if meta.uid not in uids]:
                self.namespaces.remove(name)
        elif kind.name in CONTROLLER_KINDS:
            self.spread_selectors.retain_controllers(kind.name, uids)
        else:
            for obj in [obj for obj in self._all_of(kind) if obj.metadata.uid not in uids]:
                self.remove(obj)

    def _all_of(self, kind: Kind[KubeObject]) -> Iterable[ClusterObject]:
        stores: dict[str, Iterable[ClusterObject]] = {
            SERVICE.name: self.spread_selectors.services,
            DEVICE_CLASS.name: self.device_classes,
            QUOTA.name: self.quotas,
            BUDGET.name: self.budgets,
        }
        return stores[kind.name] if kind.name in stores else self.storage.all_of(kind)
