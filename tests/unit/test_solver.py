"""Plans, replayed pod by pod against the slow reference."""

import asyncio
import copy
import random
from collections import Counter

import msgspec
import numpy as np
import pytest

from devkit import builders as b
from extender.model import pace
from extender.model.config import DEFAULT_CONFIG, ScoringConfig
from extender.solver.plan import Demand
from extender.solver.solve import solve, solve_in_slices
from extender.solver.view import View
from tests.driver import World, decode
from tests.reference import Generator
from tests.reference.generator import reasons_among

PACKING = msgspec.structs.replace(DEFAULT_CONFIG, scoring=ScoringConfig("MostAllocated"))
WEB = {"app": "web"}


def placed_on(pod, node):
    return pod | {"spec": pod["spec"] | {"nodeName": node}}


def placements(plan):
    for step in plan.steps:
        for node, number in zip(step.nodes, step.numbers.tolist(), strict=True):
            yield from [(step.demand, node)] * number


def replay(objects, plan, manifests):
    objects = list(objects)
    for demand, node in placements(plan):
        assert reasons_among(objects, manifests[demand])[node] == (), (manifests[demand], node)
        objects.append(placed_on(manifests[demand], node))
    for demand, missing in plan.missing.items():
        assert not missing or all(reasons_among(objects, manifests[demand]).values())


@pytest.mark.parametrize("mode", ["scored", "packing", "unscored"])
def test_every_placement_is_valid_and_nothing_that_fits_is_left(mode):
    placed = 0
    for seed in range(60):
        generator, dice = Generator(seed), random.Random(seed)
        world = World(*generator.objects, config=PACKING if mode == "packing" else DEFAULT_CONFIG)
        pods = [generator.pod() for _ in range(4)]
        manifests = {Demand(decode(pod), dice.randint(1, 14)): pod for pod in pods}
        before = [world.reasons(pod) for pod in pods], world.engine.cluster.version
        plan = solve(View(world.engine.cache), list(manifests), scored=mode != "unscored", ties=dice)
        replay(generator.objects, plan, manifests)
        assert ([world.reasons(pod) for pod in pods], world.engine.cluster.version) == before
        placed += len(list(placements(plan)))
    assert placed > 400


def uneven_nodes():
    zones = ["a"] * 12 + ["b"] * 5 + ["c"] * 3
    return [
        b.node(f"n{index}", cpu=2 + index % 3, zone=zone, labels={"rack": f"r{index // 2}"})
        for index, zone in enumerate(zones)
    ]


@pytest.mark.parametrize("scored", [True, False])
@pytest.mark.parametrize(
    "rules",
    [
        {"spread": [b.spread(WEB)]},
        {"spread": [b.spread(WEB, max_skew=3), b.spread(WEB, b.HOSTNAME)]},
        {"spread": [b.spread(WEB), b.spread(WEB, "rack", 2)]},
        {"spread": [b.spread(WEB, minDomains=4, max_skew=2)]},
        {"spread": [b.spread(WEB)], "anti_affinity": [b.pod_term(WEB, "rack")]},
        {"pod_affinity": [b.pod_term(WEB, b.ZONE)], "anti_affinity": [b.pod_term(WEB)]},
        {"spread": [b.spread(WEB)], "ports": [b.host_port(80)]},
    ],
)
def test_constraints_that_each_replica_tightens(rules, scored):
    nodes, pod = uneven_nodes(), b.pod("web", labels=WEB, cpu="500m", **rules)
    demand = Demand(decode(pod), 45)
    replay(nodes, solve(View(World(*nodes).engine.cache), [demand], scored=scored), {demand: pod})


def nodes_chosen(world, pod, count):
    plan = solve(View(world.engine.cache), [Demand(decode(pod), count)])
    return [node for _, node in placements(plan)]


def test_soft_spread_evens_out_uneven_zones():
    zones = {f"n{index}": zone for index, zone in enumerate("a" * 200 + "b" * 50 + "c" * 50)}
    world = World(*(b.node(name, zone=zone) for name, zone in zones.items()))
    pod = b.pod("web", labels=WEB, cpu="10m", spread=[b.spread(WEB, hard=False)])
    for count in (3, 600):
        by_zone = Counter(map(zones.get, nodes_chosen(world, pod, count)))
        assert max(by_zone.values()) - min(by_zone[zone] for zone in "abc") <= count // 100


def test_a_small_preferred_pool_gets_every_replica():
    world = World(*(b.node(f"n{index}", labels={"pool": str(index < 12)}) for index in range(300)))
    pod = b.pod("web", cpu="100m", preferred_nodes=[(100, b.node_term(b.expression("pool", "In", "True")))])
    assert Counter(nodes_chosen(world, pod, 60)) == {f"n{index}": 5 for index in range(12)}


def test_packing_fills_one_node_after_another():
    world = World(*(b.node(f"n{index}", cpu=4) for index in range(20)), config=PACKING)
    assert sorted(Counter(nodes_chosen(world, b.pod("web", cpu=1), 10)).values()) == [2, 4, 4]


def test_a_view_hides_lower_reservations_and_the_pods_own():
    nominated = b.pod("waiting", cpu=1, priority=5) | {"status": {"nominatedNodeName": "n"}}
    world = World(b.node("n", cpu=1), nominated)

    def fits(pod):
        return solve(View.for_pod(world.engine.cache, decode(pod)), [Demand(decode(pod))]).is_complete

    others = [b.pod("other", cpu=1, priority=priority) for priority in (5, 6)]
    assert [fits(pod) for pod in (*others, nominated)] == [False, True, True]


def test_nodes_added_and_removed_stay_private():
    pod = b.pod("web", labels=WEB, cpu=1, spread=[b.spread(WEB)])
    nodes = [b.node("a", cpu=3, zone="a"), b.node("gone", cpu=3, zone="b")]
    world, added = World(*nodes), [b.node(f"new{index}", cpu=1, zone="c") for index in range(30)]
    before, view, demand = (
        copy.deepcopy(world.reasons(pod)),
        View(world.engine.cache),
        Demand(decode(pod), 50),
    )
    view.remove_node("gone")
    for node in added:
        view.add_node(decode(node))
    plan = solve(view, [demand], scored=False)
    replay([nodes[0], *added], plan, {demand: pod})
    assert (plan.placed(demand), world.reasons(pod), world.node_names) == (7, before, ["a", "gone"])


async def test_a_long_solve_yields_and_keeps_to_the_cluster_that_it_began_with(monkeypatch):
    monkeypatch.setattr(pace, "SLICE_SECONDS", 0)
    nodes, pod = uneven_nodes(), b.pod("web", labels=WEB, cpu="500m", spread=[b.spread(WEB)])
    world, demand = World(*nodes), Demand(decode(pod), 45)
    solving, turns = asyncio.create_task(solve_in_slices(View(world.engine.cache), [demand])), 0
    while not solving.done():
        await asyncio.sleep(0)
        turns += 1
        world.remove(nodes[turns % len(nodes)])
        world.put(*(b.node(f"new-{turns}-{index}", zone="d") for index in range(5)))
    assert turns > 3
    replay(nodes, solving.result(), {demand: pod})


def test_only_allowed_nodes_are_used():
    world = World(*uneven_nodes())
    allowed = np.zeros(world.engine.cluster.nodes.capacity, np.bool_)
    allowed[world.engine.cluster.nodes.rows(["n0", "n12", "n19"])] = True
    demand = Demand(decode(b.pod("web", labels=WEB, cpu=1, spread=[b.spread(WEB)])), 20, allowed)
    plan = solve(View(world.engine.cache), [demand])
    assert Counter(node for _, node in placements(plan)) == {"n0": 2, "n12": 2, "n19": 3}
