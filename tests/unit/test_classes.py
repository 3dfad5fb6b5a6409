import logging
from collections import Counter

import pytest

from devkit import builders as b
from extender.insight.classes import list_classes
from tests.driver import World, decode
from tests.reference import Generator

WEB = {"app": "web"}


def replica(index, owner=None, **options):
    labels = WEB | {"apps.kubernetes.io/pod-index": str(index)}
    return b.realistic_pod(f"web-{index}", labels=labels, owner=owner, hostname=f"web-{index}", **options)


def test_pods_of_one_shape_are_one_class_whoever_owns_them():
    owners = [None, b.stateful_set("s", 1), b.indexed_job("j", 1), b.resource("example.com/v1", "Herd", "h")]
    world = World()
    assert len({world.class_id(replica(index, owner)) for index, owner in enumerate(owners)}) == 1


def test_the_class_is_the_computed_value_in_canonical_order():
    first, second = b.toleration("a"), b.toleration("b", "1")
    halves = [b.container("x", cpu="500m", memory="512Mi"), b.container("y", cpu="0.5", memory="0.5Gi")]
    one = b.pod("one", cpu="1", memory="1Gi", tolerations=[first, second], node_selector={"k": "v"})
    other = b.pod(
        "other",
        namespace="elsewhere",
        containers=halves,
        tolerations=[second, first | {"tolerationSeconds": 5}, second],
        node_affinity=[b.node_term(b.expression("k", "In", "v"))],
    )
    assert World().class_id(one) == World().class_id(other)


@pytest.mark.parametrize(
    "difference",
    [
        {"cpu": "2"},
        {"ports": [b.host_port(80)]},
        {"node_selector": {"k": "v"}},
        {"tolerations": [b.toleration("k")]},
        {"spread": [b.spread(WEB)]},
        {"pod_affinity": [b.pod_term(WEB)]},
        {"anti_affinity": [b.pod_term(WEB)]},
        {"overhead": {"cpu": "1"}},
    ],
    ids=lambda difference: next(iter(difference)),
)
def test_what_a_predicate_reads_splits_the_class(difference):
    assert World().class_id(replica(0)) != World().class_id(replica(0, **difference))


def test_what_only_scoring_reads_does_not_split_the_class():
    fussy = replica(
        0,
        priority=5,
        spread=[b.spread(WEB, hard=False)],
        preferred_nodes=[(1, b.node_term(b.expression("k", "Exists")))],
        preferred_anti_affinity=[(1, b.pod_term(WEB))],
        tolerations=[b.toleration("k", effect="PreferNoSchedule")],
    )
    assert World().class_id(fussy) == World().class_id(replica(0))


def test_a_running_pods_anti_affinity_splits_a_class_for_as_long_as_it_runs():
    world = World(b.node("n"))
    hermit = b.pod("hermit", node="n", anti_affinity=[b.pod_term({"apps.kubernetes.io/pod-index": "1"})])
    world.put(hermit)
    assert world.class_id(replica(0)) != world.class_id(replica(1))
    world.remove(hermit)
    assert world.class_id(replica(0)) == world.class_id(replica(1))


async def test_anti_affine_replicas_stay_one_class_as_they_are_placed():
    world = World(*(b.node(f"n{i}") for i in range(5)))
    for index in range(5):
        await world.place(replica(index, anti_affinity=[b.pod_term(WEB)]))
    assert (world.stats.classes, world.stats.misses, world.stats.hits) == (1, 1, 4)


async def test_an_injected_selector_changes_the_class_and_its_removal_restores_it():
    world = World(b.node("n1"), b.node("n2", labels={"flavor": "spot"}))
    plain, injected = b.pod("p"), b.pod("p", node_selector={"flavor": "spot"})
    answers = [(await world.filter(pod)).nodes for pod in (plain, injected, plain)]
    assert answers == [["n1", "n2"], ["n2"], ["n1", "n2"]]
    assert (world.stats.misses, world.stats.hits) == (2, 1)


async def test_unlike_pods_of_one_owner_get_their_own_answers():
    """volcano-sh/volcano#3666"""
    job = b.indexed_job("train", 2)
    world = World(b.node("n1"), b.node("n2", pods=1, resources={"example.com/gpu": 1}))
    assert (await world.place(b.pod("worker", owner=job, requests={"example.com/gpu": 1}))).nodes == ["n2"]
    assert (await world.place(b.pod("launcher", owner=job, cpu="1"))).nodes == ["n1"]


async def test_an_unknown_spec_field_is_hashed_counted_and_logged_once(caplog):
    world = World(b.node("n"))
    values = [{"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 2}]
    with caplog.at_level(logging.WARNING):
        for index, value in enumerate(values):
            await world.filter(b.pod(f"p{index}", orbit=value))
    assert (world.stats.classes, world.stats.unknown_spec_fields) == (2, 3)
    assert caplog.text.count("orbit") == 1


async def test_classes_list_their_pending_pods_and_owners():
    owner = b.stateful_set("web", 2)
    other_schedulers = replica(9, schedulerName="other")
    world = World(b.node("n"), replica(0, owner), replica(1, owner), b.pod("big", cpu="9"), other_schedulers)
    await world.advance()
    await world.filter(replica(0, owner))
    web, big = (await list_classes(world.engine)).classes
    assert (web.pending_pods, web.owners) == (["default/web-0", "default/web-1"], ["StatefulSet/default/web"])
    assert (web.cached, web.feasible_nodes) == (True, 1)
    assert (big.pending_pods, big.cached, big.feasible_nodes) == (["default/big"], False, 0)


def test_pods_that_pass_for_replicas_have_one_class():
    generator = Generator(0)
    world, alike = World(*generator.objects), Counter()
    for _ in range(150):
        first, other = generator.pod(), generator.pod()
        renamed = first | {"metadata": first["metadata"] | {"name": "renamed", "uid": "renamed"}}
        for part in ("metadata", "spec"):
            for field in sorted({*first[part], *other[part]}):
                edited = renamed | {part: b.present(**renamed[part] | {field: other[part].get(field)})}
                passes = decode(edited).is_replica_of(decode(first))
                assert not passes or world.class_id(edited) == world.class_id(first)
                alike[passes] += 1
    assert min(alike[True], alike[False]) > 200
