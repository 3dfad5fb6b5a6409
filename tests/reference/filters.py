"""The filters in the scheduler's order, and the ones that look at a single node."""

from tests.reference.matching import (
    dig,
    labels_of,
    name_of,
    pod_selects_node,
    pod_tolerates_node,
    required_node_terms,
    tolerates,
)
from tests.reference.resources import insufficient_resources, is_sidecar
from tests.reference.topology import inter_pod_affinity, pod_topology_spread

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
ANY_IP = "0.0.0.0"
NOT_NAMED = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
NAMES_CONFLICT = "pod affinity terms conflict"
UNTOLERATED = "node(s) had untolerated taint(s)"


def reasons(pod, nodes, pods, namespaces, *, empty_labels_quirk=True):
    """For each node's name, the reasons of the first filter that refuses `pod`; empty if it fits."""
    nodes = {name_of(node): node for node in nodes}
    namespace_labels = {name_of(namespace): labels_of(namespace) for namespace in namespaces}
    placed = [
        (other, nodes[other["spec"]["nodeName"]])
        for other in pods
        if other["spec"].get("nodeName") in nodes and not is_finished(other)
    ]

    def first_refusal(node):
        neighbours = [other for other, its_node in placed if its_node is node]
        return (
            node_affinity_prefilter(pod, node)
            or node_unschedulable(pod, node)
            or node_name(pod, node)
            or taint_toleration(pod, node)
            or node_affinity(pod, node)
            or node_ports(pod, neighbours)
            or insufficient_resources(pod, node, neighbours)
            or pod_topology_spread(pod, node, nodes.values(), placed)
            or inter_pod_affinity(pod, node, placed, namespace_labels, empty_labels_quirk)
        )

    return {name: first_refusal(node) for name, node in nodes.items()}


def is_finished(pod):
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def node_affinity_prefilter(pod, node):
    """When every term names its nodes, no filter runs on the others."""
    terms = required_node_terms(pod)
    if not terms:
        return ()
    named = set()
    for term in terms:
        lists = [set(each["values"]) for each in term.get("matchFields") or [] if each["operator"] == "In"]
        if not lists:
            return ()
        named |= set.intersection(*lists)
    if not named:
        return (NAMES_CONFLICT,)
    return () if name_of(node) in named else (NOT_NAMED,)


def node_unschedulable(pod, node):
    refused = dig(node, "spec", "unschedulable") and not tolerates(pod, CORDON)
    return ("node(s) were unschedulable",) if refused else ()


def node_name(pod, node):
    wanted = pod["spec"].get("nodeName")
    return ("node(s) didn't match the requested node name",) if wanted and wanted != name_of(node) else ()


def taint_toleration(pod, node):
    return () if pod_tolerates_node(pod, node) else (UNTOLERATED,)


def node_affinity(pod, node):
    return () if pod_selects_node(pod, node) else ("node(s) didn't match Pod's node affinity/selector",)


def node_ports(pod, neighbours):
    taken = [port for other in neighbours for port in host_ports(other)]
    for ip, *socket in host_ports(pod):
        for other_ip, *other_socket in taken:
            if socket == other_socket and (ip == other_ip or ANY_IP in (ip, other_ip)):
                return ("node(s) didn't have free ports for the requested pod ports",)
    return ()


def host_ports(pod):
    spec = pod["spec"]
    return {
        (port.get("hostIP") or ANY_IP, port.get("protocol") or "TCP", port["hostPort"])
        for container in [*spec["containers"], *filter(is_sidecar, spec.get("initContainers") or [])]
        for port in container.get("ports") or []
        if port.get("hostPort")
    }
