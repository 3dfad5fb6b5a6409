"""Removing nodes, pending pods as the demand, and the number of nodes to add."""

import copy
import random
from collections import Counter

import pytest

from devkit import builders as b
from extender.insight.capacity import capacity
from extender.insight.what_if import WhatIf
from extender.model.errors import BadInput
from tests.driver import World
from tests.insight.test_capacity import WEB, count, zoned
from tests.insight.test_capacity_properties import can_place, crowded
from tests.unit.test_rules import TOO_OLD, drivers, needs

RUNNING = {"phase": "Running"}
AGENT = b.resource("apps/v1", "DaemonSet", "agent")


def replicas(name, nodes, **options):
    """One on each of the nodes. None stands for a pending one."""
    owner = b.resource("apps/v1", "ReplicaSet", name)
    return [
        b.pod(
            f"{name}-{index}",
            labels={"app": name},
            owner=owner,
            node=node,
            status=node and RUNNING,
            **options,
        )
        for index, node in enumerate(nodes)
    ]


def budget(name, app, allowed):
    fields = {"spec": {"selector": b.selector({"app": app})}, "status": {"disruptionsAllowed": allowed}}
    return b.resource("policy/v1", "PodDisruptionBudget", name, "default", **fields)


async def for_pending(world, **what_if):
    return await capacity(world.engine, [], WhatIf(**what_if), pending=True)


async def test_a_drain_moves_pods_under_their_own_constraints():
    world = zoned(2, 1)
    world.put(
        b.persistent_volume("disk", zone="a", claim="data"),
        b.persistent_volume_claim("data", volume="disk"),
        *replicas("db", ["a0"], claims=["data"]),
        *replicas("web", ["a0", "a1"], anti_affinity=[b.pod_term(WEB)]),
        b.pod("agent", owner=AGENT, cpu=3, node="a0"),
    )
    answer = await count(world, remove=["a0"])
    assert [(each.shape, each.node) for each in answer.moves] == [
        ("ReplicaSet/default/db", "a1"),
        ("ReplicaSet/default/web", "b0"),
    ]
    assert answer.fits

    db, web = (await count(world, remove_selector=f"{b.ZONE}=a")).displaced
    assert (db.left_over, db.reasons[0].predicate) == (["default/db-0"], "VolumeBinding")
    assert (web.left_over, web.reasons[0].predicate) == (["default/web-1"], "InterPodAffinity")


async def test_the_pods_of_lowest_priority_are_left_over():
    world = zoned(2, 1)
    world.put(*replicas("batch", ["a0"], cpu=4), *replicas("web", ["a1"], cpu=3, priority=100))
    answer = await count(world, remove=["a0", "a1"])
    assert [each.left_over for each in answer.displaced] == [["default/batch-0"], []]
    assert (answer.fits, answer.order_dependent) == (False, True)


async def test_a_pod_that_is_left_over_and_may_preempt_is_pointed_out():
    world = zoned(2)
    world.put(*replicas("web", ["a0"], cpu=4, priority=100), *replicas("batch", ["a1"], cpu=4))
    (note,) = (await count(world, remove=["a0"])).notes
    assert note.startswith("ReplicaSet/default/web: It may preempt")
    assert (await count(world, remove=["a1"])).notes == []


async def test_the_rules_judge_a_pod_that_moves():
    pod = needs(5)
    pod["spec"]["nodeName"] = "new"
    (moved,) = (await count(drivers(pod), remove=["new"])).displaced
    assert (moved.replicas, moved.reasons[0].reason) == (0, TOO_OLD)


async def test_a_drain_names_what_would_block_it_or_not_come_back():
    world = zoned(2, 1)
    world.put(
        *(pod for name in ("free", "strict", "twice") for pod in replicas(name, ["a0", "a1"])),
        *replicas("stuck", ["a0", "a1"], node_selector={b.ZONE: "a"}),
        *replicas("elsewhere", ["b0"]),
        b.pod("bare", node="a0"),
        *(budget(name, name, 1) for name in ("free", "twice", "stuck")),
        *(budget(name, name, 0) for name in ("strict", "elsewhere")),
        budget("again", "twice", 1),
    )
    answer = await count(world, remove=["a0", "a1"])
    assert answer.unmanaged_pods == ["default/bare"]
    shared = "it shares a pod with another budget, and such a pod cannot be evicted"
    assert {each.name: each.reason for each in answer.blocking_budgets} == {
        "default/again": shared,
        "default/twice": shared,
        "default/strict": "it allows no disruption now",
        "default/stuck": "it allows 1 disruption, and 2 pods would not come back",
    }


async def test_every_move_passes_the_predicates():
    moved = 0
    for seed in range(100):
        objects, make = crowded(seed)
        leaving = [make(f"p{index}") for index in range(3)]
        on_n0 = [each for each in objects if each["kind"] == "Pod" and each["spec"].get("nodeName") == "n0"]
        objects = [each for each in objects if each not in on_n0]
        bound = [each | {"spec": each["spec"] | {"nodeName": "n0"}} for each in leaving]
        answer = await count(World(*objects, *bound), remove=["n0"])
        by_name = {f"Pod/default/{each['metadata']['name']}": each for each in leaving}
        moves = Counter({(each.shape.partition(" ")[0], each.node): each.replicas for each in answer.moves})
        assert can_place(World(*objects[1:]), by_name, moves, set()), seed
        assert moves.total() + sum(len(each.left_over) for each in answer.displaced) == len(leaving)
        moved += moves.total()
    assert moved > 100


async def test_pending_pods_are_counted_by_class_without_their_own_reservations():
    world = zoned(1)
    world.put(*replicas("web", [None] * 5, cpu=1), b.pod("gated", cpu=1, schedulingGates=[{"name": "a"}]))
    world.put(replicas("web", [None], cpu=1)[0] | {"status": {"nominatedNodeName": "a0"}})
    (web,) = (await for_pending(world)).shapes
    assert (web.name, web.wanted, web.replicas, web.left_over) == (
        "ReplicaSet/default/web",
        5,
        4,
        ["default/web-4"],
    )


async def test_copies_run_the_daemons_of_their_original():
    world = zoned(1)
    world.put(b.pod("agent", owner=AGENT, cpu=1, node="a0"), *replicas("web", [None] * 24, cpu=1))
    answer = await for_pending(world, add=[("a0", None)])
    assert (answer.added_nodes, answer.fits, answer.order_dependent) == (7, True, False)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"cpu": 5}, "Insufficient cpu"),
        ({"node_selector": {"pool": "x"}}, "didn't match Pod's node affinity"),
        ({"anti_affinity": [b.pod_term({"app": "odd"}, b.ZONE)]}, "didn't match pod anti-affinity rules"),
    ],
)
async def test_it_says_why_no_number_of_copies_would_do(options, reason):
    world = zoned(1)
    world.put(*replicas("web", [None] * 3, cpu=4), *replicas("odd", [None] * 2, **options))
    answer = await for_pending(world, add=[("a0", None)])
    assert (answer.added_nodes, answer.fits) == (2, False)
    (note,) = answer.notes
    assert note.startswith("No number of copies of a0 makes all of ReplicaSet/default/odd fit.")
    assert reason in note


async def test_the_number_of_copies_has_a_limit(monkeypatch):
    monkeypatch.setattr("extender.insight.capacity.MAX_COPIES", 10)
    answer = await count(zoned(1), (b.pod("web", cpu=4), 12), add=[("a0", None)])
    assert (answer.added_nodes, answer.fits) == (10, False)
    assert "Even 10 copies" in answer.notes[0]
    with pytest.raises(BadInput, match="needs a number of replicas"):
        await count(zoned(1), b.pod("web"), add=[("a0", None)])
    with pytest.raises(BadInput, match="only one node"):
        await count(zoned(2), (b.pod("web"), 1), add=[("a0", None), ("a1", None)])


async def test_one_copy_fewer_would_not_do():
    added = 0
    for seed in range(60):
        objects, make = crowded(seed)
        dice, pending = random.Random(seed), []
        for pod in map(make, "pq"):
            for index in range(dice.randint(3, 25)):
                pending.append(each := copy.deepcopy(pod))
                each["metadata"] |= dict.fromkeys(("name", "uid"), f"{pod['metadata']['name']}{index}")
        world = World(*objects, *pending)
        answer = await for_pending(world, add=[("n0", None)])
        assert answer.fits != any("No number" in each for each in answer.notes), seed
        if answer.fits and (fewer := answer.added_nodes - 1) >= 0:
            assert not (await for_pending(world, add=[("n0", fewer)] if fewer else [])).fits, seed
            added += 1
    assert added > 5
