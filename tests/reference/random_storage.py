"""Random clusters in which storage runs short: attach limits, exclusive volumes, free volumes, capacity."""

from devkit import builders as b
from tests.reference import random_volumes as volumes
from tests.reference import vocabulary as v
from tests.reference.generator import Change, Generator, key_of
from tests.reference.matching import name_of

STORAGE = "storage.k8s.io/v1"
OTHER_DRIVER, EBS = "other.example.com", "ebs.csi.aws.com"
DRIVERS = [b.CSI_DRIVER, OTHER_DRIVER, EBS]
CLASSES = {
    "zonal": {},
    "tracked": {"provisioner": OTHER_DRIVER},
    "in-tree": {"provisioner": "kubernetes.io/aws-ebs"},
    "local": {"provisioner": volumes.NO_PROVISIONER},
    "immediate": {"binding": "Immediate"},
}
BOUND = [f"bound{index}" for index in range(14)]
UNBOUND = [f"unbound{index}" for index in range(8)]
FREE = [f"free{index}" for index in range(14)]
SIZES = ["1Gi", "2Gi", "2147483649", "4Gi"]


def _storage_class(dice, name):
    storage_class = b.storage_class(name, **CLASSES[name])
    if dice.chance(0.5):
        volumes.restrict_class(dice, storage_class)
    return storage_class


def _place(dice):
    key, values = dice.choice([(b.ZONE, volumes.ZONES), (b.HOSTNAME, v.NODE_NAMES)])
    return b.expression(key, "In", *dice.some(values))


def _volume(dice, name):
    volume = b.persistent_volume(name, claim=name if name in BOUND else dice.maybe(0.15, *UNBOUND))
    spec = volume["spec"]
    # Now and then two volumes are the same disk.
    spec["csi"] = {"driver": dice.choice(DRIVERS), "volumeHandle": dice.choice([name] * 4 + ["vol-0"])}
    if dice.chance(0.15):
        del spec["csi"]
        spec |= dice.choice([{"nfs": {"server": "a", "path": "/"}}, _ebs(dice)])
    if "awsElasticBlockStore" not in spec and dice.chance(0.15 if name in BOUND else 0.85):
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [b.node_term(_place(dice))]}}
    if name in BOUND:
        return volume
    spec["storageClassName"] = dice.choice(["local", "local", "local", "tracked"])
    spec["capacity"] = {"storage": dice.choice(SIZES)}
    spec["accessModes"] = ["ReadWriteOnce", *["ReadWriteMany"] * dice.chance(0.5)]
    spec["volumeMode"] = "Block" if "csi" in spec and dice.chance(0.1) else "Filesystem"
    volume["metadata"]["labels"] = dice.labels({"disk": ["ssd", "hdd"]}, 0.8)
    return volume | {"status": {"phase": dice.choice(["Available"] * 9 + ["Released"])}}


def _claim(dice, name):
    if name in BOUND:
        claim = b.persistent_volume_claim(name, volume=name)
        claim["spec"]["accessModes"] = [dice.choice(["ReadWriteOnce"] * 4 + ["ReadWriteOncePod"])]
        return claim | {"status": {"phase": dice.choice(["Bound"] * 30 + ["Lost"])}}
    storage_class = dice.choice([*CLASSES, *["local", "tracked"] * 4])
    claim = b.persistent_volume_claim(name, storage_class=storage_class)
    claim["spec"]["resources"] = {"requests": {"storage": dice.choice(["1Gi", *SIZES])}}
    claim["spec"]["accessModes"] = [dice.choice(["ReadWriteOnce"] * 3 + ["ReadWriteMany"])]
    if dice.chance(0.2):
        claim["spec"]["selector"] = b.selector({"disk": "ssd"})
    if dice.chance(0.1):
        claim["metadata"]["annotations"] = {volumes.SELECTED_NODE: dice.choice(v.NODE_NAMES)}
    return claim


def _capacity(dice, name):
    fields = {
        "storageClassName": dice.choice(["tracked"] * 4 + ["zonal"]),
        "nodeTopology": dice.choice([{"matchExpressions": [_place(dice)]}] * 8 + [{}, None]),
        "capacity": dice.maybe(0.9, "0", *SIZES),
        "maximumVolumeSize": dice.maybe(0.3, *SIZES),
    }
    return b.resource(STORAGE, "CSIStorageCapacity", name, "default", **fields)


def _driver(dice, name):
    return b.resource(STORAGE, "CSIDriver", name, spec={"storageCapacity": name == OTHER_DRIVER})


def _attachment(dice, name):
    source = {"persistentVolumeName": dice.choice(BOUND)}
    spec = {"attacher": dice.choice(DRIVERS), "nodeName": dice.choice(v.NODE_NAMES), "source": source}
    return b.resource(STORAGE, "VolumeAttachment", name, spec=spec)


def _csi_node(dice, name):
    limits = {driver: dice.maybe(0.85, 0, 1, 2, 2, 3, 3, 4, 5) for driver in DRIVERS}
    return csi_node(name, limits)


def csi_node(name, limits):
    drivers = [
        b.present(name=driver, nodeID=name, allocatable=None if count is None else {"count": count})
        for driver, count in limits.items()
    ]
    return b.resource(STORAGE, "CSINode", name, spec={"drivers": drivers})


def _ebs(dice):
    return {"awsElasticBlockStore": {"volumeID": dice.choice(["vol-0", "vol-1", "aws://z0/vol-1"])}}


def _inline_disk(dice):
    name, read_only = dice.choice(["a", "b"]), {"readOnly": dice.chance(0.5)}
    iscsi = {"targetPortal": "127.0.0.1", "iqn": f"iqn.2001-04.com.example:{name}", "lun": 0}
    return dice.choice(
        [
            _ebs(dice),
            {"gcePersistentDisk": {"pdName": name} | read_only},
            {"iscsi": iscsi | read_only},
            {"rbd": {"monitors": dice.some(["m0", "m1", "m2"]), "image": "a"} | read_only},
        ]
    )


def _pod_volumes(dice, claims):
    found = b.pod_spec(claims=dice.some(claims, 3))["volumes"]
    return [*found, {"name": "disk", **_inline_disk(dice)}] if dice.chance(0.4) else found


MAKERS = {
    "StorageClass": (_storage_class, list(CLASSES)),
    "PersistentVolume": (_volume, BOUND + FREE),
    "PersistentVolumeClaim": (_claim, BOUND + UNBOUND),
    "CSIStorageCapacity": (_capacity, [f"capacity{index}" for index in range(6)]),
    "CSIDriver": (_driver, [b.CSI_DRIVER, OTHER_DRIVER]),
    "VolumeAttachment": (_attachment, [f"attachment{index}" for index in range(12)]),
    "CSINode": (_csi_node, v.NODE_NAMES),
}


class StorageGenerator(Generator):
    """Only storage refuses its pods."""

    edits_by_kind = volumes.EDITS
    new_node_edits = (volumes.relabel_node,)

    def __init__(self, seed):
        super().__init__(seed)
        for make, names in MAKERS.values():
            for name in names:
                self._put(make(self._dice, name))

    def pod(self):
        dice = self._dice
        found = _pod_volumes(dice, dice.choice([BOUND, BOUND, UNBOUND, UNBOUND, BOUND + UNBOUND]))
        if dice.chance(0.1):
            template = {"spec": _claim(dice, "")["spec"]}
            found[0] = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}
        return b.pod(f"pending-{next(self._serial)}", volumes=found, tolerations=[b.toleration()])

    def _add_running_pod(self):
        node = self._dice.choice(v.NODE_NAMES)
        found = _pod_volumes(self._dice, [*self._dice.sample(BOUND, 4), UNBOUND[0]])
        if len(self._all("Pod")) >= 12:
            return None
        return self._put(b.pod(f"running-{next(self._serial)}", node=node, volumes=found))

    def _moves(self):
        moves = {
            self._add_running_pod: 8,
            lambda: self._remove_any("Pod", keep=0): 8,
            self._add_node: 2,
            lambda: self._edit_any("Node"): 2,
            lambda: self._remove_any("Node", keep=3): 1,
        }
        return moves | {lambda kind=kind: self._replace_one(kind): 4 for kind in MAKERS}

    def _replace_one(self, kind):
        """In two changes, since most of their fields cannot be edited."""
        make, names = MAKERS[kind]
        if missing := sorted(set(names) - set(map(name_of, self._all(kind)))):
            return self._put(make(self._dice, missing[0]))
        return Change("remove", self._objects.pop(key_of(self._dice.choice(self._all(kind)))))
