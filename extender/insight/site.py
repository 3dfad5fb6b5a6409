"""The nodes that a question is about: the cluster's own, without some, or with copies of some."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from extender.cluster.arrays import EVERY_ROW, Rows
from extender.cluster.cluster import Cluster
from extender.cluster.columns import ABSENT
from extender.model.errors import BadInput
from extender.model.meta import ObjectMeta
from extender.model.node import HOSTNAME, Node, NodeSpec, NodeStatus, NodeView
from extender.model.pace import Pace
from extender.model.quantity import Quantity
from extender.model.selectors import parse_selector

MAX_COPIES = 5000


@dataclass(frozen=True)
class WhatIf:
    remove: Sequence[str] = ()
    remove_selector: str = ""
    add: Sequence[tuple[str, int]] = ()
    """The name of a node, and how many copies of it."""


class Site:
    """Every array of a question has one element per name. The copies come last, from a private cluster."""

    def __init__(self, cluster: Cluster, without: frozenset[str] = frozenset()) -> None:
        self.cluster = cluster
        self.names = sorted([name for name in cluster.nodes.uids if name not in without])
        self.removed = without
        self.copies: Cluster | None = None
        self._kept = len(self.names)
        self._originals = self.names.copy()
        self._copy_rows: Rows = np.zeros(0, np.intp)
        self.locate()

    @classmethod
    async def imagine(cls, cluster: Cluster, what_if: WhatIf, pace: Pace) -> Self:
        nodes = cluster.nodes
        if sum(number for _, number in what_if.add) > MAX_COPIES or len(what_if.add) > MAX_COPIES:
            raise BadInput(f"at most {MAX_COPIES} nodes can be added")
        for name in (*what_if.remove, *(like for like, _ in what_if.add)):
            if name not in nodes:
                raise BadInput(f"unknown node {name[:253]!r}")
        removed = set(what_if.remove)
        if what_if.remove_selector:
            matching = nodes.labels.match(parse_selector(what_if.remove_selector), EVERY_ROW) & nodes.alive
            if not matching.any():
                raise BadInput(f"no node matches the selector {what_if.remove_selector[:253]!r}")
            removed.update(nodes.names_of(np.flatnonzero(matching)))
        site = cls(cluster, frozenset(removed))
        originals = nodes.views(nodes.rows([like for like, _ in what_if.add]))
        serial = count(1)
        for original, (_, number) in zip(originals, what_if.add, strict=True):
            if number < 1:
                raise BadInput(f"the number of copies of {original.name!r} must be at least 1")
            for _ in range(number):
                await pace()
                # No real name has a plus sign.
                site._add_copy(original, f"{original.name}+{next(serial)}")
        if site.copies is not None:
            site._copy_rows = site.copies.nodes.rows(site.names[site._kept :])
        return site

    def locate(self) -> None:
        """Rows move as nodes come and go, so call it before reading the cluster after an await."""
        self.origins: Rows = self.cluster.nodes.rows(self._originals)
        """The live row of each node, or of the node that it is a copy of."""
        self._domains: dict[str, tuple[Rows, list[str | None]]] = {}

    def gather(self, column: Callable[[Cluster], NDArray[Any]]) -> NDArray[Any]:
        """A private copy of a column."""
        own = column(self.cluster)[self.origins[: self._kept]]
        return own if self.copies is None else np.concatenate([own, column(self.copies)[self._copy_rows]])

    def domains(self, key: str) -> tuple[Rows, list[str | None]]:
        """Each node's value of a label, as an index into the list. ABSENT if it has none."""
        if key not in self._domains:
            self._domains[key] = self._read_domains(key)
        return self._domains[key]

    def _read_domains(self, key: str) -> tuple[Rows, list[str | None]]:
        live = self.cluster.nodes.labels.column(key)
        values = live.values.copy()
        if self.copies is None:
            return self.gather(lambda _: live.ids), values
        added = self.copies.nodes.labels.column(key)
        known = set(values)
        values += [value for value in added.values if value not in known]
        index_of = dict(zip(values, count())) | {None: ABSENT}
        renumbered = np.array([index_of[value] for value in added.values], np.intp)
        return self.gather(lambda part: live.ids if part is self.cluster else renumbered[added.ids]), values

    def _add_copy(self, original: NodeView, name: str) -> None:
        labels = original.labels | ({HOSTNAME: name} if HOSTNAME in original.labels else {})
        room: dict[str, Quantity] = {
            each: f"{amount}m" if each == "cpu" else amount for each, amount in original.allocatable.items()
        }
        spec = NodeSpec(original.unschedulable, original.taints)
        self.copies = self.copies or Cluster()
        self.copies.put(Node(ObjectMeta(name, uid=name, labels=labels), spec, NodeStatus(room)))
        # Once it exists the column grows copy by copy, and is not built later in one long step.
        self.copies.nodes.labels.column(HOSTNAME)
        self.names.append(name)
        self._originals.append(original.name)
