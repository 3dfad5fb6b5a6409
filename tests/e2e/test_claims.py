"""Volumes and devices. The scheduler keeps those filters, and eqclass must not get in their way."""

import time

from devkit.builders import (
    CSI_DRIVER,
    persistent_volume,
    persistent_volume_claim,
    pod,
    resource,
    stateful_set,
    storage_class,
)
from tests.e2e import provisioner
from tests.e2e.rig import QUIET_SECONDS
from tests.e2e.scenery import AVOID_BLOCKERS, HIGH, ZONES, blockers, nodes, running, zone_of

DRA = "resource.k8s.io/v1"


def disk(claim, zone=None):
    return [persistent_volume(claim, zone=zone, claim=claim), persistent_volume_claim(claim, volume=claim)]


def claim_spec(storage):
    return persistent_volume_claim("", storage_class=storage)["spec"]


def classes_of(rig, labels):
    return {each["metadata"]["name"]: rig.class_of(each) for each in rig.api.list("Pod", labels=labels)}


def attach_limit(node_name, count=0):
    driver = {"name": CSI_DRIVER, "nodeID": node_name, "allocatable": {"count": count}}
    return resource("storage.k8s.io/v1", "CSINode", node_name, spec={"drivers": [driver]})


def test_a_stateful_set_with_zonal_disks_has_one_class_per_zone(rig):
    """kubernetes/kubernetes#56265"""
    zones = {f"db-{index}": ZONES[index % 3] for index in range(9)}
    rig.start_controllers()
    rig.start([*nodes(6), *(each for name, zone in zones.items() for each in disk(f"data-{name}", zone))])

    rig.api.create(
        stateful_set("db", 9, claim_templates=[{"metadata": {"name": "data"}, "spec": claim_spec("")}])
    )

    assert {name: zone_of(node) for name, node in rig.bound(9).items()} == zones
    assert (rig.counted("misses"), rig.counted("hits")) == (3, 6)


def test_fresh_claims_are_one_class_and_keep_to_the_allowed_zones(rig):
    rig.start_controllers()
    rig.start([*nodes(6), storage_class("fresh", zones=["b"])])
    template = {"metadata": {"name": "data"}, "spec": claim_spec("fresh")}

    rig.api.create(stateful_set("db", 6, claim_templates=[template]))

    selected = {f"db-{index}": provisioner.selected_node(rig, f"data-db-{index}") for index in range(6)}
    assert set(map(zone_of, selected.values())) == {"b"}
    (summary,) = [each for each in rig.eqclass.admin("/v1/classes")["classes"] if each["pendingPods"]]
    assert (len(summary["pendingPods"]), summary["feasibleNodes"]) == (6, 2)
    for name in selected:
        provisioner.provision(rig, f"data-{name}", "b")
    assert rig.bound(6) == selected


def test_generic_ephemeral_volumes_count_as_what_their_claims_resolve_to(rig):
    rig.start_controllers()
    rig.start([*nodes(6), storage_class("in-a", zones=["a"]), storage_class("in-c", zones=["c"])])
    zones = {"a-0": "a", "a-1": "a", "c-0": "c", "c-1": "c"}

    for name, zone in zones.items():
        volume = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(f"in-{zone}")}}}
        rig.api.create(pod(name, volumes=[volume]))

    assert {name: zone_of(provisioner.selected_node(rig, f"{name}-scratch")) for name in zones} == zones
    classes = classes_of(rig, "")
    assert classes["a-0"] == classes["a-1"] != classes["c-0"] == classes["c-1"]
    for name, zone in zones.items():
        provisioner.provision(rig, f"{name}-scratch", zone)
    assert {name: zone_of(node) for name, node in rig.bound(4).items()} == zones


def test_attach_limits_that_only_the_scheduler_knows_cause_no_steering_loop(rig):
    # By our predicates the pod fits the even nodes, by the scheduler's the odd ones.
    limits = [attach_limit(f"n{index}") for index in range(0, 400, 2)]
    rig.start([*nodes(400), *limits, *blockers(range(1, 400, 2)), *disk("data")])

    rig.refuse(pod("db", claims=["data"], anti_affinity=AVOID_BLOCKERS))
    time.sleep(2 * QUIET_SECONDS)
    assert rig.writes() <= 15
    assert rig.attempts() <= 30

    rig.api.delete("Pod", "blocker-201")
    assert rig.node_of("db") == "n201"
    rig.wait_until_nothing_is_held()


def test_a_pod_preempts_for_an_attachment_although_it_fits_by_our_predicates(rig):
    holder = running("holder", "n0", claims=["old"])
    rig.start([*nodes(1), attach_limit("n0", 1), *disk("old"), *disk("data"), holder])

    assert rig.place(pod("db", claims=["data"], priority=HIGH)) == "n0"
    assert rig.staying() == {"db"}


def test_a_pod_preempts_without_first_being_steered_to_every_node_that_the_scheduler_refuses(rig):
    # 110 nodes fill the window and are refused by us, 110 fit by our predicates alone, and one has a victim.
    limits = [attach_limit(f"n{index}") for index in range(110, 220)]
    others = [*blockers(range(110), priority=2 * HIGH), running("filler", "n220", cpu="8")]
    rig.start([*nodes(221), *limits, *disk("data"), *others])

    assert (
        rig.place(pod("db", cpu="1", claims=["data"], priority=HIGH, anti_affinity=AVOID_BLOCKERS)) == "n220"
    )
    assert rig.counted("steered") < 20


def test_device_claims_go_to_the_nodes_that_have_the_devices(rig):
    def one_device(node_name):
        pool = {"name": node_name, "generation": 1, "resourceSliceCount": 1}
        spec = {
            "driver": "gpu.example.com",
            "nodeName": node_name,
            "pool": pool,
            "devices": [{"name": "gpu"}],
        }
        return resource(DRA, "ResourceSlice", node_name, spec=spec)

    def claim(name):
        request = {"name": "gpu", "exactly": {"deviceClassName": "gpu"}}
        return resource(DRA, "ResourceClaim", name, "default", spec={"devices": {"requests": [request]}})

    def user(name):
        claims = [{"name": "gpu", "resourceClaimName": name}]
        return pod(name, resourceClaims=claims, anti_affinity=AVOID_BLOCKERS)

    devices = [resource(DRA, "DeviceClass", "gpu", spec={}), *map(one_device, ["n7", "n70", "n140"])]
    rig.start([*devices, *map(claim, ["one", "two", "three"]), *nodes(150), *blockers([70])])

    assert {rig.place(user("one")), rig.place(user("two"))} == {"n7", "n140"}
    rig.refuse(user("three"))
    rig.wait_until_quiet()
    assert rig.writes() == 0

    rig.api.delete("Pod", "blocker-70")
    assert rig.node_of("three") == "n70"
