"""Takes nodes out of a view, and adds copies of others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from extender.cluster.arrays import EVERY_ROW
from extender.model.errors import BadInput
from extender.model.meta import ObjectMeta
from extender.model.node import HOSTNAME, Node, NodeSpec, NodeStatus, NodeView
from extender.model.pace import Pace
from extender.model.quantity import Quantity
from extender.model.selectors import parse_selector
from extender.solver.view import View

MAX_COPIES = 5000
# Between a copy's original and its number. No real name has one.
_COPY_MARK = "+"


@dataclass(frozen=True)
class WhatIf:
    remove: Sequence[str] = ()
    remove_selector: str = ""
    add: Sequence[tuple[str, int]] = ()
    """The name of a node, and how many copies of it."""

    async def apply(self, view: View, pace: Pace) -> list[str]:
        """Returns the names of the removed nodes."""
        nodes = view.isolate().nodes
        if sum(number for _, number in self.add) > MAX_COPIES or len(self.add) > MAX_COPIES:
            raise BadInput(f"at most {MAX_COPIES} nodes can be added")
        for name in (*self.remove, *(like for like, _ in self.add)):
            if name not in nodes:
                raise BadInput(f"unknown node {name[:253]!r}")
        removed = set(self.remove)
        if self.remove_selector:
            matching = nodes.labels.match(parse_selector(self.remove_selector), EVERY_ROW) & nodes.alive
            if not matching.any():
                raise BadInput(f"no node matches the selector {self.remove_selector[:253]!r}")
            removed.update(nodes.names_of(np.flatnonzero(matching)))
        serial = 0
        for like, number in self.add:
            if number < 1:
                raise BadInput(f"the number of copies of {like!r} must be at least 1")
            (original,) = nodes.views(nodes.rows([like]))
            for _ in range(number):
                await pace()
                view.add_node(_copy(original, serial := serial + 1))
        for name in removed:
            await pace()
            view.remove_node(name)
        return sorted(removed)


def original_of(name: str) -> str:
    """The node that it is a copy of, or itself."""
    return name.partition(_COPY_MARK)[0]


def _copy(original: NodeView, serial: int) -> Node:
    name = f"{original.name}{_COPY_MARK}{serial}"
    labels = original.labels | ({HOSTNAME: name} if HOSTNAME in original.labels else {})
    room: dict[str, Quantity] = {
        each: f"{amount}m" if each == "cpu" else amount for each, amount in original.allocatable.items()
    }
    spec = NodeSpec(original.unschedulable, original.taints)
    return Node(ObjectMeta(name, uid=name, labels=labels), spec, NodeStatus(room))
