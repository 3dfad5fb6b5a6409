"""Gangs on the real control plane."""

import random
import time
from collections import Counter

import pytest

from devkit import wait_for
from devkit.api import ApiError
from devkit.builders import (
    HOSTNAME,
    ZONE,
    gang_labels,
    indexed_job,
    members,
    node,
    persistent_volume_claim,
    pod,
    pod_group,
    pod_term,
    resource,
    spread,
    storage_class,
)
from devkit.eqclass import run_eqclass
from tests.e2e import provisioner
from tests.e2e.scenery import HIGH, nodes, running, zone_of

GPU = "nvidia.com/gpu"
GANG_LABEL = "pod-group.scheduling.sigs.k8s.io/name"


def of_gang(name):
    return f"{GANG_LABEL}={name}"


def says(rig, name, text):
    rig.wait(lambda: text in rig.reason(name), f"{name} to say {text!r}")


def finish(rig, name, phase):
    rig.api.patch("Pod", name, {"status": {"phase": phase}}, subresource="status")


def test_of_two_interleaved_gangs_one_runs_whole_and_then_the_other(rig):
    rig.start(nodes(2, pods=2))
    for pair in zip(members("g", 3), members("h", 3), strict=True):
        for each in pair:
            rig.api.create(each)

    assert set(rig.bound(3)) == {"g0", "g1", "g2"}
    rig.wait(lambda: "gang h: 1 of 3 members fit: Too many pods" in rig.reason("h0"), "the reason")
    # What frees up is kept for the second gang, and nothing else is held.
    rig.wait(lambda: (rig.stats()["assumedPods"], rig.stats()["reservedPods"]) == (0, 3), "h to collect room")
    listing = run_eqclass("gangs", "--admin", rig.eqclass.admin_url).splitlines()
    assert [line.split()[:7] for line in listing[1:]] == [
        ["default", "g", "-", "Running", "3", "3", "0"],
        ["default", "h", "-", "NoRoom", "3", "0", "3"],
    ]
    assert rig.eqclass.metric("eqclass_gangs", state="NoRoom") == 1

    for index in range(3):
        finish(rig, f"g{index}", "Succeeded")
    assert len(rig.bound(3, of_gang("h"))) == 3
    rig.wait_until_nothing_is_held()


def test_an_oversized_gang_holds_nothing_blocks_nobody_and_comes_to_rest(rig):
    rig.start([*nodes(4, resources={GPU: 1}), *(node(f"plain{index}") for index in range(150))])
    rig.api.create_many(members("g", 5, requests={GPU: 1}, labels={"role": "worker"}))
    says(rig, "g0", "gang g: 4 of 5 workers fit: Insufficient nvidia.com/gpu")
    rig.wait_until_quiet()

    rig.api.create_many(pod(f"single{index}", requests={GPU: 1}) for index in range(4))
    assert set(rig.bound(4)) == {f"single{index}" for index in range(4)}


def test_a_gang_that_would_not_fit_evicts_nobody(rig):
    rig.start([*nodes(2, pods=1), running("low0", "n0"), running("low1", "n1")])
    rig.api.create_many(members("g", 3, priority=HIGH))

    rig.wait(lambda: rig.counted("preemptionVetoes") >= 3, "the vetoes")
    rig.wait_until_quiet()
    assert rig.staying() == {"low0", "low1", "g0", "g1", "g2"}


def test_unlike_roles_keep_their_rules_where_the_scheduler_offers_only_a_window(rig):
    rig.start(nodes(240))
    size, rack = 30, "rack"
    rig.api.patch("Node", "n7", {"metadata": {"labels": {rack: "r1"}}})

    def role(name, count, **options):
        return members("g", size, count, prefix=name, labels={"role": name}, cpu="2", **options)

    workers = role(
        "worker", 24, spread=[spread({"role": "worker"})], anti_affinity=[pod_term({"role": "worker"})]
    )
    helpers = role("helper", 5, pod_affinity=[pod_term({"role": "launcher"}, ZONE)])
    for each in (*helpers, *workers, *role("launcher", 1, node_selector={rack: "r1"})):
        rig.api.create(each)

    placed = rig.bound(size)
    of_workers = [where for name, where in placed.items() if name.startswith("worker")]
    assert (len(set(of_workers)), set(Counter(map(zone_of, of_workers)).values())) == (24, {8})
    assert {zone_of(where) for name, where in placed.items() if not name.startswith("worker")} == {
        zone_of("n7")
    }
    assert placed["launcher0"] == "n7"
    rig.wait_until_nothing_is_held()


@pytest.fixture
def install_pod_groups(rig):
    name = "podgroups.scheduling.x-k8s.io"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "scheduling.x-k8s.io",
        "scope": "Namespaced",
        "names": {"plural": "podgroups", "singular": "podgroup", "kind": "PodGroup"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    approval = {"api-approved.kubernetes.io": "unapproved, for a test"}
    definition = resource(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", name, None, None, approval, spec=spec
    )

    def served():
        try:
            return rig.api.list("PodGroup") == []
        except ApiError:
            return False

    def install():
        rig.api.create(definition)
        wait_for(served, what="PodGroups to be served")

    yield install
    rig.api.delete("CustomResourceDefinition", name)
    wait_for(lambda: not served(), what="PodGroups to go")


def test_a_job_waits_for_its_pod_group_even_before_that_kind_is_installed(rig, install_pod_groups):
    rig.start_controllers()
    rig.start(nodes(3, pods=1))
    rig.api.create(indexed_job("train", 3, labels={"scheduling.x-k8s.io/pod-group": "train"}))
    first = rig.wait(lambda: rig.api.list("Pod"), "the Job's pods")[0]["metadata"]["name"]
    says(rig, first, "gang train: its PodGroup does not exist")

    install_pod_groups()
    rig.api.create(pod_group("train", 4))
    says(rig, first, "gang train: 3 of 4 members exist")
    assert rig.api.placements() == {}

    rig.api.patch("PodGroup", "train", {"spec": {"minMember": 3}})
    assert len(set(rig.bound(3).values())) == 3


@pytest.mark.parametrize("failing", [1, 2], ids=["one is still running", "none is"])
def test_a_jobs_replacement_is_placed_after_another_index_has_finished_and_a_restart(rig, failing):
    rig.start_controllers()
    rig.start(nodes(3, pods=1))
    rig.api.create(indexed_job("train", 3, labels=gang_labels("train", 3)))
    done, *others = sorted(rig.bound(3))
    finish(rig, done, "Succeeded")
    rig.eqclass.kill()
    for name in others[:failing]:
        finish(rig, name, "Failed")
    rig.eqclass.start()

    assert len(rig.bound(3 + failing)) == 3 + failing


def slow_gang(rig, size, node_count):
    """A claim that awaits its volume keeps the member slow0 from its bind. Returns that member's node."""
    storage = [storage_class("fresh"), persistent_volume_claim("data", storage_class="fresh")]
    rig.start([*nodes(node_count, pods=1), *storage])
    rig.api.create_many(
        [*members("g", size, size - 1), *members("g", size, 1, prefix="slow", claims=["data"])]
    )
    return provisioner.selected_node(rig, "data")


def test_a_restart_midway_completes_the_gang(rig):
    slow_gang(rig, 3, 3)
    rig.eqclass.kill()
    provisioner.give_up(rig, "data")
    rig.eqclass.start()

    provisioner.selected_node(rig, "data")
    assert rig.api.placements() == {}
    provisioner.provision(rig, "data")
    assert len(set(rig.bound(3).values())) == 3


def test_the_gang_is_planned_again_when_a_node_is_lost_midway(rig):
    lost = slow_gang(rig, 2, 3)
    rig.api.delete("Node", lost)
    provisioner.give_up(rig, "data")

    rig.wait(lambda: provisioner.selected_node(rig, "data") != lost, "another node to be selected")
    assert rig.api.placements() == {}
    provisioner.provision(rig, "data")
    assert {*rig.bound(2).values(), lost} == {"n0", "n1", "n2"}


def test_fifty_gangs_under_churn_are_never_left_partly_placed(rig):
    rig.start(nodes(8, pods=2))
    rng = random.Random(1)
    sizes = {f"gang{number}x": rng.randint(2, 6) for number in range(50)}
    pods = [
        each
        for name, size in sizes.items()
        for each in members(name, size, priority=10 * (size % 2), preemptionPolicy="Never")
    ]
    rng.shuffle(pods)
    rig.api.create_many(pods)
    partial_since, passers_by = {}, iter(range(10**6))

    def finish_whole_gangs():
        bound = Counter(name.rstrip("0123456789") for name in rig.api.placements(GANG_LABEL))
        for name, count in bound.items():
            if count == sizes[name]:
                rig.api.parallel(
                    lambda index, name=name: rig.api.delete("Pod", f"{name}{index}"), range(count)
                )
                del sizes[name]
                partial_since.pop(name, None)
            else:
                # Were it left so, the gangs behind it would go on without it.
                assert time.monotonic() - partial_since.setdefault(name, time.monotonic()) < 30, name
        for each in rig.api.list("Pod", labels="passing"):
            rig.api.delete("Pod", each["metadata"]["name"])
        rig.api.create(
            pod(f"passing{next(passers_by)}", labels={"passing": ""}, node_selector={HOSTNAME: "n0"})
        )
        return not sizes

    wait_for(finish_whole_gangs, 240, "every gang to have run", interval=0.1)


def test_the_config_of_the_last_release_still_runs_gangs_whole(rig):
    rig.start(nodes(2, pods=2), "earlier-place")
    rig.api.create_many([*members("g", 3), *members("h", 3)])
    assert len({name[0] for name in rig.bound(3)}) == 1


def test_assist_mode_holds_a_gang_until_it_is_complete_and_fits(rig):
    rig.start(nodes(2, pods=1), "assist")
    *early, last = members("g", 3)
    rig.api.create_many(early)
    says(rig, "g0", "gang g: 2 of 3 members exist")
    rig.api.create(last)
    says(rig, "g0", "gang g: 2 of 3 members fit")

    rig.api.create(node("n2", pods=1))
    assert len(set(rig.bound(3).values())) == 3
