"""What happens between `place` and the bind. A claim that awaits its volume keeps that gap open."""

import pytest

from devkit import ApiError
from devkit.builders import (
    HOSTNAME,
    expression,
    node_term,
    persistent_volume_claim,
    pod,
    pod_term,
    resource,
    storage_class,
)
from tests.e2e import provisioner
from tests.e2e.scenery import nodes, running

ALONE = {"labels": {"app": "alone"}, "anti_affinity": [pod_term({"app": "alone"})]}


def hold_before_bind(rig, config):
    """Leaves the pod "first" assumed on n0, where a guard would object to the label role=noisy."""
    guard = running("guard", "n0", anti_affinity=[pod_term({"role": "noisy"})])
    storage = [storage_class("fresh"), persistent_volume_claim("data", storage_class="fresh")]
    rig.start([*nodes(2), guard, *storage], config=config)
    prefer_n0 = [(100, node_term(expression(HOSTNAME, "In", "n0")))]
    first = rig.api.create(pod("first", claims=["data"], preferred_nodes=prefer_n0, **ALONE))
    assert provisioner.selected_node(rig, "data") == "n0"
    assert rig.stats()["assumedPods"] == 1
    return first


def make_noisy(rig):
    before = rig.eqclass.admin("/v1/classes")["classes"]
    rig.api.patch("Pod", "first", {"metadata": {"labels": {"role": "noisy"}}})
    rig.wait(lambda: rig.eqclass.admin("/v1/classes")["classes"] != before, "eqclass to see the label")


def assert_no_phantom_on_n0(rig):
    assert rig.place(pod("second", node_selector={HOSTNAME: "n0"}, **ALONE)) == "n0"
    rig.wait_until_nothing_is_held()
    assert rig.stats()["boundPods"] == 3


def test_our_bind_refuses_a_pod_that_changed_and_its_newest_version_is_placed(rig):
    hold_before_bind(rig, [])

    make_noisy(rig)
    provisioner.provision(rig, "data")

    assert rig.node_of("first") == "n1"
    assert_no_phantom_on_n0(rig)


@pytest.mark.parametrize("config", [[], ["--no-bind"]], ids=["eqclass binds", "the scheduler binds"])
def test_a_bind_that_loses_to_another_leaves_no_phantom(rig, config):
    first = hold_before_bind(rig, config)

    binding = {"metadata": {"name": "first"}, "target": {"name": "n1"}}
    rig.api.request("POST", rig.api.path("Pod", "first", "default", "binding"), binding)
    provisioner.provision(rig, "data")
    rig.wait(rig.attempts, "the scheduler's bind to fail")

    late = {"PodNamespace": "default", "PodName": "first", "PodUID": first["metadata"]["uid"], "Node": "n0"}
    assert "n1" in rig.eqclass.verb("bind", late)["Error"]
    assert rig.node_of("first") == "n1"
    assert_no_phantom_on_n0(rig)


def test_after_a_failure_in_the_scheduler_the_newest_version_is_placed(rig):
    hold_before_bind(rig, ["--no-bind"])

    make_noisy(rig)
    provisioner.give_up(rig, "data")

    assert provisioner.selected_node(rig, "data") == "n1"
    provisioner.provision(rig, "data")
    assert rig.node_of("first") == "n1"
    assert_no_phantom_on_n0(rig)


@pytest.fixture
def denying_binds(rig):
    """An admission policy that denies the bind of every pod whose name starts with "denied"."""
    version, name = "admissionregistration.k8s.io/v1", "deny-binds"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    check = {"expression": "!request.name.startsWith('denied')", "message": "not this one"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    kinds = {
        "ValidatingAdmissionPolicy": policy,
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Deny"]},
    }

    def in_force():
        binding = {"metadata": {"name": "denied"}, "target": {"name": "n0"}}
        with pytest.raises(ApiError) as error:
            rig.api.request("POST", rig.api.path("Pod", "denied", "default", "binding"), binding)
        return "not this one" in str(error.value)

    for kind, spec in kinds.items():
        rig.api.create(resource(version, kind, name, spec=spec))
    yield in_force
    for kind in kinds:
        rig.api.delete(kind, name)


@pytest.mark.parametrize("config", [["--no-bind"], []], ids=["the scheduler binds", "eqclass binds"])
def test_pods_whose_binds_are_denied_keep_no_room_from_others(rig, denying_binds, config):
    """kai-scheduler/KAI-Scheduler#2075"""
    rig.start(nodes(2, pods=1), config=config)
    rig.wait(denying_binds, "the policy to be in force")
    rig.api.create_many([pod("denied-0"), pod("denied-1")])
    rig.wait(lambda: rig.attempts() >= 6, "each bind to be denied again and again")

    assert {rig.place(pod("ordinary-0")), rig.place(pod("ordinary-1"))} == {"n0", "n1"}
