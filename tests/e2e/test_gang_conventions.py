"""Groups that Kueue and Volcano would start are not left waiting, on the real control plane."""

import pytest

from devkit import wait_for
from devkit.builders import pod, pod_group, resource, stateful_set
from tests.e2e.scenery import nodes

KUEUE = "kueue.x-k8s.io"
VOLCANO = "scheduling.volcano.sh"


def test_an_ordered_stateful_set_under_kueue_is_placed_as_it_comes(rig):
    rig.start_controllers()
    rig.start(nodes(3))
    ordered = stateful_set("db", 3, labels={f"{KUEUE}/pod-group-name": "db"})
    ordered["spec"]["podManagementPolicy"] = "OrderedReady"
    marks = {f"{KUEUE}/pod-group-total-count": "3", f"{KUEUE}/pod-group-serving": "true"}
    ordered["spec"]["template"]["metadata"]["annotations"] = marks
    rig.api.create(ordered)

    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    for index in range(3):
        assert set(rig.bound(index + 1)) == {f"db-{each}" for each in range(index + 1)}
        rig.api.patch("Pod", f"db-{index}", {"status": ready}, subresource="status")


@pytest.fixture
def volcano_groups(rig):
    """The path at which they are served."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": VOLCANO,
        "scope": "Namespaced",
        "names": {"plural": "podgroups", "singular": "podgroup", "kind": "PodGroup"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    kind, name = "CustomResourceDefinition", f"podgroups.{VOLCANO}"

    def served():
        return any(group["name"] == VOLCANO for group in rig.api.request("GET", "/apis")["groups"])

    rig.api.create(resource("apiextensions.k8s.io/v1", kind, name, spec=spec))
    wait_for(served, what="PodGroups to be served")
    yield f"/apis/{VOLCANO}/v1beta1/namespaces/default/podgroups"
    rig.api.delete(kind, name)
    wait_for(lambda: not served(), what="PodGroups to go")


def test_a_volcano_group_waits_for_its_hard_topology_and_not_for_higher_role_minimums(rig, volcano_groups):
    rig.start(nodes(4, pods=1))
    group = pod_group(
        "g",
        2,
        api_version=f"{VOLCANO}/v1beta1",
        minTaskMember={"worker": 6},
        networkTopology={"mode": "hard"},
    )
    del group["metadata"]["uid"]
    rig.api.request("POST", volcano_groups, group)
    marks = {"scheduling.k8s.io/group-name": "g", "volcano.sh/task-spec": "worker"}
    rig.api.create_many(pod(f"w{index}", annotations=marks) for index in range(6))
    rig.wait(lambda: "its hard networkTopology asks for tier '1'" in rig.reason("w0"), "the reason")
    assert rig.api.placements() == {}

    soft = {"spec": {"networkTopology": {"mode": "soft"}}}
    rig.api.request("PATCH", f"{volcano_groups}/g", soft, "application/merge-patch+json")
    assert len(rig.bound(4)) == 4
