"""A gang starts whole: in one batch, or with binds that wait for each other. And its scheduling gates."""

import asyncio

import pytest

from devkit.builders import indexed_job, members, node, pod, resource
from extender.gangs import starting
from extender.model.api_server import ApiError
from extender.model.errors import Unavailable
from extender.scheduling import batch, sending
from tests.driver import World, batching
from tests.unit.gangs import bound_to, config, held, outcome, reason, run_whole, slots, states, written

DEVICES = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}
WAIT = {"name": "eqclass.extender/wait"}
JOB = indexed_job("train", 3)


@pytest.fixture(autouse=True)
def no_watch_to_wait_for(monkeypatch):
    monkeypatch.setattr(sending, "_FINISH_SECONDS", 0.01)


def binds(world):
    return [write[1] for write in world.api.writes if write[0] == "bind"]


async def come(world, member):
    """Places the member, and leaves its bind waiting."""
    task = asyncio.create_task(world.bind(member, await outcome(world, member)))
    for _ in range(10):
        await asyncio.sleep(0)
    return task


async def test_one_member_is_nominated_and_its_call_binds_all_the_others(monkeypatch):
    gang = members("g", 200)
    world = batching(*slots(2, pods=100), *gang)
    assert await written(world, "nominate") + await written(world, "nominate", 1) == ["g0"]
    # The batch's time is up with the first bind.
    monkeypatch.setattr(batch, "HOLD_SECONDS", 0.2)
    world.api.failures["bind"] = gate = asyncio.Event()
    asyncio.get_running_loop().call_later(0.3, gate.set)
    await world.bind(gang[0], await outcome(world, gang[0]))
    assert (len(set(binds(world))), world.stats.batch_bound, await states(world)) == (
        200,
        199,
        {"g": "Running"},
    )


async def test_gangs_and_single_pods_are_bound_in_the_order_of_the_queue():
    pods = [pod("low"), *members("g", 2, priority=1), pod("high", priority=2), *members("h", 2, priority=3)]
    world = batching(*slots(1, pods=9), *pods)
    await world.place(pod("called"))
    assert binds(world) == ["h0", "h1", "high", "g0", "g1", "low"]


@pytest.mark.parametrize("minimum", [1, 2])
async def test_members_beyond_the_minimum_are_batched_once_it_is_bound(minimum):
    world = batching(*slots(1, pods=9), *members("g", minimum, 5))
    await world.place(pod("called"))
    assert binds(world) == [f"g{index}" for index in range(5)]


async def test_a_batch_does_not_bind_to_a_node_that_has_just_been_cordoned():
    world = batching(*slots(2), *members("g", 2))
    await world.advance()
    world.put(node("n1", pods=1, unschedulable=True))
    await world.place(pod("huge", cpu="99"))
    assert binds(world) == []


async def test_a_member_whose_node_went_while_it_was_placed_is_not_batched_to_it():
    gang = members("g", 2)
    world = batching(*slots(3), *gang)
    lost = await outcome(world, gang[0])
    world.remove(node(lost))
    await world.advance(1)
    with pytest.raises(Unavailable, match="does not know the node"):
        await world.bind(gang[0], lost)
    await world.place(pod("huge", cpu="99"))
    assert held(world, gang) == sorted(world.node_names)


async def test_members_go_through_the_scheduler_if_no_batch_comes():
    world = batching(*slots(3), *members("g", 3))
    assert [await written(world, "nominate", seconds) for seconds in (0, 3)] == [["g0"], ["g1", "g2"]]


async def test_no_member_is_bound_until_those_that_need_the_scheduler_have_come():
    plain, (first, second) = members("g", 4, 2), members("g", 4, 2, prefix="gpu", **DEVICES)
    world = batching(*slots(4), *plain, first, second)
    assert await written(world, "nominate") == ["gpu0", "gpu1"]
    waiting = await come(world, first)
    assert binds(world) == []
    await asyncio.gather(waiting, await come(world, second))
    assert sorted(binds(world)) == ["gpu0", "gpu1"]
    assert await written(world, "nominate") == ["g0"]
    await world.bind(plain[0], await outcome(world, plain[0]))
    assert await states(world) == {"g": "Running"}


@pytest.mark.parametrize("verb", ["place", "filter"])
async def test_if_one_does_not_come_all_fail_and_give_up_their_devices_and_back_off(verb, monkeypatch):
    monkeypatch.setattr(starting, "_RELEASE_AFTER_SECONDS", [0])
    claimed = {"phase": "Pending", "resourceClaimStatuses": [{"resourceClaimName": "claim"}]}
    gang = members("g", 2, status=claimed, **DEVICES)
    world = batching(*slots(2), *gang)
    for pause in (5, 10, 20):
        await world.advance()
        where = (await getattr(world, verb)(gang[0])).nodes[0]
        waiting = asyncio.create_task(world.bind(gang[0], where))
        assert await written(world, "deallocate_claim", 14) + await written(world, "deallocate_claim", 2) == [
            "claim"
        ]
        with pytest.raises(Unavailable, match="got only 1 of 2 members ready to be bound"):
            await waiting
        await world.advance(pause - 0.5)
        assert (binds(world), held(world, gang)) == ([], [])
        await world.advance(0.6)


@pytest.mark.parametrize("devices", [False, True])
async def test_a_member_whose_call_ran_out_keeps_its_node_and_counts_unless_it_needs_devices(
    devices, monkeypatch
):
    gang = members("g", 2, **DEVICES if devices else {})
    world = World(*slots(2), *gang)
    with monkeypatch.context() as patch:
        patch.setattr(starting, "BIND_WAIT_SECONDS", 0)
        with pytest.raises(Unavailable, match="not ready to be bound yet"):
            await (await come(world, gang[0]))
    assert await outcome(world, pod("urgent", priority=9)) == "Too many pods"
    second = await come(world, gang[1])
    assert binds(world) == ([] if devices else ["g1"])
    await asyncio.gather(second, await come(world, gang[0]))
    assert sorted(binds(world)) == ["g0", "g1"]


async def test_members_that_never_reach_us_get_the_reason_as_an_event():
    refused = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
    world = World(*slots(1, pods=0), *members("g", 2, status=refused))
    for _ in range(3):
        await world.advance(20)
    assert [(each.name, each.note) for each in world.api.created_events] == [
        (name, "gang g: 0 of 2 members fit: Too many pods; it lacks room for 2 pods") for name in ("g0", "g1")
    ]


async def partly_started(owner=JOB, **settings):
    """Two of three members are bound when the last one's node is lost."""
    gang = members("g", 3, owner=owner)
    world = World(*slots(3), *gang, **{"preempt": True} | settings)
    await run_whole(world, gang[:2])
    world.remove(node(*held(world, gang[2:])))
    return world


async def test_a_start_that_cannot_be_completed_is_undone():
    world = await partly_started()
    assert [await written(world, "evict", seconds) for seconds in (1, 58, 2, 99)] == [
        [],
        [],
        ["g0", "g1"],
        [],
    ]
    await world.engine.events.finish()
    assert {(each.reason, each.note.partition(": 0 of 1")[0]) for each in world.api.created_events} == {
        ("GangIncomplete", "gang g: only 2 of 3 members could be started in 60s")
    }


async def test_a_start_whose_last_bind_keeps_being_refused_is_undone():
    gang = members("g", 2, owner=JOB)
    world = World(*slots(2), *gang, preempt=True)
    await run_whole(world, gang[:1])
    world.api.failures["bind"], evicted = ApiError(403, "denied"), []
    for _ in range(7):
        with pytest.raises(Unavailable, match="denied"):
            await (await come(world, gang[1]))
        evicted += await written(world, "evict", 10)
    assert evicted == ["g0"]


@pytest.mark.parametrize("options", [{"owner": None}, {"preempt": False}], ids=["bare pods", "--no-preempt"])
async def test_a_start_is_not_undone_for(options):
    world = await partly_started(**options)
    assert [await written(world, "evict", 70) for _ in range(3)] == [[], [], []]


@pytest.mark.parametrize("restarted", [False, True])
async def test_a_gang_that_has_run_whole_is_never_undone(restarted):
    *gang, fourth, fifth = members("g", 3, 5, owner=JOB)
    world = World(*slots(3), *gang, preempt=True)
    nodes = await run_whole(world, gang)
    if restarted:
        world = World(*slots(3), bound_to(gang[0], nodes[0]), fourth, fifth, preempt=True)
    for each in gang[1:]:
        world.remove(each)
    world.put(fourth, fifth)
    world.remove(node(*set(nodes) - {nodes[0], *await run_whole(world, [fourth])}))
    assert [await written(world, "evict", 70) for _ in range(3)] == [[], [], []]


@pytest.mark.parametrize("restarted", [False, True])
async def test_a_straggler_does_not_count_for_the_next_run(restarted):
    old = [bound_to(each, f"n{index}") for index, each in enumerate(members("g", 4, owner=JOB))]
    new = members("g", 4, prefix="new", owner=indexed_job("again", 4))
    world = World(*slots(4), *([old[0], *new] if restarted else old))
    for each in old[1:]:
        world.remove(each)
    for each in new:
        assert (await outcome(world, each)).startswith("gang g: ")
    world.remove(old[0])
    await run_whole(world, new)


@pytest.mark.parametrize("kinds", [["ReplicaSet"] * 3, ["Job"] * 3], ids=["a rollout", "one Job of a set"])
async def test_another_controller_may_only_bring_a_replacement(kinds):
    first, second, third = (resource("v1", kind, f"c{index}") for index, kind in enumerate(kinds))
    owners = [first, first if kinds[0] == "ReplicaSet" else second, third]
    kept, lost, replacement = (members("g", 2, 3, owner=each)[index] for index, each in enumerate(owners))
    world = World(*slots(2), bound_to(kept, "n0"), bound_to(lost, "n1"))
    world.remove(lost)
    await run_whole(world, [replacement])


async def test_an_upstream_group_is_left_to_the_schedulers_own_cycle():
    gang = [pod(name, schedulingGroup={"podGroupName": "g"}) for name in "xy"]
    world = batching(*slots(2), *gang)
    # It takes its choices back, and tries the members on each other's nodes.
    for nodes in (["n0", "n1"], ["n1", "n0"]):
        assert [await outcome(world, each, [where]) for each, where in zip(gang, nodes, strict=True)] == nodes
    assert (await world.advance(1), held(world, gang), await states(world)) == (
        [],
        [],
        {"g": "LeftToScheduler"},
    )
    await world.bind(gang[0], "n1")


async def test_our_gate_goes_once_the_gang_is_complete_and_approved():
    checks = [{"name": "c", "selector": {"matchLabels": {"checked": "yes"}}}]
    *early, last = members("g", 3, schedulingGates=[WAIT])
    world = World(*slots(3), *early, pod("single", schedulingGates=[WAIT]), config=config(checks=checks))
    assert (await written(world, "remove_gate"), await reason(world)) == (["single"], "2 of 3 members exist")
    world.put(members("g", 3, schedulingGates=[WAIT, {"name": "example.com/other"}])[2])
    assert await written(world, "remove_gate") == []
    world.put(members("g", 3, schedulingGates=[WAIT], labels={"checked": "yes"})[2])
    assert await written(world, "remove_gate") == []
    world.put(last)
    assert await written(world, "remove_gate") == ["g0", "g1", "g2"]
    assert (await states(world), world.stats.reserved_pods) == ({"g": "Gated"}, 0)
    world.put(*members("g", 3))
    await run_whole(world, members("g", 3))


async def test_a_gate_is_tried_again_and_only_the_leader_removes_that_of_its_own_pods():
    pods = pod("ours", schedulingGates=[WAIT]), pod("theirs", schedulingGates=[WAIT], schedulerName="other")
    world = World(*pods)
    world.engine.set_leading(False)
    assert await world.advance(1) == []
    world.engine.set_leading(True)
    world.api.failures["remove_gate"] = ApiError(500, "down")
    assert [await written(world, "remove_gate", seconds) for seconds in (0, 1, 5)] == [["ours"], [], ["ours"]]
