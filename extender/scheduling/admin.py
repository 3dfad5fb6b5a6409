"""What operators ask of the cache: the class of a pod, and to invalidate results."""

import re

import numpy as np

from extender.cache.classes import Scope
from extender.cluster.arrays import EVERY_ROW, Mask
from extender.model.errors import BadInput
from extender.model.pod import Pod
from extender.model.selectors import parse_selector
from extender.predicates import PREDICATES
from extender.scheduling.answers import Classification, Invalidation, Selection
from extender.scheduling.context import Context
from extender.scheduling.pending import Search
from extender.scheduling.waking import Waker

_CLASS_ID = re.compile(r"[0-9a-f]{32}")
_PREDICATE_NAMES = sorted({predicate.name for predicate in PREDICATES})


class Admin:
    def __init__(self, context: Context, waker: Waker) -> None:
        self._context = context
        self._pods = context.pods
        self._waker = waker

    async def classify(self, pod: Pod) -> Classification:
        context = self._context
        context.require_sync()
        opted_out = await context.opt_outs.resolve(pod.metadata)
        context.ledger.view_as(pod.spec.priority)
        return Classification(context.cache.key_of(pod).id, opted_out)

    def invalidate(self, selection: Selection) -> Invalidation:
        context = self._context
        context.require_sync()
        scope = self._scope(selection)
        invalidated = context.classes.invalidate(scope)
        context.book.invalidate(scope)
        if selection.all:
            context.scores.clear()
        if scope.nodes is None or scope.nodes.any():
            self.wake(scope)
        unknown = [name for name in dict.fromkeys(selection.nodes) if name not in context.nodes]
        return Invalidation(invalidated, context.classes.generation, unknown)

    def _scope(self, selection: Selection) -> Scope:
        narrowed = bool(
            selection.class_ids or selection.nodes or selection.node_selector or selection.predicates
        )
        if selection.all and narrowed:
            raise BadInput("all cannot be combined with class ids, nodes, a node selector or predicates")
        if not selection.all and not narrowed:
            raise BadInput(
                "nothing is selected: give all, or class ids, nodes, a node selector or predicates"
            )
        for class_id in selection.class_ids:
            if not _CLASS_ID.fullmatch(class_id):
                raise BadInput(f"{class_id[:64]!r} is not a class id, which is 32 lower-case hex digits")
        known = [*_PREDICATE_NAMES, *self._context.book.by_name]
        for name in selection.predicates:
            if name not in known:
                raise BadInput(f"unknown predicate {name[:64]!r}; there are: {', '.join(known)}")
        return Scope(
            frozenset(selection.class_ids) or None,
            self._nodes(selection),
            frozenset(selection.predicates) or None,
        )

    def _nodes(self, selection: Selection) -> Mask | None:
        nodes = self._context.nodes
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

    def wake(self, scope: Scope) -> None:
        """Refused pods forget what was tried. Those that fit are woken, and so is one of each class."""
        probed = set()
        for state in self._pods.waiting.values():
            if state.search is None or not state.search.refused or state.target is not None:
                continue
            key, class_id = self._pods.class_of(state)
            if scope.covers(class_id, key):
                state.search = Search(refused=True, preempted_at=state.search.preempted_at)
                if class_id not in probed:
                    probed.add(class_id)
                    state.search.retry_at = self._context.clock()
        self._waker.look_again()
