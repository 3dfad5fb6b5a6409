"""Scores from how full a node would be with the pod on it."""

import numpy as np

from extender.cluster.arrays import Integers, Rows
from extender.cluster.cluster import Cluster
from extender.cluster.ledger import SCORED_CPU, SCORED_MEMORY
from extender.model.pod import Pod
from extender.model.requests import container_cpu_and_memory
from extender.scoring.base import MAX_SCORE, Scorer

CpuAndMemory = tuple[int, int]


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
        total = self._percent(used[SCORED_CPU][rows] + self.fragment[0], cpu)
        total += self._percent(used[SCORED_MEMORY][rows] + self.fragment[1], memory)
        # The mean is over the resources that the node has.
        return total >> np.logical_and(cpu, memory)

    def _percent(self, requested: Integers, allocatable: Integers) -> Integers:
        free: Integers = np.maximum(allocatable - requested, 0)
        return free * MAX_SCORE // np.maximum(allocatable, 1)


class MostAllocated(LeastAllocated):
    def _percent(self, requested: Integers, allocatable: Integers) -> Integers:
        taken: Integers = np.minimum(requested, allocatable)
        return taken * MAX_SCORE // np.maximum(allocatable, 1)


class BalancedAllocation(Scorer[CpuAndMemory]):
    name = "NodeResourcesBalancedAllocation"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> CpuAndMemory | None:
        request = pod.demand.amount("cpu"), pod.demand.amount("memory")
        return request if any(request) else None

    def score(self, rows: Rows) -> Integers:
        allocatable, used = self.nodes.allocatable, self.nodes.used
        cpu, memory = allocatable["cpu"][rows], allocatable["memory"][rows]
        cpu_share = np.minimum(used["cpu"][rows] + self.fragment[0], cpu) / np.maximum(cpu, 1)
        memory_share = np.minimum(used["memory"][rows] + self.fragment[1], memory) / np.maximum(memory, 1)
        deviation = np.abs((cpu_share - memory_share) / 2) * np.logical_and(cpu, memory)
        scores: Integers = ((1 - deviation) * MAX_SCORE).astype(np.int64)
        return scores
