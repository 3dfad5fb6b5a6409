import asyncio

import pytest

from devkit import builders as b
from extender.insight.capacity import capacity
from extender.insight.packing import MAX_REPLICAS
from extender.insight.shapes import Shape
from extender.insight.what_if import WhatIf
from extender.model.errors import BadInput
from tests.driver import World, decode
from tests.unit.test_rules import TOO_OLD, drivers, needs

WEB = {"app": "web"}


def zoned(*sizes, **options):
    """Nodes of 4 CPUs, so many in each of the zones a, b and c."""
    names = [f"{zone}{index}" for zone, size in zip("abc", sizes, strict=False) for index in range(size)]
    return World(*(b.node(name, cpu=4, zone=name[0], **options) for name in names))


async def count(world, *shapes, **what_if):
    """Each shape is a pod, or a pod and a number."""
    pairs = [each if isinstance(each, tuple) else (each, None) for each in shapes]
    listed = [Shape(pod["metadata"]["name"], decode(pod), wanted) for pod, wanted in pairs]
    return await capacity(world.engine, listed, WhatIf(**what_if))


async def test_the_smallest_zone_limits_a_spread():
    answer = await count(zoned(1, 2, 3), b.pod("web", labels=WEB, cpu=1, spread=[b.spread(WEB)]))
    (shape,) = answer.shapes
    assert (answer.replicas, shape.zones, answer.order_dependent) == (14, {"a": 4, "b": 5, "c": 5}, False)
    stopped = {each.predicate: each.examples for each in shape.reasons}
    assert "a0" in stopped["NodeResourcesFit"]
    assert "c0" in stopped["PodTopologySpread"]


async def test_counting_stops_at_the_number_wanted():
    answer = await count(zoned(3), (b.pod("web", cpu=1), 7))
    assert (answer.fits, answer.shapes[0].reasons) == (True, [])
    assert [each.replicas for each in answer.placements] == [3, 2, 2]
    assert not (await count(zoned(3), (b.pod("web", cpu=1), 13))).fits
    assert (await count(zoned(3), (b.pod("web", cpu=99), 0))).fits


async def test_a_shape_may_need_one_that_comes_after_it():
    follower = b.pod("follower", cpu=1, pod_affinity=[b.pod_term(WEB)])
    answer = await count(zoned(2), (follower, 5), (b.pod("web", labels=WEB, cpu=1), 1))
    assert [each.replicas for each in answer.shapes] == [3, 1]
    assert (answer.fits, answer.order_dependent) == (False, True)


async def test_replicas_that_attract_each_other_depend_on_where_the_first_goes():
    answer = await count(zoned(1, 2), b.pod("web", labels=WEB, cpu=1, pod_affinity=[b.pod_term(WEB, b.ZONE)]))
    assert (answer.shapes[0].zones, answer.order_dependent) == ({"b": 8}, True)


async def test_the_pods_of_removed_nodes_take_their_room_first():
    world = zoned(2, 1)
    world.put(b.pod("running", cpu=2, node="a0"))
    answer = await count(world, b.pod("web", cpu=1), remove_selector=f"{b.ZONE}=a", add=[("b0", 2)])
    assert [each.node for each in answer.placements] == ["b0", "b0+1", "b0+2"]
    assert (answer.replicas, answer.displaced[0].replicas, answer.added_nodes) == (10, 1, 2)


async def test_a_running_pod_as_the_template_is_pointed_out():
    answer = await count(zoned(2), b.pod("web", cpu=1, node="a0"))
    assert answer.replicas == 4
    assert "spec.nodeName" in answer.notes[0]


async def test_with_every_node_removed_nothing_fits():
    pod = b.pod("web", labels=WEB, spread=[b.spread(WEB)], pod_affinity=[b.pod_term(WEB)])
    answer = await count(zoned(1), pod, remove=["a0"])
    assert (answer.replicas, answer.total_nodes, answer.fits) == (0, 0, False)


async def test_rules_judge_a_copy_as_its_original():
    answer = await count(drivers(), needs(5, cpu=4), remove=["new"], add=[("new", 1), ("old", 1)])
    assert [(each.node, each.replicas) for each in answer.placements] == [("new+1", 2)]
    assert (answer.shapes[0].reasons[0].reason, answer.shapes[0].reasons[0].nodes) == (TOO_OLD, 2)


@pytest.mark.parametrize(
    ("what_if", "message"),
    [
        ({"remove": ["ghost"]}, "unknown node 'ghost'"),
        ({"add": [("ghost", 1)]}, "unknown node 'ghost'"),
        ({"add": [("a0", 0)]}, "at least 1"),
        ({"add": [("a0", 3000), ("a0", 3000)]}, "at most 5000"),
        ({"remove_selector": "pool=none"}, "no node matches"),
        ({"remove_selector": "a in ("}, "does not parse"),
    ],
)
async def test_a_mistaken_what_if_is_refused(what_if, message):
    with pytest.raises(BadInput, match=message):
        await count(zoned(1), b.pod("web"), **what_if)


async def test_the_work_is_bounded(monkeypatch):
    monkeypatch.setattr("extender.insight.packing.MAX_WORK", 1000)
    world = zoned(1, 1, pods=2**50)
    (free,) = (await count(world, b.pod("web"))).shapes
    assert (free.replicas, free.at_least, free.reasons) == (MAX_REPLICAS, True, [])
    (spread,) = (await count(world, b.pod("web", labels=WEB, spread=[b.spread(WEB)]))).shapes
    assert spread.at_least
    assert 0 < spread.replicas < MAX_REPLICAS / 100
    with pytest.raises(BadInput, match="at most 10,000,000"):
        await count(world, (b.pod("web"), MAX_REPLICAS + 1))


async def test_requests_served_in_between_see_nothing_of_it(monkeypatch):
    monkeypatch.setattr("extender.model.pace.SLICE_SECONDS", 0)
    world, probe = zoned(2, 2), b.pod("probe", labels=WEB, cpu=4, anti_affinity=[b.pod_term(WEB)])
    pod = b.pod("web", labels=WEB, cpu=1, spread=[b.spread(WEB)])
    counting = asyncio.create_task(count(world, pod, remove=["a0"], add=[("b0", 3)]))
    version, served = world.engine.cluster.version, 0
    while not counting.done():
        assert world.reasons(probe) == dict.fromkeys(["a0", "a1", "b0", "b1"], ())
        served += 1
        await asyncio.sleep(0)
    assert (counting.result().replicas, world.engine.cluster.version) == (9, version)
    assert served > 10


async def test_nodes_may_come_and_go_meanwhile(monkeypatch):
    monkeypatch.setattr("extender.model.pace.SLICE_SECONDS", 0)
    world = zoned(3, 3)
    shapes = [(b.pod(name, labels=WEB, cpu=1, spread=[b.spread(WEB)]), 99) for name in "pqr"]
    counting = asyncio.create_task(count(world, *shapes, add=[("a0", 2)]))
    for _ in range(2):  # It lists the pods of a0 before it takes its view.
        await asyncio.sleep(0)
    for step in range(200):
        await asyncio.sleep(0)
        world.put(b.node(f"late{step}", zone=f"late{step}"))
        if step == 1:
            world.remove(b.node("b1"))
    answer = await counting
    assert answer.replicas > 0
    assert not any(each.node == "b1" or each.node.startswith("late") for each in answer.placements)
    assert all(sum(each.nodes for each in shape.reasons) == answer.total_nodes for shape in answer.shapes)
