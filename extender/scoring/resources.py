"""Scores from how full a node would be with the pod on it."""

from abc import abstractmethod

import numpy as np

from extender.cluster.arrays import Integers, Rows, lowest
from extender.cluster.cluster import Cluster
from extender.cluster.counts import SCORED_CPU, SCORED_MEMORY
from extender.cluster.journal import Cursor
from extender.cluster.nodes import NodeTable
from extender.model.pod import Pod
from extender.model.requests import container_cpu_and_memory
from extender.scoring.base import MAX_SCORE, Scorer

CpuAndMemory = tuple[int, int]

_STALE = -1


def _all_have_cpu_and_memory(nodes: NodeTable) -> bool:
    """The usual case, in which nothing needs guarding against a division by zero."""
    return nodes.allocatable.count("cpu") == nodes.allocatable.count("memory") == len(nodes)


class _RoomScorer(Scorer[CpuAndMemory]):
    """Keeps its scores. The window moves on, so the nodes just filled are seldom among the next offered."""

    def __init__(self, fragment: CpuAndMemory, cluster: Cluster) -> None:
        super().__init__(fragment, cluster)
        self._changes = Cursor(cluster.nodes.room_changes)
        self._kept: Integers | None = None
        self._used_before = False

    @abstractmethod
    def compute(self, rows: Rows) -> Integers: ...

    def score(self, rows: Rows) -> Integers:
        if not self._used_before:
            self._used_before = True
            return self.compute(rows)
        changed = self._changes.drain()
        if self._kept is None or changed is None:
            self._kept = np.full(self.nodes.capacity, _STALE)
        elif changed:
            self._kept[changed[0] if len(changed) == 1 else changed] = _STALE
        scores = self._kept[rows]
        if lowest(scores) == _STALE:
            stale = np.flatnonzero((self._kept == _STALE) & self.nodes.alive)
            self._kept[stale] = self.compute(stale)
            scores = self._kept[rows]
        return scores


class LeastAllocated(_RoomScorer):
    name = "NodeResourcesFit"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> CpuAndMemory:
        if pod.spec.resources.requests:
            return container_cpu_and_memory(pod.spec)
        return pod.demand.scored_cpu, pod.demand.scored_memory

    def compute(self, rows: Rows) -> Integers:
        allocatable, used = self.nodes.allocatable, self.nodes.used
        cpu, memory = allocatable["cpu"][rows], allocatable["memory"][rows]
        of_cpu = self._rewarded(used[SCORED_CPU][rows] + self.fragment[0], cpu) * MAX_SCORE
        of_memory = self._rewarded(used[SCORED_MEMORY][rows] + self.fragment[1], memory) * MAX_SCORE
        if _all_have_cpu_and_memory(self.nodes):
            return (of_cpu // cpu + of_memory // memory) // 2
        # The mean is over the resources that the node has.
        total: Integers = of_cpu // np.maximum(cpu, 1) + of_memory // np.maximum(memory, 1)
        return total >> np.logical_and(cpu, memory)

    def _rewarded(self, requested: Integers, allocatable: Integers) -> Integers:
        free: Integers = allocatable - np.minimum(requested, allocatable)
        return free


class MostAllocated(LeastAllocated):
    packs = True

    def _rewarded(self, requested: Integers, allocatable: Integers) -> Integers:
        taken: Integers = np.minimum(requested, allocatable)
        return taken


class BalancedAllocation(_RoomScorer):
    name = "NodeResourcesBalancedAllocation"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> CpuAndMemory | None:
        request = pod.demand.amount("cpu"), pod.demand.amount("memory")
        return request if any(request) else None

    def compute(self, rows: Rows) -> Integers:
        allocatable, used = self.nodes.allocatable, self.nodes.used
        cpu, memory = allocatable["cpu"][rows], allocatable["memory"][rows]
        cpu_taken = np.minimum(used["cpu"][rows] + self.fragment[0], cpu)
        memory_taken = np.minimum(used["memory"][rows] + self.fragment[1], memory)
        if _all_have_cpu_and_memory(self.nodes):
            gap = cpu_taken / cpu - memory_taken / memory
        else:
            gap = cpu_taken / np.maximum(cpu, 1) - memory_taken / np.maximum(memory, 1)
            gap *= np.logical_and(cpu, memory)
        scores: Integers = ((1 - np.abs(gap / 2)) * MAX_SCORE).astype(np.int64)
        return scores
