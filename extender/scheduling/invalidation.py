"""Checks a request to invalidate, and works out which results it means."""

import re

import numpy as np

from extender.cache.cache import Cache
from extender.cache.classes import Scope
from extender.cluster.arrays import EVERY_ROW, Mask
from extender.cluster.nodes import NodeTable
from extender.model.errors import BadInput
from extender.model.selectors import parse_selector
from extender.predicates import PREDICATES
from extender.scheduling.answers import Selection

_CLASS_ID = re.compile(r"[0-9a-f]{32}")
_PREDICATE_NAMES = sorted({predicate.name for predicate in PREDICATES})


def scope_of(selection: Selection, cache: Cache) -> Scope:
    """Raises BadInput."""
    narrowed = bool(selection.class_ids or selection.nodes or selection.node_selector or selection.predicates)
    if selection.all and narrowed:
        raise BadInput("all cannot be combined with class ids, nodes, a node selector or predicates")
    if not selection.all and not narrowed:
        raise BadInput("nothing is selected: give all, or class ids, nodes, a node selector or predicates")
    for class_id in selection.class_ids:
        if not _CLASS_ID.fullmatch(class_id):
            raise BadInput(f"{class_id[:64]!r} is not a class id, which is 32 lower-case hex digits")
    known = [*_PREDICATE_NAMES, *cache.rules.by_name]
    for name in selection.predicates:
        if name not in known:
            raise BadInput(f"unknown predicate {name[:64]!r}; there are: {', '.join(known)}")
    return Scope(
        frozenset(selection.class_ids) or None,
        _nodes(selection, cache.cluster.nodes),
        frozenset(selection.predicates) or None,
    )


def _nodes(selection: Selection, nodes: NodeTable) -> Mask | None:
    if not selection.nodes and not selection.node_selector:
        return None
    selected = nodes.alive.copy()
    if selection.node_selector:
        selected &= nodes.labels.match(parse_selector(selection.node_selector), EVERY_ROW)
    if selection.nodes:
        if not any(name in nodes for name in selection.nodes):
            raise BadInput(f"unknown node {selection.nodes[0][:253]!r}")
        selected &= np.isin(np.arange(nodes.capacity), nodes.rows(selection.nodes))
    return selected
