"""All that a plugin needs to import. These names stay as they are from one release to the next."""

from extender.cluster.arrays import Where
from extender.cluster.cluster import Cluster
from extender.model.node import NodeView
from extender.model.pod import Pod
from extender.model.selectors import parse_selector
from extender.predicates.base import Codes, Predicate, failing
from extender.predicates.forms import AsyncPredicate, NodePredicate

__all__ = [
    "AsyncPredicate",
    "Cluster",
    "Codes",
    "NodePredicate",
    "NodeView",
    "Pod",
    "Predicate",
    "Where",
    "failing",
    "parse_selector",
]
