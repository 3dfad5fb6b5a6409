"""Profiles in the cache and the solver. tests/conformance holds each setting to the real scheduler."""

from collections import Counter

import msgspec
import pytest

from devkit import builders as b
from devkit.eqclass import scheduler_config
from extender.model.config import DEFAULT_CONFIG, ScoringConfig
from extender.solver.plan import Demand
from extender.solver.solve import solve
from extender.solver.view import View
from tests.conformance.profiles import read_setup
from tests.driver import World, decode
from tests.reference import Generator
from tests.reference.random_profiles import RATIO, defaults, off, profile, strategy

GPU, WEB = "example.com/gpu", {"app": "web"}
OURS = {"urlPrefix": "http://127.0.0.1:8888", "filterVerb": "place"}
PACKING_CONFIG = msgspec.structs.replace(DEFAULT_CONFIG, scoring=ScoringConfig("MostAllocated"))


def world_with(settings, *objects, **more):
    return World(*objects, scheduler=read_setup({"default-scheduler": settings}, [OURS]), **more)


def plan_for(world, pod, count):
    return solve(View(world.engine.cache), [Demand(decode(pod), count)])


def loads(plan):
    """The number of pods on each node that got any, highest first."""
    by_node = Counter()
    for step in plan.steps:
        for row, number in zip(step.rows.tolist(), step.numbers.tolist(), strict=True):
            by_node[row] += number
    return sorted(by_node.values(), reverse=True)


def test_the_default_profile_changes_no_class_id():
    generator = Generator(0)
    without, with_profile = World(*generator.objects), world_with({}, *generator.objects)
    for pod in (generator.pod() for _ in range(100)):
        assert with_profile.class_id(pod) == without.class_id(pod)


@pytest.mark.parametrize(("mode", "flags"), [("earlier-place", []), ("place", ["--all-filters"])])
def test_filters_that_a_generated_config_turns_off_stay_enforced(mode, flags):
    settings = scheduler_config(mode, OURS["urlPrefix"], flags)["profiles"][0]
    generator = Generator(1)
    without, with_profile = World(*generator.objects), world_with(settings, *generator.objects)
    assert (
        "InterPodAffinity" not in with_profile.engine.cluster.scheduler.profiles["default-scheduler"].filters
    )
    for pod in (generator.pod() for _ in range(100)):
        assert with_profile.reasons(pod) == without.reasons(pod)


@pytest.mark.parametrize(("scoring", "refused"), [({}, False), ({"score": off("*")}, True)])
def test_the_users_own_disabling_is_told_from_a_generated_one(scoring, refused):
    settings = profile(
        {"multiPoint": off("InterPodAffinity", "PodTopologySpread", "TaintToleration"), **scoring}
    )
    world = world_with(settings, b.node("n", taints=[b.taint("spot")]), b.pod("x", node="n", labels=WEB))
    assert world.reasons(b.pod("p")) == {"n": ()}
    assert bool(world.reasons(b.pod("q", anti_affinity=[b.pod_term(WEB)]))["n"]) == refused


@pytest.mark.parametrize(("plugins", "expected"), [({}, [1, 1, 1]), ({"score": off("*")}, [3])])
def test_eqclasss_own_strategy_counts_only_where_the_scheduler_does_not_score(plugins, expected):
    world = world_with(profile(plugins), *map(b.node, "abc"), config=PACKING_CONFIG)
    assert loads(plan_for(world, b.pod("p", cpu="1", memory="4Gi"), 3)) == expected


def test_hard_default_constraints_follow_the_services():
    nodes = [b.node("a", zone="a"), b.node("b", zone="b")]
    world = world_with(
        profile(PodTopologySpread=defaults(b.spread(None))), *nodes, b.pod("x", node="a", labels=WEB)
    )
    service, pod = (
        b.resource("v1", "Service", "web", "default", spec={"selector": WEB}),
        b.pod("p", labels=WEB),
    )
    assert not world.reasons(pod)["a"]
    version = world.engine.cluster.class_version
    world.put(service)
    assert world.engine.cluster.class_version != version
    assert world.reasons(pod)["a"]
    assert loads(plan_for(world, pod, 9)) == [5, 4]
    world.remove(service)
    assert not world.reasons(pod)["a"]


async def test_what_past_pods_read_is_forgotten_and_a_later_service_still_counts():
    nodes = [b.node("a", zone="a"), b.node("b", zone="b")]
    world = world_with(
        profile(PodTopologySpread=defaults(b.spread(None))), *nodes, b.pod("x", node="a", labels=WEB)
    )
    pod, readings = b.pod("p", labels=WEB), world.engine.cluster.spread_selectors.readings
    world.reasons(b.pod("gone", namespace="past"))
    assert not world.reasons(pod)["a"]
    assert set(readings._readers) == {"past", "default"}

    await world.advance(3600)
    assert not readings._readers
    world.put(b.resource("v1", "Service", "web", "default", spec={"selector": WEB}))
    assert world.reasons(pod)["a"]


@pytest.mark.parametrize(
    ("fit", "expected"),
    [
        (strategy("MostAllocated", {GPU: 1}), [8, 2]),
        (strategy("LeastAllocated", {GPU: 1}), [3, 3, 2, 2]),
        (strategy(RATIO, {GPU: 1}, [(0, 0), (100, 10)]), [8, 2]),
        (strategy(RATIO, {GPU: 1}, [(0, 10), (100, 0)]), [3, 3, 2, 2]),
        (strategy(RATIO, {GPU: 1}, [(0, 2), (50, 10), (60, 0)]), [4, 4, 2]),
    ],
    ids=["most", "least", "rising", "falling", "peaked"],
)
def test_a_plan_places_a_jobs_gpu_pods_as_the_strategy_would_one_by_one(fit, expected):
    world = world_with(profile(NodeResourcesFit=fit), *(b.node(name, resources={GPU: 8}) for name in "abcd"))
    pod = b.pod("p", requests={GPU: 1}, owner=b.indexed_job("train", 10))
    assert loads(plan_for(world, pod, 10)) == expected


@pytest.mark.parametrize(
    "shape", [[(0, 0), (50, 10), (100, 0)], [(0, 10), (50, 1), (100, 10)], [(30, 0), (100, 10)]]
)
def test_a_score_that_can_turn_round_gets_one_pod_per_round(shape):
    world = world_with(profile(NodeResourcesFit=strategy(RATIO, shape=shape)), *map(b.node, "abcd"))
    assert len(plan_for(world, b.pod("p", cpu="1", memory="1Gi"), 12).steps) == 12


@pytest.mark.parametrize("resource", [GPU, "ephemeral-storage"])
def test_packing_by_a_resource_does_not_pack_the_pods_that_take_none(resource):
    settings = profile(NodeResourcesFit=strategy("MostAllocated", {resource: 1}))
    world = world_with(settings, *(b.node(name, resources={resource: 8}) for name in "abcd"))
    assert loads(plan_for(world, b.pod("p", cpu="1", memory="4Gi"), 4)) == [1, 1, 1, 1]
