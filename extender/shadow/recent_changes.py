"""Recent changes, which may mean that the scheduler decided on another view of the cluster than ours."""

import math

from extender.cluster.lookalikes import Traits, selectable_labels
from extender.model.kinds import KubeObject
from extender.model.node import Namespace, Node
from extender.model.pod import Pod
from extender.model.selectors import NAMESPACE, TERMINATING, Selector, equalities, label_selector, matches
from extender.scheduling.engine import Engine

_MAX_REMEMBERED = 5000


class _Moves:
    """When pods with some traits last moved."""

    def __init__(self) -> None:
        self._times: dict[Traits, float] = {}
        self._forgotten_until = -math.inf

    def note(self, traits: Traits, now: float) -> None:
        self._times.pop(traits, None)
        self._times[traits] = now
        if len(self._times) > _MAX_REMEMBERED:
            self._forgotten_until = self._times.pop(next(iter(self._times)))

    def any_after(self, time: float, selectors: list[Selector]) -> bool:
        for traits, moved_at in reversed(self._times.items()):
            if moved_at <= time:
                return False
            if _any_matches(selectors, dict(traits.labels)):
                return True
        return self._forgotten_until > time


class Changes:
    """Call `before` and then `after` around each event."""

    def __init__(self, engine: Engine) -> None:
        self.relisted_at = -math.inf
        self._engine = engine
        self._node_changed_at: dict[str, float] = {}
        self._topology_changed_at = self._relabelled_at = self._storage_changed_at = -math.inf
        self._arrived, self._left = _Moves(), _Moves()

    def before(self, obj: KubeObject) -> None:
        self._was = self._engine.cluster.ledger.get(obj.metadata.uid)
        self._node_was_known = obj.metadata.name in self._engine.cluster.nodes
        self._versions_were = self._versions()

    def after(self, obj: KubeObject, now: float) -> None:
        if isinstance(obj, Pod):
            self._after_pod(obj, now)
        elif (versions := self._versions()) == self._versions_were:
            return
        elif isinstance(obj, Node):
            if versions[0] != self._versions_were[0]:
                self._topology_changed_at = now
            # Nobody can have seen an older version of a new node.
            if self._node_was_known and obj.metadata.name in self._engine.cluster.nodes:
                self._node_changed_at[obj.metadata.name] = now
            else:
                self._node_changed_at.pop(obj.metadata.name, None)
        elif isinstance(obj, Namespace):
            self._relabelled_at = now
        else:
            self._storage_changed_at = now

    def of_node(self, node: str, since: float) -> bool:
        gone = node not in self._engine.cluster.nodes
        return gone or max(self._node_changed_at.get(node, -math.inf), self.relisted_at) > since

    def of_storage(self, since: float) -> bool:
        return self._storage_changed_at > since

    def of_spread(self, pod: Pod, since: float, bound_at: float) -> bool:
        namespace = equalities({NAMESPACE: pod.metadata.namespace})
        constraints = pod.spec.topology_spread_constraints
        selectors = [(*namespace, *label_selector(each.label_selector)) for each in constraints]
        return self._topology_changed_at > since or self._peers_moved(selectors, since, bound_at)

    def of_affinity(self, pod: Pod, since: float, bound_at: float) -> bool:
        """The order of binds cannot explain a breach of anti-affinity, so its terms are left out."""
        selectors = [term.selector for term in pod.terms.affinity]
        return self._relabelled_at > since or self._peers_moved(selectors, since, bound_at)

    def _peers_moved(self, selectors: list[Selector], since: float, bound_at: float) -> bool:
        """The scheduler counts a pod from its decision on, and its binds land in any order."""
        if not selectors:
            return False
        in_flight = (each.pod for each in self._engine.pods.pending.values() if not each.pod.is_unschedulable)
        return (
            self._left.any_after(since, selectors)
            or self._arrived.any_after(bound_at, selectors)
            or any(_any_matches(selectors, selectable_labels(pod)) for pod in in_flight)
        )

    def _after_pod(self, pod: Pod, now: float) -> None:
        old, new = self._was, self._engine.cluster.ledger.get(pod.uid)
        if old and new and old.demand != new.demand and new.node in self._engine.cluster.nodes:
            self._node_changed_at[new.node] = now
        if old and new and old.traits == new.traits:
            return
        if old:
            self._left.note(old.traits, now)
        if new:
            self._arrived.note(new.traits, now)
        if old and new and {key for key, _ in {*old.traits.labels} ^ {*new.traits.labels}} - {TERMINATING}:
            self._relabelled_at = now

    def _versions(self) -> tuple[int, ...]:
        cluster = self._engine.cluster
        nodes = cluster.nodes
        return (
            nodes.shape_changes.position,
            nodes.view_stamps.version,
            cluster.class_version + cluster.storage.changes,
        )


def _any_matches(selectors: list[Selector], labels: dict[str, str]) -> bool:
    return any(matches(selector, labels) for selector in selectors)
