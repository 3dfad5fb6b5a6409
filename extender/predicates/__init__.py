"""The filters. Each owns its fragment of the class, the changes that affect it, its check and its reasons."""

from typing import Any

from extender.predicates.base import Predicate
from extender.predicates.gang_topology import GangTopology
from extender.predicates.inter_pod_affinity import InterPodAffinity
from extender.predicates.node_affinity import AddedAffinity, NamedNodes, NodeAffinity
from extender.predicates.node_name import NodeName
from extender.predicates.node_ports import NodePorts
from extender.predicates.node_resources import NodeResourcesFit
from extender.predicates.node_unschedulable import NodeUnschedulable
from extender.predicates.taint_toleration import TaintToleration
from extender.predicates.term_limits import TermLimits
from extender.predicates.topology_spread import PodTopologySpread
from extender.predicates.volume_limits import NodeVolumeLimits
from extender.predicates.volume_restrictions import VolumeRestrictions
from extender.predicates.volumes import VolumeBinding, VolumeZone

# In the scheduler's order: the first to fail gives a node its reason.
PREDICATES: tuple[type[Predicate[Any]], ...] = (
    TermLimits,
    NamedNodes,
    NodeUnschedulable,
    NodeName,
    TaintToleration,
    AddedAffinity,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
    GangTopology,
)
