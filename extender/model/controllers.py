"""Services and controllers, reduced to the selectors by which the scheduler spreads their pods."""

from extender.model.meta import Labels, ObjectMeta, Part
from extender.model.selectors import LabelSelector


class EqualitySpec(Part, frozen=True):
    selector: Labels | None = None


class SelectorSpec(Part, frozen=True):
    selector: LabelSelector | None = None


class Service(Part, frozen=True):
    metadata: ObjectMeta
    spec: EqualitySpec = EqualitySpec()


class ReplicationController(Part, frozen=True):
    metadata: ObjectMeta
    spec: EqualitySpec = EqualitySpec()


class ReplicaSet(Part, frozen=True):
    metadata: ObjectMeta
    spec: SelectorSpec = SelectorSpec()


class StatefulSet(Part, frozen=True):
    metadata: ObjectMeta
    spec: SelectorSpec = SelectorSpec()


Controller = ReplicationController | ReplicaSet | StatefulSet
