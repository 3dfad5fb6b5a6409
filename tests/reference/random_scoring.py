"""Random clusters and pods that use the fields which the scorers read."""

from devkit import builders as b
from tests.reference import random_edits as edits
from tests.reference import random_pods as pods
from tests.reference import vocabulary as v
from tests.reference.generator import Generator

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
WEIGHTS = [1, 3, 10, 37, 100]
# Below, between and above the sizes at which ImageLocality's score is clamped.
IMAGES = {
    ("small:1",): 20 * 2**20,
    ("medium:latest", f"medium@sha256:{'0' * 64}"): 333_333_333,
    ("example.com:5000/large:latest", "example.com:5000/large:2"): 900 * 2**20,
    ("huge:1",): 6 * 2**30,
}
IMAGE_NAMES = [*(name for names in IMAGES for name in names), "medium", "example.com:5000/large", "absent"]
OWNER_LABEL = "owner"


def _controller(kind, namespace):
    labels = {OWNER_LABEL: kind.lower()}
    template = {"metadata": {"labels": labels}, "spec": b.pod_spec()}
    spec = {"selector": b.selector(labels), "template": template}
    return b.resource("apps/v1", kind, kind.lower(), namespace, spec=spec)


CONTROLLERS = [_controller(kind, each) for kind in ("ReplicaSet", "StatefulSet") for each in v.NAMESPACES]


def preferred_nodes(dice, spec):
    _prefer(dice, spec, "nodeAffinity", "preference", _parsable_node_term)


def preferred_pods(dice, spec):
    _prefer(dice, spec, "podAffinity", "podAffinityTerm", pods.pod_term)


def avoided_pods(dice, spec):
    _prefer(dice, spec, "podAntiAffinity", "podAffinityTerm", pods.pod_term)


def _prefer(dice, spec, kind, field, make_term):
    terms = dice.several(make_term, 3)
    repeated = terms[:1] if dice.chance(0.1) else []
    weighted = [{"weight": dice.choice(WEIGHTS), field: term} for term in terms + repeated]
    spec.setdefault("affinity", {}).setdefault(kind, {})[PREFERRED] = weighted


def _parsable_node_term(dice):
    """The scheduler gives up on a pod that prefers, say, `Gt new`."""
    while True:
        term = pods.node_term(dice)
        bounds = [e["values"][0] for e in term.get("matchExpressions", []) if e["operator"] in ("Gt", "Lt")]
        if all(bound.isdigit() for bound in bounds):
            return term


def soft_spread(dice, spec):
    pods.topology_spread(dice, spec, hard_chance=0.15)


def images(dice, spec):
    for container in pods.all_containers(spec):
        container["image"] = dice.choice(IMAGE_NAMES)


def soften_taints(dice, node):
    keys = [key for key in [*v.TAINT_KEYS, "slow"] if dice.chance(0.4)]
    soft = [b.taint(key, dice.choice(v.TAINT_VALUES) or None, "PreferNoSchedule") for key in keys]
    node["spec"]["taints"] = soft + ([b.taint("spot")] if dice.chance(0.25) else [])


def restock_node(dice, node):
    """Mostly roomy, since all full nodes score alike. A few lack a resource altogether."""
    cpu = dice.maybe(0.95, "2", "7500m", "16", "24", "64")
    memory = dice.maybe(0.95, "2Gi", "15G", "16Gi", "32Gi", "1Ti")
    held = [{"names": list(names), "sizeBytes": size} for names, size in IMAGES.items() if dice.chance(0.45)]
    node["status"] = b.node("", cpu=cpu, memory=memory)["status"] | {"images": held}


def relabel_pod(dice, pod):
    """An owned pod keeps the label that its controller selects, and no other pod has it."""
    edits.relabel_pod(dice, pod)
    for owner in pod["metadata"].get("ownerReferences", []):
        pod["metadata"]["labels"][OWNER_LABEL] = owner["name"]


PENDING_POD_FEATURES = {
    pods.tolerations: 2,
    pods.node_selector: 1,
    pods.node_affinity: 1,
    pods.pod_affinity: 1,
    pods.requests: 5,
    preferred_nodes: 3,
    soft_spread: 4,
    preferred_pods: 2,
    avoided_pods: 2,
    images: 3,
}
RUNNING_POD_FEATURES = {pods.requests: 0.7, pods.pod_affinity: 0.1, preferred_pods: 0.1, avoided_pods: 0.1}
EDITS = edits.EDITS | {
    "Node": [edits.relabel_node, soften_taints, restock_node],
    "Pod": [relabel_pod if edit is edits.relabel_pod else edit for edit in edits.EDITS["Pod"]],
}


class ScoringGenerator(Generator):
    pending_features = PENDING_POD_FEATURES
    running_features = RUNNING_POD_FEATURES
    edits_by_kind = EDITS
    new_node_edits = tuple(EDITS["Node"])

    def pod(self):
        return self._perhaps_owned(super().pod())

    def candidates(self):
        """Two or more nodes to score, in random order. Scores are normalised over these alone."""
        names = [node["metadata"]["name"] for node in self._all("Node")]
        return self._dice.sample(names, max(2, len(names) - self._dice.choice([0, 0, 1, 3])))

    def _new_pod(self, name, spec):
        pod = super()._new_pod(name, spec)
        return self._perhaps_owned(pod) if "nodeName" in spec else pod

    def _perhaps_owned(self, pod):
        metadata = pod["metadata"]
        if self._dice.chance(0.5):
            return pod
        owners = [each for each in CONTROLLERS if each["metadata"]["namespace"] == metadata["namespace"]]
        owner = b.controller_reference(self._dice.choice(owners))
        labels = metadata["labels"] | {OWNER_LABEL: owner["name"]}
        return pod | {"metadata": metadata | {"ownerReferences": [owner], "labels": labels}}
