"""The scorers. Each gives the same 0 to 100 as the scheduler's plugin of its name."""

from functools import lru_cache
from typing import Any

import msgspec

from extender.model.config import ScoringConfig
from extender.model.profile import Profile, ScoringStrategy
from extender.scoring.base import Scorer
from extender.scoring.image_locality import ImageLocality
from extender.scoring.inter_pod_affinity import InterPodAffinity
from extender.scoring.node_affinity import NodeAffinity
from extender.scoring.resources import (
    BalancedAllocation,
    LeastAllocated,
    MostAllocated,
    RequestedToCapacityRatio,
)
from extender.scoring.taint_toleration import TaintToleration
from extender.scoring.topology_spread import PodTopologySpread

_STRATEGIES = {each.__name__: each for each in (LeastAllocated, MostAllocated, RequestedToCapacityRatio)}
_OTHERS = (
    TaintToleration,
    NodeAffinity,
    PodTopologySpread,
    InterPodAffinity,
    BalancedAllocation,
    ImageLocality,
)


@lru_cache(maxsize=256)
def weighted_scorers(profile: Profile) -> dict[type[Scorer[Any]], int]:
    by_name: dict[str, type[Scorer[Any]]] = {
        each.name: each for each in (*_OTHERS, _STRATEGIES[profile.strategy.type])
    }
    return {by_name[name]: weight for name, weight in profile.weights if weight > 0}


@lru_cache(maxsize=256)
def scoring_profile(profile: Profile | None, config: ScoringConfig) -> Profile:
    """eqclass's own `scoring` section counts wherever the scheduler's config does not say how to score."""
    if profile is not None and profile.scores_itself:
        return profile
    profile = profile or Profile(scores_itself=False)
    strategy = profile.strategy if config.strategy == "LeastAllocated" else ScoringStrategy(config.strategy)
    weights = tuple(msgspec.to_builtins(config.weights).items())
    return msgspec.structs.replace(profile, weights=weights, strategy=strategy)
