"""Everything that a predicate or a scorer may read."""

from extender.cluster.counts import PodCounts
from extender.cluster.ledger import Ledger
from extender.cluster.namespaces import Namespaces
from extender.cluster.nodes import NodeTable
from extender.cluster.storage import Storage, StorageObject
from extender.model.errors import Unavailable
from extender.model.kinds import CLAIM, NAMESPACE, NODE, STORAGE_CLASS, Kind, KubeObject
from extender.model.node import Namespace, Node
from extender.model.pod import Pod
from extender.model.profile import Profile, SchedulerSetup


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
        self.rows_evaluated = 0
        """Nodes on which a result was evaluated again to catch up, once per predicate."""

    @property
    def class_version(self) -> int:
        """Moves whenever an unchanged pod may have changed class."""
        return self.counts.lookalikes.repelling_version + self.namespaces.version + self.storage.version

    @property
    def version(self) -> int:
        """Moves whenever an answer may have changed."""
        return (
            self.class_version
            + self.nodes.shape_changes.position
            + self.nodes.room_changes.position
            + self.nodes.view_stamps.version
            + self.ledger.version
        )

    def require_sync(self) -> None:
        if not self.synced:
            raise Unavailable("eqclass is not synced with the cluster")

    def profile_of(self, pod: Pod) -> Profile | None:
        return self.scheduler.profiles.get(pod.spec.scheduler_name) if self.scheduler else None

    def put(self, obj: Node | Namespace | StorageObject) -> None:
        if isinstance(obj, Node):
            self.nodes.put(obj)
        elif isinstance(obj, Namespace):
            self.namespaces.put(obj.metadata)
        else:
            self.storage.put(obj)

    def remove(self, obj: Node | Namespace | StorageObject) -> None:
        name = obj.metadata.name
        if isinstance(obj, Node):
            if name in self.nodes:
                self.nodes.remove(name)
        elif isinstance(obj, Namespace):
            if name in self.namespaces.by_name:
                self.namespaces.remove(name)
        else:
            self.storage.remove(obj)

    def retain(self, kind: Kind[KubeObject], uids: set[str]) -> None:
        if kind is NODE:
            for name in [name for name, uid in self.nodes.uids.items() if uid not in uids]:
                self.nodes.remove(name)
        elif kind is NAMESPACE:
            for name in [name for name, meta in self.namespaces.by_name.items() if meta.uid not in uids]:
                self.namespaces.remove(name)
        else:
            storage = self.storage
            store = (
                storage.claims
                if kind is CLAIM
                else storage.classes
                if kind is STORAGE_CLASS
                else storage.volumes
            )
            for obj in [obj for obj in store.values() if obj.metadata.uid not in uids]:
                storage.remove(obj)
