"""What a question imagines: nodes that are gone, copies of others, and objects that do not exist yet."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from extender.cluster.arrays import EVERY_ROW
from extender.cluster.nodes import NodeTable
from extender.model.errors import BadInput
from extender.model.kinds import CLAIM, QUOTA, STORAGE_CLASS, VOLUME, Kind
from extender.model.meta import ObjectMeta
from extender.model.node import HOSTNAME, ZONE, Node, NodeSpec, NodeStatus, NodeView
from extender.model.quantity import Quantity
from extender.model.quota import ResourceQuota
from extender.model.selectors import parse_selector
from extender.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass

Given = PersistentVolume | PersistentVolumeClaim | StorageClass | ResourceQuota
"""An object that comes with the question, as one does in a chart beside its workloads."""
GIVEN_KINDS: dict[str, Kind[Given]] = {each.name: each for each in (CLAIM, VOLUME, STORAGE_CLASS, QUOTA)}

MAX_COPIES = 5000
# Between a copy's original and its number. No real name has one.
_COPY_MARK = "+"


@dataclass(frozen=True)
class WhatIf:
    remove: Sequence[str] = ()
    remove_selector: str = ""
    add: Sequence[tuple[str, int | None]] = ()
    """The name of a node, and how many copies of it. None for the fewest that make everything fit."""
    objects: Sequence[Given] = ()

    def check(self, nodes: NodeTable) -> None:
        if sum(number or 1 for _, number in self.add) > MAX_COPIES:
            raise BadInput(f"at most {MAX_COPIES} nodes can be added")
        if sum(number is None for _, number in self.add) > 1:
            raise BadInput("the number of copies can be worked out for only one node")
        for name, number in (*((name, 1) for name in self.remove), *self.add):
            if name not in nodes:
                raise BadInput(f"unknown node {name[:253]!r}")
            if number is not None and number < 1:
                raise BadInput(f"the number of copies of {name!r} must be at least 1")

    def removed(self, nodes: NodeTable) -> set[str]:
        if not self.remove_selector:
            return set(self.remove)
        matching = nodes.labels.match(parse_selector(self.remove_selector), EVERY_ROW) & nodes.alive
        if not matching.any():
            raise BadInput(f"no node matches the selector {self.remove_selector[:253]!r}")
        return {*self.remove, *nodes.names_of(np.flatnonzero(matching))}


def original_of(name: str) -> str:
    """The node that it is a copy of, or itself."""
    return name.partition(_COPY_MARK)[0]


def copy_of(original: NodeView, serial: int) -> Node:
    name = f"{original.name}{_COPY_MARK}{serial}"
    # Storage drivers name the node in labels of their own, and a copy must not reach its local volumes.
    own = original.name, original.labels.get(HOSTNAME)
    labels = {key: name if value in own and key != ZONE else value for key, value in original.labels.items()}
    room: dict[str, Quantity] = {
        each: f"{amount}m" if each == "cpu" else amount for each, amount in original.allocatable.items()
    }
    spec = NodeSpec(original.unschedulable, original.taints)
    return Node(ObjectMeta(name, uid=name, labels=labels), spec, NodeStatus(room))
