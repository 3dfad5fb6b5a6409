"""Random edits in place, of the kinds that the API server allows on a live object."""

from devkit import builders as b
from tests.reference import vocabulary as v
from tests.reference.random_pods import CPU, MEMORY, toleration
from tests.reference.resources import is_sidecar, quantity


def relabel_namespace(dice, namespace):
    metadata = namespace["metadata"]
    metadata["labels"] = b.namespace(metadata["name"], dice.labels(v.NAMESPACE_LABELS, 0.6))["metadata"][
        "labels"
    ]


def relabel_node(dice, node):
    # The hostname is only a label: it can be missing, or be another node's.
    hostname = dice.maybe(0.96, *[node["metadata"]["name"]] * 20, v.NODE_NAMES[0])
    node["metadata"]["labels"] = b.present(**{b.HOSTNAME: hostname}) | dice.labels(v.NODE_LABELS, 0.9)


def retaint_node(dice, node):
    keys = dice.some(v.TAINT_KEYS) if dice.chance(0.5) else []
    taints = [b.taint(key, dice.choice(v.TAINT_VALUES) or None, dice.choice(v.EFFECTS)) for key in keys]
    node["spec"]["taints"] = taints


def cordon_node(dice, node):
    node["spec"]["unschedulable"] = not node["spec"].get("unschedulable") and dice.chance(0.4)


def resize_node(dice, node):
    others = {
        "ephemeral-storage": dice.maybe(0.8, "2Gi", "4Gi"),
        v.GPU: dice.maybe(0.6, 0, 2, 4),
        v.HUGEPAGES: dice.maybe(0.6, "4Mi", "8Mi"),
    }
    cpu, memory = dice.choice(["2", "3500m", "4", "6", "8"]), dice.choice(["2Gi", "4G", "4Gi", "8Gi"])
    pods = dice.choice([3, 5, *[110] * 10])
    node["status"] = b.node("", cpu=cpu, memory=memory, pods=pods, resources=others)["status"]


def relabel_pod(dice, pod):
    pod["metadata"]["labels"] = dice.labels(v.POD_LABELS, 0.75)


def add_toleration(dice, pod):
    pod["spec"].setdefault("tolerations", []).append(toleration(dice))


def terminate_pod(dice, pod):
    pod["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"


def finish_pod(dice, pod):
    pod["status"]["phase"] = dice.choice(["Succeeded", "Failed"])


def resize_pod(dice, pod):
    """Change a CPU request. The QoS class must stay, and pod-level resources rule a resize out."""
    spec = pod["spec"]
    for container in [*spec["containers"], *filter(is_sidecar, spec.get("initContainers", []))]:
        requests = container["resources"].get("requests", {})
        if "resources" not in spec and quantity(requests.get("cpu", 0)) > 0:
            requests["cpu"] = dice.choice(["250m", "1", "3"])


def report_resize(dice, pod):
    """What a kubelet writes during a resize: amounts that differ from the spec's."""

    def amounts():
        return b.present(cpu=dice.maybe(0.8, *CPU), memory=dice.maybe(0.5, *MEMORY))

    def container_status(container):
        entry = {
            "name": container["name"],
            "image": b.IMAGE,
            "imageID": "",
            "ready": False,
            "restartCount": 0,
        }
        resources = dice.maybe(0.85, {}, *[{"requests": amounts()}] * 4)
        return entry | b.present(resources=resources, allocatedResources=dice.maybe(0.6, amounts()))

    status, spec = pod["status"], pod["spec"]
    status["containerStatuses"] = [container_status(each) for each in spec["containers"]]
    status["initContainerStatuses"] = [container_status(each) for each in spec.get("initContainers", [])]
    reason = dice.maybe(0.6, "Infeasible", "Deferred")
    status["conditions"] = (
        [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else []
    )


EDITS = {
    "Namespace": [relabel_namespace],
    "Node": [relabel_node, relabel_node, retaint_node, cordon_node, resize_node],
    "Pod": [relabel_pod, relabel_pod, add_toleration, terminate_pod, finish_pod, resize_pod, report_resize],
}
