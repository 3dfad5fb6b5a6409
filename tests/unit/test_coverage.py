"""Which pods eqclass may bind, for which it may choose the node, and which it must not refuse."""

import pytest

from devkit import builders as b
from extender.model.kinds import OPTIONAL_KINDS
from extender.model.server_info import ServerInfo
from extender.predicates.coverage import doubted_filters, scheduler_must_choose, why_scheduler_only
from tests.conformance.profiles import read_setup
from tests.driver import World, decode
from tests.reference.random_profiles import defaults, off, profile, strategy

GPU = "example.com/gpu"
GPU_CLASS = b.resource("resource.k8s.io/v1", "DeviceClass", "gpus", spec={"extendedResourceName": GPU})
OURS = {"urlPrefix": "http://127.0.0.1:8888", "filterVerb": "place"}
WEB = {"app": "web"}
REPLICA_SET = b.resource("apps/v1", "ReplicaSet", "web", "default", spec={"selector": b.selector(WEB)})
HARD_DEFAULTS = profile(PodTopologySpread=defaults(b.spread(None)))
EARLIER_PLACE = profile({"multiPoint": off("PodTopologySpread", "InterPodAffinity"), "score": off("*")})


def world_with(settings=None, *objects, extenders=(OURS,), unlisted=(), minor=34):
    world = World(*objects, scheduler=read_setup({"default-scheduler": settings or {}}, extenders))
    world.engine.put(ServerInfo(version=(1, minor), listed=tuple(OPTIONAL_KINDS.keys() - set(unlisted))))
    return world


def verdict(world, pod):
    pod, cluster = decode(pod), world.engine.cluster
    return why_scheduler_only(pod, cluster), scheduler_must_choose(pod, cluster)


def with_container(**fields):
    return {"containers": [b.container() | fields]}


def test_an_ordinary_pod_is_left_to_eqclass():
    pod = b.realistic_pod("p", requests={GPU: 1}, hostUsers=False, tolerations=[b.toleration("spot")])
    assert verdict(world_with(), pod) == ("", False)


def test_a_pod_whose_profile_is_not_known_in_full_is_not_bound():
    assert verdict(World(), b.pod("p")) == ("profile", False)
    assert verdict(world_with(), b.pod("p", schedulerName="other")) == ("profile", False)
    for point, scores in (("filter", False), ("score", True)):
        custom = profile({point: {"enabled": [{"name": "Custom"}]}})
        assert verdict(world_with(custom), b.pod("p")) == ("profile", scores)


@pytest.mark.parametrize(
    ("fields", "interested"),
    [
        ({}, False),
        ({"overhead": {GPU: "1"}}, False),
        (with_container(resources={"requests": {GPU: "0"}}), True),
        (with_container(resources={"limits": {GPU: "1"}}), True),
        ({"initContainers": [b.container(requests={GPU: 1})]}, True),
    ],
)
def test_another_extenders_interest_goes_by_the_names_in_containers(fields, interested):
    other = {"urlPrefix": "http://other", "prioritizeVerb": "rank", "managedResources": [{"name": GPU}]}
    expected = ("other_extender" if interested else "", interested)
    assert verdict(world_with(extenders=[other, OURS]), b.pod("p", **fields)) == expected


@pytest.mark.parametrize(
    ("verb", "after", "has_a_say"),
    [("filterVerb", False, False), ("filterVerb", True, True), ("bindVerb", True, False)],
)
def test_only_an_extender_that_comes_later_or_scores_needs_every_node(verb, after, has_a_say):
    other = {"urlPrefix": "http://other", verb: "verb"}
    world = world_with(extenders=[OURS, other] if after else [other, OURS])
    assert verdict(world, b.pod("p")) == ("other_extender", has_a_say)


@pytest.mark.parametrize(
    "fields", [{"schedulingGroup": {"podGroupName": "g"}}, {"workloadRef": {"name": "w", "podGroup": "g"}}]
)
def test_the_schedulers_own_groups_are_its_to_place(fields):
    assert verdict(world_with(), b.pod("p", **fields)) == ("scheduling_group", False)


def test_devices_are_the_schedulers_to_allocate_and_to_score():
    pod, claiming = b.pod("p", requests={GPU: 1}), b.pod("q", resourceClaims=[{"name": "gpu"}])
    packing = profile(NodeResourcesFit=strategy("MostAllocated", {GPU: 1}))
    assert verdict(world_with(packing), pod) == ("", False)
    assert verdict(world_with(None, GPU_CLASS), pod) == ("devices", False)
    assert verdict(world_with(packing, GPU_CLASS), pod) == ("devices", True)
    assert verdict(world_with(), claiming) == ("devices", False)
    assert verdict(world_with(minor=35), claiming) == ("devices", True)


def test_without_the_device_classes_any_extended_resource_may_be_a_device():
    world = world_with(None, b.node("n"), unlisted=["DeviceClass"])
    pod, plain = b.pod("p", requests={GPU: 1}), b.pod("q", cpu="1")
    assert [verdict(world, each)[0] for each in (pod, plain)] == ["devices", ""]
    assert [doubted_filters(decode(each), world.engine.cluster) for each in (pod, plain)] == [
        {"NodeResourcesFit"},
        set(),
    ]
    assert world.reasons(pod) == {"n": (f"Insufficient {GPU}",)}


def test_default_spreading_needs_the_selectors():
    pod, own = b.pod("p", labels=WEB, owner=REPLICA_SET), b.pod("q", spread=[b.spread(WEB)])
    assert verdict(world_with(unlisted=["Service"]), pod) == ("missing_objects", True)
    assert verdict(world_with(unlisted=["Service"]), own) == ("", False)
    assert verdict(world_with(profile(PodTopologySpread=defaults()), unlisted=["Service"]), pod) == (
        "",
        False,
    )
    assert verdict(world_with(EARLIER_PLACE, unlisted=["Service"]), pod) == ("", False)
    assert verdict(world_with(), pod) == ("", False)
    assert verdict(world_with(HARD_DEFAULTS), pod) == ("missing_objects", True)
    assert verdict(world_with(HARD_DEFAULTS, REPLICA_SET), pod) == ("", False)


PREFIXED = b.selector(WEB, b.expression("app", "HasPrefix", "x"))
UNKNOWN = {
    "toleration-operator": {"tolerations": [{"key": "k", "operator": "SemverGt", "value": "1.0.0"}]},
    "toleration-field": {"tolerations": [{"expression": "taint.key == 'k'"}]},
    "node-operator": {"node_affinity": [b.node_term(b.expression("kubelet", "SemverGt", "1.0.0"))]},
    "node-term-field": {"node_affinity": [{"matchCELExpressions": ["true"]}]},
    "pod-term-field": {"anti_affinity": [b.pod_term(WEB, maxPerDomain=2)]},
    "pod-operator": {"anti_affinity": [b.pod_term(None, labelSelector=PREFIXED)]},
    "spread-operator": {"spread": [b.spread(None, "rack", labelSelector=PREFIXED)]},
    "spread-field": {"spread": [b.spread(WEB, "rack", fallbackCriteria=["NodeProvisioningFailed"])]},
    "spread-policy": {"spread": [b.spread(WEB, "rack", nodeTaintsPolicy="Prefer")]},
}


@pytest.mark.parametrize("case", UNKNOWN)
def test_a_filter_that_reads_something_unknown_neither_refuses_nor_lets_the_pod_be_batched(case):
    node = b.node("n", taints=[b.taint("k", "2.0.0")] if case.startswith("toleration") else None)
    world = world_with(None, node, b.pod("x", node="n", labels=WEB))
    pod = b.pod("p", labels=WEB, **UNKNOWN[case])
    assert world.reasons(pod) == {"n": ()}
    assert verdict(world, pod) == ("unknown_field", True)
    assert world.reasons(b.pod("big", cpu="9", **UNKNOWN[case])) == {"n": ("Insufficient cpu",)}


@pytest.mark.parametrize(
    "world", [World, lambda: world_with(EARLIER_PLACE)], ids=["no-file", "earlier-config"]
)
def test_a_filter_that_the_scheduler_may_not_run_is_still_enforced(world):
    world = world()
    world.put(b.node("n"), b.pod("x", node="n", labels=WEB))
    pod = b.pod("p", **UNKNOWN["pod-term-field"])
    assert world.reasons(pod) == {"n": ("node(s) didn't match pod anti-affinity rules",)}


@pytest.mark.parametrize(
    "fields",
    [
        {"placementHint": "x"},
        {"affinity": {"rackAffinity": {}}},
        {"volumes": [{"name": "v", "newSource": {}}]},
        {"hostNetwork": True, "hostUsers": False},
        with_container(restartPolicyRules=[{"action": "RestartAllContainers"}]),
        with_container(volumeMounts=[{"name": "v", "bindMountOptions": ["noexec"]}]),
        with_container(resources={"burst": {"cpu": "1"}}),
    ],
)
def test_anything_else_that_is_unknown_puts_every_filter_in_doubt(fields):
    world, pod = world_with(), b.pod("p", **fields)
    assert verdict(world, pod) == ("unknown_field", True)
    assert doubted_filters(decode(pod), world.engine.cluster) >= {"NodeResourcesFit", "TaintToleration"}


@pytest.mark.parametrize(
    ("fields", "unlisted"),
    [({"cpu": "9", "placementHint": "x"}, ()), ({"requests": {GPU: 1}}, ["DeviceClass"])],
    ids=["unknown-field", "unknown-devices"],
)
async def test_in_doubt_the_verbs_take_the_schedulers_word(fields, unlisted):
    pod, understood = b.pod("p", **fields), b.pod("q", cpu="9")
    world = world_with(None, b.node("n"), pod, understood, unlisted=unlisted)
    assert (await world.place(understood)).nodes == []
    assert (await world.place(pod)).nodes == ["n"]
    await world.bind(pod, "n")
    assert ("bind", "p", "n") in world.api.writes


def test_a_running_pod_with_an_unknown_operator_keeps_its_room_and_its_distance():
    world = world_with(None, b.node("n"), b.pod("x", node="n", cpu="4", **UNKNOWN["pod-operator"]))
    assert world.reasons(b.pod("big", cpu="5")) == {"n": ("Insufficient cpu",)}
    assert world.reasons(b.pod("web", labels=WEB))["n"]
    assert world.reasons(b.pod("other")) == {"n": ()}


def test_a_taint_with_an_unknown_effect_stops_batches_while_it_is_there():
    tainted = b.node("n", taints=[b.taint("k", effect="NoAdmit")])
    world, pod = world_with(None, tainted), b.pod("p")
    assert world.reasons(pod) == {"n": ()}
    assert verdict(world, pod) == ("unknown_field", True)
    world.put(b.node("n"))
    assert verdict(world, pod) == ("", False)
    world.put(tainted)
    world.remove(tainted)
    assert verdict(world, pod) == ("", False)
