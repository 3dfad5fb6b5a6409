"""The nodes that reach a volume, or on which a storage class may make one, as selectors."""

from functools import lru_cache

from extender.model.placement import Alternatives
from extender.model.selectors import (
    NODE_NAME,
    NOTHING,
    NodeSelector,
    Requirement,
    Selector,
    conjunction,
    node_terms,
)
from extender.model.storage import PersistentVolume, StorageClass, TopologyTerm


def volume_affinity(volume: PersistentVolume) -> Alternatives:
    """Empty if every node does."""
    required = volume.spec.node_affinity.required
    return _by_labels(required) if required else ()


def allowed_topologies(storage_class: StorageClass) -> Alternatives:
    """Empty if all are."""
    return tuple(sorted(set(map(_topology, storage_class.allowed_topologies or ()))))


@lru_cache(maxsize=1024)
def _by_labels(required: NodeSelector) -> Alternatives:
    """The scheduler matches a volume against labels only."""
    return tuple(tuple(each for each in term if each.key != NODE_NAME) for term in node_terms(required))


def _topology(term: TopologyTerm) -> Selector:
    requirements = term.match_label_expressions or ()
    selector = conjunction(
        Requirement(each.key, "In", tuple(sorted(set(each.values or ())))) for each in requirements
    )
    return selector or NOTHING
