"""The scorers. Each gives the same 0 to 100 as the scheduler's plugin of its name."""

from typing import Any

from extender.model.config import ScoringConfig
from extender.scoring.base import Scorer
from extender.scoring.image_locality import ImageLocality
from extender.scoring.inter_pod_affinity import InterPodAffinity
from extender.scoring.node_affinity import NodeAffinity
from extender.scoring.resources import BalancedAllocation, LeastAllocated, MostAllocated
from extender.scoring.taint_toleration import TaintToleration
from extender.scoring.topology_spread import PodTopologySpread


def weighted_scorers(config: ScoringConfig) -> dict[type[Scorer[Any]], int]:
    weights = config.weights
    scorers: dict[type[Scorer[Any]], int] = {
        TaintToleration: weights.taint_toleration,
        NodeAffinity: weights.node_affinity,
        PodTopologySpread: weights.pod_topology_spread,
        InterPodAffinity: weights.inter_pod_affinity,
        MostAllocated if config.strategy == "MostAllocated" else LeastAllocated: weights.node_resources_fit,
        BalancedAllocation: weights.node_resources_balanced_allocation,
        ImageLocality: weights.image_locality,
    }
    return {scorer: weight for scorer, weight in scorers.items() if weight}
