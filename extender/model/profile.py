"""What kube-scheduler's own config file says, as far as it decides where pods go."""

from typing import Literal

import msgspec

from extender.model.pod_spec import NodeAffinity, SpreadConstraint
from extender.model.requests import is_extended

DEFAULT_FILTERS = frozenset(
    {
        "NodeUnschedulable",
        "NodeName",
        "TaintToleration",
        "NodeAffinity",
        "NodePorts",
        "NodeResourcesFit",
        "VolumeRestrictions",
        "NodeVolumeLimits",
        "VolumeBinding",
        "VolumeZone",
        "PodTopologySpread",
        "InterPodAffinity",
        "DynamicResources",
    }
)
CROSS_NODE_FILTERS = frozenset({"PodTopologySpread", "InterPodAffinity"})
"""Off in the place mode of earlier releases."""
REPLACEABLE_FILTERS = CROSS_NODE_FILTERS.union(
    ("NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit")
)
"""Off with `scheduler-config --all-filters`."""
DEFAULT_WEIGHTS = (
    ("TaintToleration", 3),
    ("NodeAffinity", 2),
    ("PodTopologySpread", 2),
    ("InterPodAffinity", 2),
    ("NodeResourcesFit", 1),
    ("NodeResourcesBalancedAllocation", 1),
    ("ImageLocality", 1),
)
DEFAULT_PLUGINS = DEFAULT_FILTERS.union(
    dict(DEFAULT_WEIGHTS), ("SchedulingGates", "PrioritySort", "DefaultPreemption", "DefaultBinder")
)
# A default of newer schedulers. The pods that it concerns are left to the scheduler.
KNOWN_PLUGINS = DEFAULT_PLUGINS | {"NodeDeclaredFeatures"}


class ScoringStrategy(msgspec.Struct, frozen=True):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    resources: tuple[tuple[str, int], ...] = (("cpu", 1), ("memory", 1))
    """Each with its weight."""
    shape: tuple[tuple[int, int], ...] = ()
    """Of RequestedToCapacityRatio: utilisation from 0 to 100, and its score from 0 to 10."""


class Profile(msgspec.Struct, frozen=True, eq=False):
    """One scheduler name's plugins and their arguments, with kube-scheduler's defaults filled in."""

    name: str = "default-scheduler"
    filters: frozenset[str] = DEFAULT_FILTERS
    """The filter plugins that the scheduler runs itself."""
    unchecked: frozenset[str] = frozenset()
    """Those that the user turned off. eqclass runs all others, also those turned off so that it would."""
    keeps_to_named_nodes: bool = True
    """Whether NodeAffinity's PreFilter applies, which limits a pod to the nodes that it names."""
    weights: tuple[tuple[str, int], ...] = DEFAULT_WEIGHTS
    """The score plugins that are on."""
    scores_itself: bool = True
    """False if the scheduler's scoring was turned off so that eqclass would do it."""
    preempts: bool = True
    """Whether DefaultPreemption is on."""
    strategy: ScoringStrategy = ScoringStrategy()
    balanced_resources: tuple[str, ...] = ("cpu", "memory")
    ignored_resources: frozenset[str] = frozenset()
    """If extenders mark any as `ignoredByScheduler`, those alone."""
    ignored_resource_groups: frozenset[str] = frozenset()
    added_affinity: NodeAffinity | None = None
    default_constraints: tuple[SpreadConstraint, ...] | None = None
    """None for the scheduler's own, as with `defaultingType: System`."""
    hard_pod_affinity_weight: int = 1
    ignore_preferred_terms_of_existing_pods: bool = False
    not_reproduced: tuple[str, ...] = ()
    """What the profile has that eqclass cannot work out, each as a phrase. With any, no pod is batched."""
    scores_reproduced: bool = True
    """False if one of those scores nodes, so that the scheduler must choose the node."""

    @property
    def has_hard_default_constraints(self) -> bool:
        constraints = self.default_constraints
        return bool(constraints and any(each.when_unsatisfiable == "DoNotSchedule" for each in constraints))

    def ignores(self, resource: str) -> bool:
        """Whether NodeResourcesFit passes a node that is short of it."""
        listed = (
            resource in self.ignored_resources or resource.partition("/")[0] in self.ignored_resource_groups
        )
        return listed and is_extended(resource)


class OtherExtender(msgspec.Struct, frozen=True):
    url: str
    managed_resources: frozenset[str] = frozenset()
    """It is asked about the pods that name one of these, or about every pod if there are none."""
    has_a_say: bool = False
    """Whether it scores nodes, or filters them after eqclass, so that it needs more than one."""


class SchedulerSetup(msgspec.Struct, frozen=True):
    """A whole KubeSchedulerConfiguration."""

    profiles: dict[str, Profile]
    other_extenders: tuple[OtherExtender, ...] = ()
    lease: tuple[str, str] | None = None
    """Namespace and name, if the scheduler elects a leader."""
    qps: float = 50
    """Negative for no limit."""
    burst: int = 100
    places: bool = True
    """Whether eqclass is asked through `place`, and not through `filter`."""
    binds: bool = False
    """Whether eqclass has the bind verb."""
    fails_open: bool = False
    """Whether eqclass is `ignorable`. It then has two entries: `place`, and after it `batch`."""
