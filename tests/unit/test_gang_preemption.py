"""How a gang that does not fit gets its room: by preempting, or by collecting what frees up."""

import pytest

from devkit.builders import ZONE, host_port, members, node, pod, pod_term, resource, selector, spread
from extender.model.api_server import ApiError
from extender.scheduling.answers import Victims
from tests.driver import World, batching, decode
from tests.unit.gangs import GPU, bound_to, config, held, outcome, reason, run_whole, slots, written


def preempting(*objects, **settings):
    return World(*objects, preempt=True, **settings)


def gpu_nodes(count, gpus=8):
    return [node(f"n{index}", resources={GPU: gpus}) for index in range(count)]


def using(name, where, gpus=1, **options):
    return pod(name, node=where, requests={GPU: gpus}, **options)


def budget(allowed, **labels):
    spec, status = {"selector": selector(labels)}, {"disruptionsAllowed": allowed}
    return resource("policy/v1", "PodDisruptionBudget", "db", "default", spec=spec, status=status)


def leaving(obj):
    return obj | {"metadata": obj["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}}


def aged(obj, second):
    return obj | {"metadata": obj["metadata"] | {"creationTimestamp": f"2026-01-01T00:00:{second:02}Z"}}


async def test_a_gang_preempts_whole_and_its_room_is_held_until_the_victims_are_gone():
    low, gang = [pod(f"low{index}", node=f"n{index}") for index in range(2)], members("g", 3, priority=5)
    world = preempting(*slots(3), *low, *gang)
    assert await written(world, "evict") == ["low0", "low1"]
    assert (await reason(world)).endswith("it lacks room for 2 pods; waiting for 2 victims to leave")
    await world.engine.events.finish()
    assert [(each.name, each.reason, each.note) for each in world.api.created_events] == [
        (f"low{index}", "Preempted", f"Preempted by the gang default/g on node n{index}")
        for index in range(2)
    ]
    world.remove(low[0])
    assert await outcome(world, pod("peer", priority=5)) == "Too many pods"
    assert await written(world, "evict", 60) == []
    world.remove(low[1])
    await world.advance(1)
    await run_whole(world, gang)


@pytest.mark.parametrize(
    ("others", "options", "settings"),
    [
        ([pod("peer", node="n1", priority=5)], {}, {}),
        ([pod("low1", node="n1")], {"preemptionPolicy": "Never"}, {}),
        ([pod("low1", node="n1")], {"resourceClaims": [{"name": "gpu", "resourceClaimName": "x"}]}, {}),
        ([pod("agent", node="n1", owner=resource("apps/v1", "DaemonSet", "agent"))], {}, {}),
        ([pod("low1", node="n1")], {}, {"preempt": False}),
    ],
    ids=["it would not fit", "Never", "devices", "a daemon", "--no-preempt"],
)
async def test_nobody_is_evicted(others, options, settings):
    gang = members("g", 2, priority=5, **options)
    world = World(*slots(2), pod("low0", node="n0"), *others, *gang, **{"preempt": True} | settings)
    assert await written(world, "evict") + await written(world, "evict", 600) == []


@pytest.mark.parametrize(
    ("priority", "evicted", "ending"),
    [(5, ["low"], "waiting for 1 victim to leave"), (0, [], "collecting room on 2 nodes")],
)
async def test_a_pod_that_was_still_being_bound_is_looked_at_again(priority, evicted, ending):
    low, world = pod("low"), preempting(*slots(2))
    where = await outcome(world, low)
    world.put(*members("g", 2, priority=priority))
    assert await written(world, "evict") + await written(world, "evict", 5) == []
    world.put(bound_to(low, where))
    assert await written(world, "evict", 5) == evicted
    assert (await reason(world)).endswith(ending)


async def test_a_profile_without_preemption_has_none_for_gangs():
    off = {"plugins": {"postFilter": {"disabled": [{"name": "DefaultPreemption"}]}}}
    for profile, evicted in ((None, ["low"]), (off, [])):
        objects = *slots(2), pod("low", node="n0"), *members("g", 2, priority=5)
        assert await written(batching(*objects, profile=profile, preempt=True), "evict") == evicted


@pytest.mark.parametrize(
    ("running", "victims"),
    [
        # The lowest priority, even if that takes more pods.
        ([("a", 0, 4, 3), ("b", 1, 2, 1), ("c", 1, 2, 1)], "bc"),
        # The fewest.
        ([("a", 0, 2, 0), ("b", 0, 2, 0), ("c", 1, 4, 0)], "c"),
        # Free room goes first.
        ([("a", 0, 2, 0), ("b", 1, 2, 0), ("c", 1, 1, 1)], "a"),
        # The cheap one is of no use once the dear one has to go anyway.
        ([("a", 0, 2, 0), ("x", 0, 2, 9), ("b", 1, 4, 3)], "b"),
        ([("a", 0, 1, 0), ("b", 0, 3, 3), ("c", 1, 2, 9)], "b"),
    ],
)
async def test_the_victims_are_the_fewest_of_the_lowest_priority(running, victims):
    pods = [using(name, f"n{where}", gpus, priority=level) for name, where, gpus, level in running]
    bystanders = [pod(f"web{index}", node=f"n{index}", cpu="1", priority=-1) for index in range(2)]
    world = preempting(*gpu_nodes(2, 4), *pods, *bystanders, *members("g", 2, priority=5, requests={GPU: 2}))
    assert await written(world, "evict") == list(victims)


@pytest.mark.parametrize(
    ("own", "theirs"),
    [
        ({"ports": [host_port(80)]}, {"ports": [host_port(80)]}),
        ({"anti_affinity": [pod_term({"app": "x"})]}, {"labels": {"app": "x"}}),
        ({}, {"anti_affinity": [pod_term({"role": "w"})]}),
    ],
)
async def test_a_victim_may_be_in_the_way_by_more_than_its_requests(own, theirs):
    pods = pod("blocker", node="n0", **theirs), pod("bystander", node="n0", priority=-1)
    gang = members("g", 2, priority=5, cpu="5", labels={"role": "w"}, **own)
    assert await written(preempting(node("n0"), node("n1"), *pods, *gang), "evict") == ["blocker"]


async def test_a_spread_gang_preempts_in_every_zone():
    nodes = [node(f"n{index}", pods=1, zone="aab"[index]) for index in range(3)]
    low = [pod(f"low{index}", node=f"n{index}", priority=index) for index in range(3)]
    gang = members("g", 2, priority=5, labels={"role": "w"}, spread=[spread({"role": "w"}, ZONE)])
    assert await written(preempting(*nodes, *low, *gang), "evict") == ["low0", "low2"]


async def test_a_pod_that_is_leaving_anyway_is_waited_for():
    pods = pod("low", node="n0"), leaving(pod("done", node="n1", priority=9))
    world = preempting(*slots(3), *pods, *members("g", 2, priority=5))
    assert (await written(world, "evict"), held(world, members("g", 2))) == ([], ["n1", "n2"])


@pytest.mark.parametrize(("minimum", "victims"), [(3, ["single0", "single1"]), (1, ["old0", "old1"])])
async def test_single_pods_and_spare_members_go_before_a_gang_is_broken(minimum, victims):
    old = [bound_to(each, f"n{index}") for index, each in enumerate(members("old", minimum, 3))]
    singles = [pod(f"single{index}", node=f"n{index + 3}", priority=3 - minimum) for index in range(2)]
    world = preempting(*slots(5), *old, *singles, *members("g", 2, priority=5))
    evicted = await written(world, "evict")
    assert [name[:-1] for name in evicted] == [name[:-1] for name in victims]


async def test_one_gang_is_broken_and_not_two():
    old = [bound_to(members("ab"[index % 2], 3)[index // 2], f"n{index}") for index in range(6)]
    evicted = await written(preempting(*slots(6), *old, *members("g", 3, priority=5)), "evict")
    assert (len(evicted), len({name[0] for name in evicted})) == (3, 1)


@pytest.mark.parametrize("offered", [["n0", "n2"], ["n0"]])
async def test_the_schedulers_own_preemption_spares_a_gang(offered):
    running = [*(bound_to(each, f"n{i}") for i, each in enumerate(members("g", 2))), pod("single", node="n2")]
    world = batching(*slots(3), *running, preempt=True)
    victims = {each["spec"]["nodeName"]: Victims([each["metadata"]["uid"]]) for each in running}
    kept = await world.engine.preempt(
        decode(pod("vip", priority=5)), {each: victims[each] for each in offered}
    )
    assert kept == {"n2": victims["n2"]}


async def test_priority_counts_for_more_than_a_gang():
    gang = [bound_to(each, f"n{index}") for index, each in enumerate(members("g", 2))]
    world = batching(*slots(3), *gang, single := pod("single", node="n2", priority=1), preempt=True)
    victims = {"n0": Victims([gang[0]["metadata"]["uid"]]), "n2": Victims([single["metadata"]["uid"]])}
    assert list(await world.engine.preempt(decode(pod("vip", priority=5)), victims)) == ["n0"]


async def test_a_budget_is_kept_and_named_and_its_change_is_noticed():
    db = [pod(f"db{index}", node=f"n{index}", labels={"app": "db"}) for index in range(2)]
    world = preempting(*slots(2), *db, budget(1, app="db"), *members("g", 2, priority=5))
    assert await written(world, "evict") == []
    assert (await reason(world)).endswith("the disruption budget default/db keeps it from preempting")
    world.put(budget(2, app="db"))
    assert await written(world, "evict", 10) == ["db0", "db1"]


async def test_a_dearer_victim_is_taken_where_a_budget_protects_the_cheaper():
    db = [pod(f"db{index}", node=f"n{index}", labels={"app": "db"}) for index in range(2)]
    others = pod("web", node="n2", priority=3), budget(1, app="db")
    evicted = await written(preempting(*slots(3), *db, *others, *members("g", 2, priority=5)), "evict")
    assert [name.rstrip("01") for name in evicted] == ["db", "web"]


async def test_a_refused_eviction_backs_off_and_then_tries_another_pod():
    low = pod("a", node="n0"), pod("b", node="n1", priority=1)
    world = preempting(*slots(3), *low, *members("g", 2, priority=5))
    world.api.failures["evict"] = ApiError(429, "no")
    assert [await written(world, "evict", seconds) for seconds in (0, 0.5, 30)] == [["a"], [], ["b"]]


async def test_a_victim_that_never_leaves_is_given_up_on():
    low = pod("a", node="n0"), pod("b", node="n1", priority=1)
    world = preempting(*slots(3), *low, *members("g", 2, priority=5))
    assert [await written(world, "evict", seconds) for seconds in (0, 1100, 200)] == [["a"], [], ["b"]]


async def test_room_collects_ahead_of_lower_priorities_at_once_and_of_its_own_after_a_wait():
    gang, busy = members("g", 2, priority=5), pod("busy", node="n0", priority=5)
    world = World(*slots(2), busy, *gang)
    await world.advance()
    assert (await reason(world)).endswith("it lacks room for 1 pod; collecting room on 2 nodes")
    assert await outcome(world, pod("low", priority=4)) == "Too many pods"
    for name, priority, seconds in (("peer", 5, 119), ("urgent", 6, 2)):
        await world.advance(seconds)
        assert await outcome(world, pod(name, priority=priority)) == "n1"
        world.remove(pod(name))
    await world.advance(1)
    assert await outcome(world, pod("later", priority=5)) == "Too many pods"
    world.remove(busy)
    await world.advance(1)
    await run_whole(world, gang)


async def test_an_older_pod_of_its_priority_is_not_kept_waiting():
    busy = [pod(f"busy{index}", node=f"n{index}") for index in range(2)]
    world = World(
        *slots(2), *busy, older := aged(pod("older"), 0), *(aged(each, 1) for each in members("g", 2))
    )
    await outcome(world, older)
    await world.advance()
    await world.advance(200)
    world.remove(busy[0])
    assert await written(world, "nominate", 1) + await written(world, "nominate", 1) == ["older"]


async def test_it_collects_only_on_the_nodes_that_it_needs_and_stays_with_them():
    busy = [
        using(f"busy{index}-{each}", f"n{index}", 2) for index in range(4) for each in range(1 + (index < 2))
    ]
    gang = members("g", 2, priority=5, requests={GPU: 4})
    world = World(*gpu_nodes(4, 4), *busy, *gang)
    await world.advance()
    assert held(world, gang) == ["n2", "n3"]
    world.remove(busy[0])
    await world.advance(1)
    assert held(world, gang) == ["n2", "n3"]
    assert await outcome(world, pod("low", requests={GPU: 1})) == "n0"


@pytest.mark.parametrize(
    "gang",
    [members("g", 3), members("g", 2, 1), members("g", 2, labels={"checked": "yes"})],
    ids=["too large", "incomplete", "not approved"],
)
async def test_no_room_collects_for_a_gang_that_is(gang):
    checks = [{"name": "c", "selector": {"matchLabels": {"checked": "yes"}}}]
    world = World(*slots(2), pod("busy", node="n0"), *gang, config=config(checks=checks))
    await world.advance()
    assert (await world.advance(600), world.stats.reserved_pods) == ([], 0)


async def test_collecting_ends_and_the_pods_that_it_kept_waiting_get_a_turn():
    gang = members("g", 2, priority=5)
    world = World(*slots(2), pod("busy", node="n0"), *gang, config=config(gangs={"collectFor": "10m"}))
    await world.advance()
    await outcome(world, low := pod("low"))
    assert await written(world, "nominate", 599) == []
    assert await written(world, "nominate", 2) + await written(world, "nominate", 1) == ["low"]
    await run_whole(world, [low])
    await world.advance(60)
    assert held(world, gang) == ["n0", "n1"]


async def test_of_two_waiting_gangs_the_first_collects_and_both_run_in_turn():
    busy, first, second = pod("busy", node="n0"), members("g", 2), members("h", 2)
    world = World(*slots(2), busy, *first, *second)
    for seconds in (0, 200, 1):
        await world.advance(seconds)
    assert (held(world, first), held(world, second)) == (["n0", "n1"], [])
    for gone, due in (([busy], first), (first, second)):
        for each in gone:
            world.remove(each)
        await world.advance(1)
        await run_whole(world, due)


async def test_a_gang_with_too_many_kinds_of_member_says_that_it_only_waits():
    gang = [members("g", 65, cpu=f"{index + 1}m", priority=5)[index] for index in range(65)]
    world = preempting(node("n0"), pod("low", node="n0", cpu="8"), *gang)
    assert (await written(world, "evict"), held(world, gang)) == ([], [])
    assert (await reason(world)).endswith("with over 64 kinds of member it neither preempts nor collects")
