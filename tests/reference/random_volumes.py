"""Random clusters with storage classes, volumes and claims, and pods that use them."""

from devkit import builders as b
from tests.reference import random_edits as edits
from tests.reference import random_pods as pods
from tests.reference import vocabulary as v
from tests.reference.generator import Generator
from tests.reference.matching import name_of

ZONES, REGIONS = v.NODE_LABELS[b.ZONE], ["east", "west"]
ZONE_LABELS = {
    b.ZONE: ZONES,
    "topology.kubernetes.io/region": REGIONS,
    "failure-domain.beta.kubernetes.io/zone": ZONES,
    "failure-domain.beta.kubernetes.io/region": REGIONS,
}
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
CLASSES = {
    "zonal": {},
    "regional": {},
    "mixed": {},
    "local": {"provisioner": NO_PROVISIONER},
    "immediate": {"binding": "Immediate"},
}
VOLUME_NAMES = [f"pv{index}" for index in range(10)]
CLAIM_NAMES = [f"claim{index}" for index in range(10)]


def ephemeral_claims(pod):
    """The claims that the ephemeral volume controller would make for this pod."""
    claims = []
    for volume in pod["spec"].get("volumes", []):
        if "ephemeral" in volume:
            template = volume["ephemeral"]["volumeClaimTemplate"]
            name, namespace = f"{name_of(pod)}-{volume['name']}", pod["metadata"]["namespace"]
            annotations = template.get("metadata", {}).get("annotations")
            claim = b.resource("v1", "PersistentVolumeClaim", name, namespace, annotations=annotations)
            claim["metadata"]["ownerReferences"] = [b.controller_reference(pod)]
            claims.append(claim | {"spec": template["spec"]})
    return claims


def relabel_node(dice, node):
    edits.relabel_node(dice, node)
    labels = node["metadata"]["labels"]
    if dice.chance(0.2):
        labels.pop(b.ZONE, None)
    labels |= dice.labels(ZONE_LABELS, 0.3)


def restrict_class(dice, storage_class):
    def term(keys):
        values = ZONE_LABELS | v.NODE_LABELS
        return {"matchLabelExpressions": [{"key": key, "values": dice.some(values[key])} for key in keys]}

    # The API server refuses a repeated term, so no two have the same keys.
    choices = [[b.ZONE], ["rack"], [b.ZONE, "disk"], ["topology.kubernetes.io/region"]]
    storage_class["allowedTopologies"] = [*map(term, dice.some(choices))] if dice.chance(0.85) else []


def relabel_volume(dice, volume):
    # An empty zone makes the scheduler ignore the whole label.
    volume["metadata"]["labels"] = {
        key: "__".join(dice.some(values)) if dice.chance(0.9) else dice.choice(["", f"{values[0]}____z9"])
        for key, values in ZONE_LABELS.items()
        if dice.chance(0.3)
    }


def set_volume_aside(dice, volume):
    """For one of our claims, for some other, or for none: then it is free."""
    volume["spec"].pop("claimRef", None)
    if claim := dice.maybe(0.7, *CLAIM_NAMES, *["other"] * 10):
        volume["spec"]["claimRef"] = {"namespace": "default", "name": claim}


def bind_claim(dice, claim):
    if "volumeName" not in claim["spec"]:
        claim["spec"]["volumeName"] = dice.choice(VOLUME_NAMES)
    if dice.chance(0.95):
        claim["metadata"].setdefault("annotations", {})[BIND_COMPLETED] = "yes"


def _storage_class(dice, name):
    storage_class = b.storage_class(name, **CLASSES[name])
    restrict_class(dice, storage_class)
    return storage_class


def _volume(dice, name):
    volume = b.persistent_volume(name, storage_class=dice.choice(["", "", "mixed", "local"]))
    spec = volume["spec"]
    if dice.chance(0.5):
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": dice.several(_volume_term)}}
    if dice.chance(0.08):
        del spec["csi"]
        spec["awsElasticBlockStore"] = {"volumeID": f"vol-{name}"}
    if dice.chance(0.1):
        volume["metadata"]["annotations"] = {BETA_CLASS: "regional"}
    relabel_volume(dice, volume)
    set_volume_aside(dice, volume)
    return volume | {"status": {"phase": "Available"}}


def _volume_term(dice):
    if dice.chance(0.5):
        return pods.node_term(dice)
    key, values = dice.choice([(b.ZONE, ZONES), (b.ZONE, ZONES), (b.HOSTNAME, v.NODE_NAMES)])
    return b.node_term(b.expression(key, "In", *dice.some(values)))


def _claim(dice, name):
    storage_class = dice.choice([*CLASSES, *["zonal", "regional", "mixed"] * 2, "zonal", "absent"])
    claim = b.persistent_volume_claim(name, storage_class=storage_class)
    if dice.chance(0.1):
        claim["metadata"]["annotations"] = {BETA_CLASS: claim["spec"].pop("storageClassName")}
    elif dice.chance(0.06):
        claim["metadata"]["annotations"] = {SELECTED_NODE: dice.choice(v.NODE_NAMES)}
    if dice.chance(0.55):
        bind_claim(dice, claim)
    return claim


def _pod_volumes(dice):
    volumes = b.pod_spec(claims=dice.some(CLAIM_NAMES, dice.choice([1, 2, 3])))["volumes"]
    if dice.chance(0.2):
        claim = _claim(dice, "")
        template = {"metadata": {"annotations": claim["metadata"].get("annotations")}, "spec": claim["spec"]}
        volumes[0] = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}
    return volumes


MAKERS = {
    "StorageClass": (_storage_class, list(CLASSES)),
    "PersistentVolume": (_volume, VOLUME_NAMES),
    "PersistentVolumeClaim": (_claim, CLAIM_NAMES),
}
EDITS = edits.EDITS | {
    "Node": [relabel_node],
    "StorageClass": [restrict_class],
    "PersistentVolume": [relabel_volume, set_volume_aside],
    "PersistentVolumeClaim": [bind_claim],
}
# The filters on either side of the volume ones, to show that the order holds.
PENDING_POD_FEATURES = {pods.tolerations: 6, pods.requests: 1, pods.topology_spread: 1}
RUNNING_POD_FEATURES = {pods.requests: 0.6, pods.pod_anti_affinity: 0.05}


class VolumeGenerator(Generator):
    pending_features = PENDING_POD_FEATURES
    edits_by_kind = EDITS
    new_node_edits = (relabel_node,)
    running_features = RUNNING_POD_FEATURES

    def __init__(self, seed):
        super().__init__(seed)
        for make, names in MAKERS.values():
            for name in names:
                self._put(make(self._dice, name))

    def pod(self):
        """Most tolerate everything, or taints would hide the volume filters on a third of the nodes."""
        pod = super().pod()
        spec = pod["spec"] | {"volumes": _pod_volumes(self._dice)}
        if self._dice.chance(0.8):
            spec["tolerations"] = [b.toleration()]
        # All claims are in the default namespace, so a pod elsewhere finds none.
        namespace = self._dice.choice(["default"] * 30 + ["red"])
        return pod | {"metadata": pod["metadata"] | {"namespace": namespace}, "spec": spec}

    def _moves(self):
        moves = {lambda: self._edit_any("Node"): 6, self._add_node: 1, self._add_running_pod: 1}
        for kind, (_, names) in MAKERS.items():
            moves[lambda kind=kind: self._edit_any(kind)] = 4
            moves[lambda kind=kind, names=names: self._remove_any(kind, keep=len(names) - 1)] = 1
            moves[lambda kind=kind: self._add_missing(kind)] = 8
        return moves

    def _add_missing(self, kind):
        make, names = MAKERS[kind]
        missing = [name for name in names if name not in map(name_of, self._all(kind))]
        return self._put(make(self._dice, missing[0])) if missing else None
