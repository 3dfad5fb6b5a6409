import asyncio
import gc

import msgspec
import pytest

from devkit import builders as b
from extender.cache.result import Result
from extender.model.config import DEFAULT_CONFIG, CacheConfig
from extender.model.errors import BadInput, Unavailable
from extender.model.kinds import NODE, POD
from extender.predicates.inter_pod_affinity import InterPodAffinity
from extender.predicates.node_resources import NodeResourcesFit
from extender.scheduling.answers import Selection
from tests.driver import World

WEB = {"app": "web"}


def two_nodes(**settings):
    return World(b.node("n1", zone="a"), b.node("n2", zone="b"), **settings)


def corrupt(world):
    """Stands for any stale result: every cached class now refuses every node."""
    for entry in world.engine.cache.classes:
        for result in entry.verdicts.results:
            if result.predicate.name == "TaintToleration":
                result.codes[:] = 1


@pytest.mark.parametrize("predicate", [NodeResourcesFit, InterPodAffinity])
async def test_a_bind_costs_the_next_pod_one_row(predicate, monkeypatch):
    world = World(*(b.node(f"n{i}") for i in range(200)))
    pods = [b.pod(f"p{i}", cpu="1", labels=WEB, anti_affinity=[b.pod_term(WEB)]) for i in range(2)]
    (chosen,) = (await world.place(pods[0])).nodes
    evaluated, evaluate = [], predicate.evaluate_row
    monkeypatch.setattr(
        predicate, "evaluate_row", lambda self, row: evaluated.append(row) or evaluate(self, row)
    )
    await world.place(pods[1])
    assert evaluated == [world.engine.cluster.nodes.row(chosen)]


@pytest.mark.parametrize(("key", "left"), [(b.HOSTNAME, ["n2", "n3"]), (b.ZONE, ["n3"])])
async def test_a_cached_yes_ends_for_the_whole_domain(key, left):
    """kubernetes/kubernetes#67680"""
    world = World(b.node("n1", zone="a"), b.node("n2", zone="a"), b.node("n3", zone="b"))
    shape = {"labels": WEB, "anti_affinity": [b.pod_term(WEB, key)]}
    assert len((await world.filter(b.pod("a", **shape))).nodes) == 3
    world.put(b.pod("b", node="n1", **shape))
    assert (await world.filter(b.pod("a", **shape))).nodes == left
    assert world.stats.hits == 1


async def test_a_call_that_was_under_way_sees_the_deletion_and_the_invalidation():
    """kubernetes/kubernetes#62921"""
    filler = b.pod("x", node="n1", cpu="8")
    world = World(b.node("n1"), filler)
    assert not (await world.filter(b.pod("first", cpu="1"))).nodes
    world.api.failures["read_owner"] = gate = asyncio.Event()
    call = asyncio.create_task(world.filter(b.pod("a", cpu="1", owner=b.deployment("d", 1))))
    await world.advance()
    corrupt(world)
    world.remove(filler)
    world.engine.invalidate(Selection(all=True))
    gate.set()
    assert (await call).nodes == ["n1"]


async def test_an_entry_too_far_behind_is_rebuilt():
    world, pod = two_nodes(), b.pod("p", cpu="1", labels=WEB, spread=[b.spread(WEB)])
    await world.filter(pod)
    world.put(b.pod("filler", node="n1", cpu="8", labels=WEB))
    for index in range(1500):
        passing = b.pod(f"passing-{index}", node="n2", labels=WEB)
        world.put(passing)
        world.remove(passing)
    assert (await world.filter(pod)).nodes == ["n2"]


async def test_one_off_classes_stay_bounded_and_do_not_push_out_a_busy_one():
    """kubernetes/autoscaler#4724"""
    world = two_nodes(config=msgspec.structs.replace(DEFAULT_CONFIG, cache=CacheConfig(max_classes=20)))
    job = b.indexed_job("job", 2000)
    for index in range(2000):
        await world.filter(b.realistic_pod(f"job-{index}", owner=job, hostname=f"job-{index}"))
    assert (world.stats.classes, world.stats.misses) == (1, 1)
    for index in range(2000):
        odd = b.pod(f"odd-{index}", memory=f"{index + 1}Ki", anti_affinity=[b.pod_term({"n": str(index)})])
        await world.filter(odd)
        await world.filter(odd)
    await world.filter(b.realistic_pod("late"))
    assert (world.stats.classes, world.stats.misses) == (20, 2001)
    gc.collect()
    cluster = world.engine.cluster
    assert sum(isinstance(each, Result) and each._cluster is cluster for each in gc.get_objects()) < 50


async def test_a_cache_that_was_made_smaller_still_takes_in_a_new_class():
    world = two_nodes()
    for index in range(40):
        await world.filter(b.pod(f"old-{index}", memory=f"{index // 2 + 1}Ki"))
    await world.engine.reconfigure(msgspec.structs.replace(DEFAULT_CONFIG, cache=CacheConfig(max_classes=10)))
    for index in range(5):
        await world.filter(b.pod(f"new-{index}", memory="1Mi"))
    assert (world.stats.classes, world.stats.misses) == (10, 21)


async def test_a_relist_removes_what_it_lacks():
    """Project-HAMi/HAMi#2923"""
    node = b.node("n1")
    world, pod = World(node, b.pod("a", node="n1", cpu="8")), b.pod("p", cpu="1")
    assert not (await world.filter(pod)).nodes
    world.engine.retain(NODE, set())
    world.put(b.node("n1", uid="rejoined"))
    assert not (await world.filter(pod)).nodes
    world.engine.retain(POD, set())
    assert (await world.filter(pod)).nodes == ["n1"]


async def test_until_synced_a_verb_is_an_error():
    world = two_nodes()
    world.engine.set_synced(False)
    with pytest.raises(Unavailable, match="not synced"):
        await world.place(b.pod("p"))


@pytest.mark.parametrize(
    ("selection", "invalidated", "restored"),
    [
        ({"all": True}, 1, ["n1", "n2"]),
        ({"class_ids": "own"}, 1, ["n1", "n2"]),
        ({"class_ids": ("0" * 32,)}, 0, []),
        ({"nodes": ("n2",)}, 1, ["n2"]),
        ({"node_selector": f"{b.ZONE}=a"}, 1, ["n1"]),
        ({"node_selector": f"{b.ZONE}=a", "nodes": ("n2",)}, 0, []),
        ({"predicates": ("TaintToleration",)}, 1, ["n1", "n2"]),
        ({"predicates": ("TaintToleration",), "nodes": ("n1",)}, 1, ["n1"]),
        ({"predicates": ("NodeResourcesFit",)}, 1, []),
        ({"predicates": ("NodePorts",)}, 0, []),
    ],
)
async def test_invalidation_drops_exactly_what_it_selects(selection, invalidated, restored):
    world, pod = two_nodes(), b.pod("p")
    await world.filter(pod)
    corrupt(world)
    if selection.get("class_ids") == "own":
        selection = {"class_ids": (world.class_id(pod),)}
    outcome = world.engine.invalidate(Selection(**selection))
    assert (outcome.invalidated, outcome.generation) == (invalidated, 1)
    assert (await world.filter(pod)).nodes == restored


async def test_invalidating_a_class_reaches_the_results_that_it_shares():
    world, pod = two_nodes(), b.pod("p", cpu="1")
    await world.filter(pod)
    await world.filter(b.pod("sharer", cpu="2"))
    corrupt(world)
    world.engine.invalidate(Selection(class_ids=(world.class_id(pod),)))
    assert (await world.filter(pod)).nodes == ["n1", "n2"]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({}, "nothing is selected"),
        ({"all": True, "nodes": ("n1",)}, "cannot be combined"),
        ({"predicates": ("Taints",)}, "unknown predicate 'Taints'"),
        ({"nodes": ("n9",)}, "unknown node 'n9'"),
        ({"class_ids": ("abc",)}, "not a class id"),
        ({"node_selector": "a in"}, "does not parse"),
    ],
)
async def test_a_mistaken_selection_changes_nothing(selection, message):
    world = two_nodes()
    await world.filter(b.pod("p"))
    with pytest.raises(BadInput, match=message):
        world.engine.invalidate(Selection(**selection))
    assert (world.stats.classes, world.stats.generation) == (1, 0)


async def test_the_audit_finds_a_wrong_result_and_serves_the_fresh_one(caplog):
    world, pod = two_nodes(audit_fraction=1.0), b.pod("p")
    await world.filter(pod)
    await world.filter(pod)
    assert (world.stats.audits, world.stats.audit_mismatches) == (1, 0)
    corrupt(world)
    assert (await world.filter(pod)).nodes == ["n1", "n2"]
    assert (world.stats.audit_mismatches, world.stats.classes) == (1, 0)
    assert "TaintToleration" in caplog.text
