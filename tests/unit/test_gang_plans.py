"""Which gangs are found to fit, and where."""

import random
from collections import Counter

import pytest

from devkit.builders import HOSTNAME, ZONE, gang_labels, host_port, members, node, pod, pod_term, spread
from extender.gangs import topology
from extender.gangs.topology import plan
from tests.driver import World, decode
from tests.unit.gangs import GPU, bound_to, config, outcome, run_whole, states


def role(name, count, minimum, **options):
    return members("g", minimum, count, prefix=name, labels={"role": name}, **options)


async def test_a_gang_that_does_not_fit_says_what_is_short_and_holds_nothing():
    gang = [*role("ps", 1, 9, cpu="1"), *role("worker", 8, 9, requests={GPU: 1})]
    world = World(*(node(f"n{index}", resources={GPU: 2}) for index in range(3)), *gang)
    assert await outcome(world, gang[0]) == (
        "gang g: 6 of 8 workers fit: Insufficient nvidia.com/gpu; it lacks room for 2 pods (2 nvidia.com/gpu)"
    )
    assert (await world.advance(1), world.stats.reserved_pods) == ([], 0)
    assert await outcome(world, pod("single", requests={GPU: 2})) in world.node_names


async def test_the_most_constrained_role_goes_first():
    launcher, worker = *role("launcher", 1, 2, cpu="1"), *role("worker", 1, 2, requests={GPU: 1})
    world = World(node("n1", cpu="1"), node("n2", cpu="64", pods=1, resources={GPU: 1}), launcher, worker)
    assert await run_whole(world, [launcher, worker]) == ["n1", "n2"]


async def test_members_are_packed_if_spreading_them_would_leave_no_room():
    # The small ones have fewer places, so they go first, and by score one would go to each node.
    small = role("small", 2, 3, cpu="1", requests={GPU: 1})
    large = role("large", 1, 3, cpu="4")
    nodes = [node(name, cpu="4", resources={GPU: 2}) for name in ("n1", "n2")]
    far = [node(f"far{index}", cpu="4", labels={"no": "large"}) for index in range(9)]
    rule = {
        "name": "near",
        "pod": {"labels": True},
        "cel": "pod.labels.role != 'large' || !('no' in node.labels)",
    }
    world = World(*nodes, *far, *small, *large, config=config(rules=[rule]))
    first, second, third = await run_whole(world, [*small, *large])
    assert first == second != third


async def test_a_role_that_must_be_near_another_may_be_asked_about_first():
    workers = role("worker", 2, 3, pod_affinity=[pod_term({"role": "ps"})])
    server = role("ps", 1, 3)
    world = World(*(node(f"n{index}") for index in range(5)), *workers, *server)
    assert len(set(await run_whole(world, [*workers, *server]))) == 1


async def test_the_anti_affinity_of_one_role_keeps_the_other_away():
    gang = [*role("ps", 1, 4, anti_affinity=[pod_term({"role": "worker"})]), *role("worker", 3, 4)]
    world = World(node("n1"), node("n2"), *gang)
    server, *workers = await run_whole(world, gang)
    assert server not in workers


async def test_host_ports_among_members_count():
    gang = members("g", 3, ports=[host_port(80)])
    world = World(node("n1"), node("n2"), *gang)
    assert (await outcome(world, gang[0])).startswith(
        "gang g: 2 of 3 members fit: node(s) didn't have free ports"
    )


async def test_a_rule_is_heeded_and_named():
    rule = {"name": "only-n1", "cel": "node.name == 'n1'", "reason": "node(s) are not n1"}
    gang, small = members("g", 3, cpu="4"), members("h", 2, cpu="4")
    world = World(node("n1"), node("n2"), *gang, *small, config=config(rules=[rule]))
    assert (
        await outcome(world, gang[0])
        == "gang g: 2 of 3 members fit: Insufficient cpu, node(s) are not n1 (only-n1); "
        "it lacks room for 1 pod (4 cpu)"
    )
    assert await run_whole(world, small) == ["n1", "n1"]


async def test_timers_ask_the_rules_too():
    gang = members("g", 2)
    world = World(
        node("n1"), node("n2"), *gang, config=config(rules=[{"name": "r", "cel": "node.name == 'n2'"}])
    )
    writes = []
    while len(writes) < 2:
        writes += await world.advance()
    assert sorted(writes) == [("nominate", "g0", "n2"), ("nominate", "g1", "n2")]


@pytest.mark.parametrize("seed", range(40))
async def test_in_any_order_a_gang_is_placed_whole_and_validly_or_not_at_all(seed):
    rng = random.Random(seed)
    nodes = [
        node(f"n{index}", cpu=rng.choice("248"), zone="abc"[index % 3]) for index in range(rng.randint(3, 7))
    ]
    counts = {"spread": rng.randint(1, 6), "apart": rng.randint(1, 4), "near": rng.randint(1, 3)}
    size = sum(counts.values())
    gang = [
        *role("spread", counts["spread"], size, cpu="1", spread=[spread({"role": "spread"})]),
        *role("apart", counts["apart"], size, cpu="2", anti_affinity=[pod_term({"role": "apart"}, HOSTNAME)]),
        *role("near", counts["near"], size, cpu="1", pod_affinity=[pod_term({"role": "apart"}, ZONE)]),
    ]
    rng.shuffle(gang)
    world = World(*nodes, *gang)
    placed = {name: [] for name in counts}
    for each in gang:
        if (where := await outcome(world, each)) in world.node_names:
            placed[each["metadata"]["labels"]["role"]].append(where)
            if rng.random() < 0.5:
                world.put(bound_to(each, where))
    assert sum(map(len, placed.values())) in (0, size)
    assert world.stats.reserved_pods == 0
    zone = {each["metadata"]["name"]: each["metadata"]["labels"][ZONE] for each in nodes}
    used = Counter([*placed["spread"], *placed["near"], *2 * placed["apart"]])
    assert all(used[each["metadata"]["name"]] <= int(each["status"]["allocatable"]["cpu"]) for each in nodes)
    assert len(set(placed["apart"])) == len(placed["apart"])
    assert {zone[each] for each in placed["near"]} <= {zone[each] for each in placed["apart"]}
    per_zone = [[zone[each] for each in placed["spread"]].count(name) for name in "abc"]
    assert max(per_zone) - min(per_zone) <= 1


@pytest.mark.parametrize(("size", "expected"), [(4, "large"), (5, "gang g: 4 of 5 workers fit")])
async def test_a_gang_that_must_share_a_zone_finds_the_one_with_room(size, expected):
    tempting = [node(f"small{index}", cpu="64", pods=1, zone=f"z{index}") for index in range(6)]
    large = [node(f"large{index}", cpu="2", zone="a") for index in range(2)]
    gang = role("worker", size, size, cpu="1", pod_affinity=[pod_term({"role": "worker"}, ZONE)])
    world = World(*tempting, *large, *gang)
    assert [(await outcome(world, each))[: len(expected)] for each in gang] == [expected] * size


async def test_a_gang_that_opts_out_of_the_cache_is_placed_under_a_rule():
    gang = members("g", 2, annotations={"eqclass.extender/heterogeneous": "true"})
    rule = {"name": "only-n1", "cel": "node.name == 'n1'"}
    world = World(node("n1"), node("n2"), *gang, config=config(rules=[rule]))
    assert await run_whole(world, gang) == ["n1", "n1"]


@pytest.fixture
def planned(monkeypatch):
    """How many members each plan was for."""
    sizes = []

    def counting(cache, quorum, roles, **options):
        sizes.append(quorum.wanted)
        return plan(cache, quorum, roles, **options)

    monkeypatch.setattr(topology, "plan", counting)
    return sizes


async def test_a_gang_that_lacks_resources_is_not_planned_for_each_gang_that_passes_it(planned):
    large = members("large", 9, cpu="1", priority=1)
    world = World(node("n1"), *large)
    await world.advance()
    for name in "abc":
        world.put(*(small := members(name, 2, cpu="1")))
        await run_whole(world, small)
    assert planned.count(9) == 1

    world.put(node("n2"), *(small := members("d", 2, cpu="1")))
    assert "1 of 2 members fit" in await outcome(world, small[0])
    await run_whole(world, large)


@pytest.mark.parametrize("cpu", ["1", "5"], ids=["it fits", "it does not"])
async def test_members_beyond_the_minimum_cause_no_plan_each(planned, cpu):
    world = World(node("n1"))
    for each in members("g", 2, 10, cpu=cpu):
        world.put(each)
        await world.engine.preempt(decode(each), {})
    assert planned == [2]


async def test_a_standby_does_not_plan_a_large_gang_for_every_listing(planned):
    world = World(node("n1"), *members("g", 100))
    world.engine.set_leading(False)
    assert await states(world) == await states(world) == {"g": "Fits"}
    world.remove(node("n1"))
    world.now += 600
    assert (await states(world), planned) == ({"g": "NoRoom"}, [100, 100])


async def test_no_plan_depends_on_a_member_that_only_counts_towards_spread_coming_last():
    launcher = role("launcher", 1, 4, node_selector={ZONE: "a"})
    workers = role("worker", 3, 4, requests={GPU: 1}, spread=[spread(gang_labels("g", 4))])
    zones = [node(zone, zone=zone, resources={GPU: gpus}) for zone, gpus in (("a", 2), ("b", 1))]
    world = World(*zones, *launcher, *workers)
    assert "2 of 3 workers fit" in await outcome(world, launcher[0])

    world.put(node("b", zone="b", resources={GPU: 2}))
    world.now += 600
    await run_whole(world, [*launcher, *workers])
