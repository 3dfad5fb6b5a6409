"""A seeded random cluster that keeps changing, and pending pods to try on it."""

import copy
import itertools
from typing import Literal, NamedTuple

from devkit import builders as b
from tests.reference import random_edits as edits
from tests.reference import random_pods as pods
from tests.reference import vocabulary as v
from tests.reference.filters import host_ports, is_finished, reasons

# The first failing filter hides the rest, so the later filters get more of the pods.
PENDING_POD_FEATURES = {
    pods.tolerations: 2,
    pods.node_selector: 1,
    pods.node_affinity: 2,
    pods.host_ports: 2,
    pods.requests: 3,
    pods.topology_spread: 5,
    pods.pod_affinity: 2,
    pods.pod_anti_affinity: 2,
}
# Anti-affinity is rare because one such running pod can close a whole zone to half of all pods.
RUNNING_POD_FEATURES = {
    pods.requests: 0.6,
    pods.host_ports: 0.35,
    pods.pod_anti_affinity: 0.18,
    pods.pod_affinity: 0.05,
    pods.topology_spread: 0.05,
}


class Change(NamedTuple):
    action: Literal["put", "remove"]
    obj: dict


def key_of(obj):
    return obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]


def reasons_among(objects, pod, **options):
    """`reasons`, over a mixed collection of nodes, pods and namespaces."""
    by_kind = ([obj for obj in objects if obj["kind"] == kind] for kind in ("Node", "Pod", "Namespace"))
    return reasons(pod, *by_kind, **options)


class Generator:
    """`objects` is the cluster now. An object once handed out is never modified."""

    pending_features = PENDING_POD_FEATURES
    running_features = RUNNING_POD_FEATURES
    edits_by_kind = edits.EDITS
    new_node_edits = (edits.relabel_node, edits.resize_node)

    def __init__(self, seed):
        self._dice = dice = v.Dice(seed)
        self._serial = itertools.count()
        self._objects = {}
        self._pending = []
        for name in v.NAMESPACES:
            self._put(self._edited(b.namespace(name), edits.relabel_namespace))
        for _ in range(dice.randint(4, 7)):
            self._add_node()
        for _ in range(dice.randint(6, 30)):
            self._add_running_pod()

    @property
    def objects(self):
        return list(self._objects.values())

    def reasons(self, pod):
        """The reference's answer on the cluster as it is now."""
        return reasons_among(self.objects, pod)

    def pod(self, *, node_name_chance=0.0):
        """A pending pod. Some repeat a recent one, or nearly do, so that a cache is hit or tempted.

        A real scheduler never sees a pod that has `nodeName`, so by default none does.
        """
        dice = self._dice
        name = f"pending-{next(self._serial)}"
        if self._pending and dice.chance(0.4):
            earlier = dice.choice(self._pending[-25:])
            pod = self._new_pod(name, copy.deepcopy(earlier["spec"]))
            if dice.chance(0.7):
                pod["metadata"] |= {key: earlier["metadata"][key] for key in ("namespace", "labels")}
        else:
            features, weights = zip(*self.pending_features.items(), strict=True)
            wanted = dice.choices(features, weights, k=dice.choice([1, 1, 1, 2, 2, 3, 4, 10]))
            pod = self._new_pod(name, pods.random_spec(dice, dict.fromkeys(wanted)))
            if dice.chance(0.3):
                pod["spec"].setdefault("tolerations", [b.toleration()])
            if dice.chance(node_name_chance):
                pod["spec"]["nodeName"] = dice.choice(v.NODE_NAMES)
        self._pending.append(pod)
        return pod

    def change(self):
        """Make one change to the cluster and return it."""
        moves = self._moves()
        while True:
            (move,) = self._dice.choices(list(moves), list(moves.values()))
            if change := move():
                return change

    def _moves(self):
        return {
            self._add_running_pod: 6,
            lambda: self._edit_any("Pod"): 7,
            lambda: self._remove_any("Pod", keep=0): 5,
            self._add_node: 1,
            lambda: self._edit_any("Node"): 5,
            lambda: self._remove_any("Node", keep=3): 1,
            lambda: self._edit_any("Namespace"): 2,
        }

    def _add_node(self):
        dice = self._dice
        unused = [name for name in v.NODE_NAMES if ("Node", None, name) not in self._objects]
        if not unused:
            return None
        rare = [edit for edit, p in [(edits.retaint_node, 0.45), (edits.cordon_node, 0.2)] if dice.chance(p)]
        node = b.node(dice.choice(unused), uid=f"node-{next(self._serial)}")
        return self._put(self._edited(node, *self.new_node_edits, *rare))

    def _add_running_pod(self):
        dice = self._dice
        features = [feature for feature, p in self.running_features.items() if dice.chance(p)]
        node_names = [node["metadata"]["name"] for node in self._all("Node")]
        # Sometimes on a node that does not exist, but may later.
        node = dice.choice(node_names if dice.chance(0.9) else v.NODE_NAMES)
        spec = pods.random_spec(dice, features) | {"nodeName": node}
        pod = self._new_pod(f"running-{next(self._serial)}", spec)
        # No kubelet admits two pods on one port, and upstream would forget the port when either left.
        neighbours = [other for other in self._all("Pod") if other["spec"]["nodeName"] == node]
        if any(host_ports(pod) & host_ports(other) for other in neighbours):
            return None
        rare = [
            edit for edit, p in [(edits.report_resize, 0.25), (edits.terminate_pod, 0.1)] if dice.chance(p)
        ]
        return self._put(self._edited(pod | {"status": {"phase": "Running"}}, *rare))

    def _new_pod(self, name, spec):
        namespace = self._dice.choice(["default"] * 5 + v.NAMESPACES)
        return self._edited(b.pod(name, namespace=namespace) | {"spec": spec}, edits.relabel_pod)

    def _edit_any(self, kind):
        candidates = [obj for obj in self._all(kind) if not is_finished(obj)]
        if not candidates:
            return None
        before = self._dice.choice(candidates)
        after = self._edited(before, self._dice.choice(self.edits_by_kind[kind]))
        return self._put(after) if after != before else None

    def _remove_any(self, kind, keep):
        if len(candidates := self._all(kind)) <= keep:
            return None
        return Change("remove", self._objects.pop(key_of(self._dice.choice(candidates))))

    def _edited(self, obj, *edits_to_make):
        obj = copy.deepcopy(obj)
        for edit in edits_to_make:
            edit(self._dice, obj)
        return obj

    def _put(self, obj):
        self._objects[key_of(obj)] = obj
        return Change("put", obj)

    def _all(self, kind):
        return [obj for obj in self._objects.values() if obj["kind"] == kind]
