"""The file given to `eqclass serve --config`."""

from typing import Annotated, Literal

import msgspec

from extender.model.checks import CheckConfig
from extender.model.rule_config import CelConfig, DelegateConfig, Duration, PluginConfig

Weight = Annotated[int, msgspec.Meta(ge=0, le=100)]
_DEPRECATED = msgspec.Meta(extra_json_schema={"deprecated": True})


class Weights(msgspec.Struct, frozen=True, rename="pascal", forbid_unknown_fields=True):
    """kube-scheduler's plugin names and default weights. 0 turns a scorer off."""

    taint_toleration: Weight = 3
    node_affinity: Weight = 2
    pod_topology_spread: Weight = 2
    inter_pod_affinity: Weight = 2
    node_resources_fit: Weight = 1
    node_resources_balanced_allocation: Weight = 1
    image_locality: Weight = 1


class ScoringConfig(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    strategy: Literal["LeastAllocated", "MostAllocated"] = "LeastAllocated"
    weights: Weights = Weights()
    steer_margin: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """Steer to a node outside the offered ones if its weighted score is higher by this much."""


class SteeringConfig(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """Has no effect. A file that names it still loads."""

    nominate_ahead: Annotated[bool, _DEPRECATED] = False


class CacheConfig(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    max_classes: Annotated[int, msgspec.Meta(ge=2)] = 1024


class GangsConfig(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    timeout: Duration = "60s"
    """How long a gang's start may make no progress before it is given up."""
    collect_after: Duration = "2m"
    """How long a gang waits before it also keeps room from later pods of its own priority."""
    collect_for: Duration = "30m"
    """How long a gang may keep room that frees up before the other pods get a turn. 0s for never."""
    network_tiers: dict[str, str] = {}
    """The node label that stands for each of Volcano's tiers, by its number or name."""
    upstream_groups: Literal["Scheduler", "Eqclass"] = "Scheduler"
    """Who places the pods that have `spec.schedulingGroup` as a gang."""


class Config(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    api_version: Literal["eqclass.extender/v1"]
    kind: Literal["Config"]
    scoring: ScoringConfig = ScoringConfig()
    cache: CacheConfig = CacheConfig()
    steering: Annotated[SteeringConfig, _DEPRECATED] = SteeringConfig()
    rules: tuple[CelConfig, ...] = ()
    plugins: tuple[PluginConfig, ...] = ()
    delegates: tuple[DelegateConfig, ...] = ()
    gangs: GangsConfig = GangsConfig()
    checks: tuple[CheckConfig, ...] = ()


DEFAULT_CONFIG = Config("eqclass.extender/v1", "Config")
