"""Scheduler profiles that use every setting which eqclass reads, and random pods for them."""

from devkit import builders as b
from tests.reference import random_edits as edits
from tests.reference import random_pods as pods
from tests.reference import random_scoring as scoring
from tests.reference import vocabulary as v
from tests.reference.generator import Generator
from tests.reference.matching import REQUIRED
from tests.reference.random_scoring import OWNER_LABEL, PREFERRED, ScoringGenerator


def profile(plugins=None, **args_by_plugin):
    return {
        "plugins": plugins or {},
        "pluginConfig": [{"name": k, "args": a} for k, a in args_by_plugin.items()],
    }


def off(*names):
    return {"disabled": [{"name": name} for name in names]}


def weighted(**weights):
    return [{"name": name, "weight": weight} for name, weight in weights.items()]


def strategy(kind, resources=None, shape=()):
    points = [{"utilization": utilization, "score": score} for utilization, score in shape]
    ratio = {"shape": points} if points else None
    fields = b.present(
        type=kind, resources=weighted(**resources or {}) or None, requestedToCapacityRatio=ratio
    )
    return {"scoringStrategy": fields}


def defaults(*constraints):
    unselected = [{k: value for k, value in each.items() if k != "labelSelector"} for each in constraints]
    return {"defaultingType": "List", "defaultConstraints": unselected}


RATIO = "RequestedToCapacityRatio"
_SSD, _OLD = b.expression("disk", "In", "ssd"), b.expression("gen", "Lt", "3")
_POOL = {
    REQUIRED: {"nodeSelectorTerms": [b.node_term(_SSD), b.node_term(_OLD)]},
    PREFERRED: [
        {"weight": 20, "preference": b.node_term(_SSD)},
        {"weight": 7, "preference": b.node_term(_OLD)},
    ],
}
_MIXED_DEFAULTS = defaults(
    b.spread(None, b.ZONE, nodeTaintsPolicy="Honor", minDomains=2),
    b.spread(None, b.HOSTNAME, 2, nodeAffinityPolicy="Ignore", matchLabelKeys=["rev"]),
    b.spread(None, "rack", 2, hard=False),
    b.spread(None, b.HOSTNAME, hard=False, nodeTaintsPolicy="Honor"),
)
_EVERY_RESOURCE = {"cpu": 1, "memory": 2, "ephemeral-storage": 3, v.GPU: 9, v.HUGEPAGES: 4, "pods": 5}

FILTERING = {
    "tolerant": profile({"multiPoint": off("TaintToleration", "NodeUnschedulable", "InterPodAffinity")}),
    "crowding": profile(
        {"multiPoint": off("NodeResourcesFit", "NodePorts", "PodTopologySpread", "NodeAffinity")}
    ),
    "named-nodes": profile({"filter": off("NodeAffinity")}),
    "pooled": profile(NodeAffinity={"addedAffinity": _POOL}),
    "spreading": profile(PodTopologySpread=_MIXED_DEFAULTS),
    # Only an extended resource can be ignored.
    "ignoring": profile(NodeResourcesFit={"ignoredResources": [v.GPU, v.HUGEPAGES, "cpu"]}),
    "ignoring-group": profile(
        NodeResourcesFit={"ignoredResourceGroups": [v.GPU.partition("/")[0], v.HUGEPAGES]}
    ),
}
SCORING = {
    "reweighted": profile(
        {
            "multiPoint": {"enabled": weighted(ImageLocality=7, TaintToleration=0)},
            "score": {"enabled": weighted(NodeResourcesFit=5), **off("NodeResourcesBalancedAllocation")},
        },
        NodeResourcesFit=strategy("LeastAllocated", _EVERY_RESOURCE),
        NodeAffinity={"addedAffinity": _POOL},
    ),
    "gpu-packing": profile(
        NodeResourcesFit=strategy("MostAllocated", {v.GPU: 1}),
        NodeResourcesBalancedAllocation={"resources": weighted(**{v.GPU: 1, "cpu": 1})},
        PodTopologySpread=defaults(),
        InterPodAffinity={"hardPodAffinityWeight": 0},
    ),
    "packing": profile(
        NodeResourcesFit=strategy("MostAllocated", _EVERY_RESOURCE),
        NodeResourcesBalancedAllocation={"resources": weighted(**dict.fromkeys(_EVERY_RESOURCE, 1))},
        InterPodAffinity={"hardPodAffinityWeight": 40},
    ),
    "rising": profile(
        NodeResourcesFit=strategy(RATIO, {"cpu": 1, v.GPU: 5}, [(0, 0), (100, 10)]),
        PodTopologySpread=_MIXED_DEFAULTS,
    ),
    "falling": profile(
        NodeResourcesFit=strategy(RATIO, shape=[(10, 10), (33, 3), (90, 0)]),
        InterPodAffinity={"ignorePreferredTermsOfExistingPods": True},
    ),
    "peaked": profile(NodeResourcesFit=strategy(RATIO, _EVERY_RESOURCE, [(5, 0), (42, 9), (79, 2)])),
}


def _controller(api_version, kind, namespace, selector):
    labels = {OWNER_LABEL: "wide"}
    spec = {"selector": selector, "template": {"metadata": {"labels": labels}, "spec": b.pod_spec()}}
    return b.resource(api_version, kind, "wide", namespace, spec=spec)


def _service(name, namespace, selector):
    spec = b.present(clusterIP="None", selector=selector, ports=[{"port": 80}])
    return b.resource("v1", "Service", name, namespace, spec=spec)


_WIDE = b.selector(None, b.expression(OWNER_LABEL, "In", "wide", "replicaset"))
OWNERS = [
    *scoring.CONTROLLERS,
    *(_controller("apps/v1", "ReplicaSet", each, _WIDE) for each in v.NAMESPACES),
    *(_controller("v1", "ReplicationController", each, {OWNER_LABEL: "wide"}) for each in v.NAMESPACES),
]
SELECTING = [
    *OWNERS,
    _service("web", "default", {"app": "web"}),
    _service("front", "default", {"tier": "front", "rev": "1"}),
    _service("external", "default", None),
    _service("db", "red", {"app": "db"}),
]
"""What default spreading reads. These never change."""


def devices(dice, spec):
    amounts = {v.GPU: dice.choice("1123"), v.HUGEPAGES: dice.maybe(0.3, "2Mi", "6Mi")}
    spec["containers"][0]["resources"] = b.container(cpu="250m", memory="256Mi", requests=amounts)[
        "resources"
    ]
    spec.pop("resources", None)


def add_devices(dice, node):
    extra = {"ephemeral-storage": dice.maybe(0.8, "3Gi", "20Gi"), v.GPU: dice.maybe(0.8, "0", "4", "8", "16")}
    extra[v.HUGEPAGES] = dice.maybe(0.7, "8Mi", "64Mi")
    for field in ("allocatable", "capacity"):
        if field in node["status"]:
            node["status"][field] |= b.present(**extra)


class _ForProfiles:
    """Pods of any controller or none, whose labels need not be those that it selects."""

    def pod(self):
        pod = Generator.pod(self)
        return pod | {"spec": pod["spec"] | {"schedulerName": self._dice.choice(list(self.profiles))}}

    def _new_pod(self, name, spec):
        dice, pod = self._dice, Generator._new_pod(self, name, spec)
        metadata = pod["metadata"]
        owners = [each for each in OWNERS if each["metadata"]["namespace"] == metadata["namespace"]]
        owner = dice.choice([*owners, b.indexed_job("wide", 1)])
        if dice.chance(0.8):
            metadata["labels"][OWNER_LABEL] = owner["metadata"]["name"]
        if dice.chance(0.7):
            metadata["ownerReferences"] = [b.controller_reference(owner)]
        return pod


class ProfileGenerator(_ForProfiles, Generator):
    profiles = FILTERING
    pending_features = Generator.pending_features | {
        pods.topology_spread: 2,
        pods.node_affinity: 4,
        devices: 5,
    }


class ProfileScoringGenerator(_ForProfiles, ScoringGenerator):
    profiles = SCORING
    pending_features = ScoringGenerator.pending_features | {scoring.soft_spread: 2, devices: 8}
    running_features = ScoringGenerator.running_features | {devices: 0.3, pods.pod_affinity: 0.25}
    edits_by_kind = scoring.EDITS | {"Pod": edits.EDITS["Pod"]}
    new_node_edits = (*ScoringGenerator.new_node_edits, add_devices)
