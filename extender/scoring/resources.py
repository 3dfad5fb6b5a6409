"""Scores from how full a node would be with the pod on it."""

import numpy as np

from extender.cluster.arrays import Integers, Rows
from extender.cluster.cluster import Cluster
from extender.cluster.ledger import SCORED_CPU, SCORED_MEMORY
from extender.cluster.nodes import NodeTable
from extender.model.pod import Pod
from extender.model.requests import container_cpu_and_memory
from extender.scoring.base import MAX_SCORE, Scorer

CpuAndMemory = tuple[int, int]


def _all_have_cpu_and_memory(nodes: NodeTable) -> bool:
    """The usual case, in which nothing needs guarding against a division by zero."""
    return nodes.allocatable.count("cpu") == nodes.allocatable.count("memory") == len(nodes)


class LeastAllocated(Scorer[CpuAndMemory]):
    name = "NodeResourcesFit"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> CpuAndMemory:
        if pod.spec.resources.requests:
            return container_cpu_and_memory(pod.spec)
        return pod.demand.scored_cpu, pod.demand.scored_memory

    def score(self, rows: Rows) -> Integers:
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
    def _rewarded(self, requested: Integers, allocatable: Integers) -> Integers:
        taken: Integers = np.minimum(requested, allocatable)
        return taken


class BalancedAllocation(Scorer[CpuAndMemory]):
    name = "NodeResourcesBalancedAllocation"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> CpuAndMemory | None:
        request = pod.demand.amount("cpu"), pod.demand.amount("memory")
        return request if any(request) else None

    def score(self, rows: Rows) -> Integers:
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
