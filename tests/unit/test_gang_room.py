"""When a gang holds room, and when it gives it up."""

import asyncio

import pytest

from devkit.builders import indexed_job, members, node, pod
from extender.model.api_server import ApiError
from extender.model.errors import Unavailable
from extender.scheduling.answers import Victims
from extender.scheduling.refusals import STEERED
from tests.driver import World, decode
from tests.unit.gangs import bound_to, config, outcome, run_whole, slots, states

ML = {"team": "ml"}


def nominated(member, name, version="2"):
    metadata = member["metadata"] | {"resourceVersion": version}
    return member | {"metadata": metadata, "status": {"nominatedNodeName": name}}


async def nominations(world, seconds=0.0):
    return {write[1]: write[2] for write in await world.advance(seconds) if write[0] == "nominate"}


async def test_a_complete_gang_is_reserved_and_nominated_at_once():
    first, *others = members("g", 3)
    world = World(*slots(3), *others)
    assert (await nominations(world), world.stats.reserved_pods) == ({}, 0)
    world.put(first)
    assert sorted((await nominations(world)).values()) == world.node_names
    assert await outcome(world, pod("single")) == "Too many pods"


async def test_gated_members_do_not_count():
    gated, *others = members("g", 3)
    world = World(*slots(3), gated | {"spec": gated["spec"] | {"schedulingGates": [{"name": "x"}]}}, *others)
    assert await outcome(world, others[0]) == "gang g: 2 of 3 members exist"


async def test_a_member_whose_node_is_not_offered_is_steered():
    gang = members("g", 2)
    world = World(*slots(2), *gang)
    assert await outcome(world, gang[0], [(await nominations(world))["g1"]]) == STEERED
    assert world.stats.reserved_pods == 2


@pytest.mark.parametrize(("priority", "winner"), [(0, "old"), (1, "new")])
async def test_gangs_go_by_priority_then_age_whoever_asks_first(priority, winner):
    old, new, blocker = members("old", 3), members("new", 3, priority=priority), pod("blocker", node="n0")
    world = World(*slots(3), blocker, *old, *new)
    await world.advance()
    world.remove(blocker)
    world.now += 1
    loser = new if winner == "old" else old
    assert "0 of 3 members fit" in await outcome(world, loser[0])
    await world.advance()
    assert (await states(world))[winner] == "Reserved"


async def test_a_higher_priority_takes_the_room_only_before_the_first_member_is_placed():
    gang, urgent = members("g", 2), pod("urgent", priority=5)
    world = World(*slots(2), *gang)
    await world.advance()
    assert await outcome(world, urgent) in world.node_names
    assert "1 of 2 members fit" in await outcome(world, gang[0])
    assert world.stats.reserved_pods == 0
    world.remove(urgent)
    world.now += 1
    await run_whole(world, gang[:1])
    assert await outcome(world, pod("later", priority=5)) == "Too many pods"
    await run_whole(world, gang[1:])


async def test_the_reservation_and_the_nominations_end_when_a_member_goes():
    gang = members("g", 2)
    world = World(*slots(2), *gang)
    world.put(nominated(gang[0], (await nominations(world))["g0"]))
    world.remove(gang[1])
    await world.advance()
    assert world.stats.reserved_pods == 0
    assert await nominations(world, 2) == {"g0": ""}


async def test_the_reservation_ends_on_a_timeout_and_is_made_again_later():
    world = World(*slots(2), *members("g", 2), config=config(gangs={"timeout": "20s"}))
    held = []
    for seconds in (0, 19, 2, 0.5, 1):
        await world.advance(seconds)
        held.append(world.stats.reserved_pods)
    assert held == [2, 2, 0, 0, 2]


async def test_the_rest_is_planned_again_when_a_node_is_lost():
    gang = members("g", 3)
    world = World(*slots(4), *gang)
    seats = await nominations(world)
    await run_whole(world, gang[:1])
    world.remove(node(seats["g1"]))
    (spare,) = set(world.node_names) - set(seats.values())
    assert await nominations(world, 1) == {"g1": spare}


async def test_a_failed_bind_keeps_the_member_its_room():
    gang = members("g", 2)
    world = World(*slots(2), *gang)
    await run_whole(world, gang[:1])
    where = await outcome(world, gang[1])
    world.api.failures["bind"] = ApiError(403, "no")
    with pytest.raises(Unavailable, match="the bind failed"):
        await world.bind(gang[1], where)
    assert await outcome(world, pod("single")) == "Too many pods"
    assert await outcome(world, gang[1]) == where


async def test_the_bind_verb_refuses_a_member_of_an_incomplete_gang():
    member = members("g", 2)[0]
    world = World(*slots(2), member)
    with pytest.raises(Unavailable, match="1 of 2 members exist"):
        await world.bind(member, "n0")


async def test_a_node_that_the_scheduler_refuses_is_replaced():
    gang = members("g", 2)
    world = World(*slots(3), *gang)
    seats = await nominations(world)
    (spare,) = set(world.node_names) - set(seats.values())
    assert await outcome(world, nominated(gang[0], seats["g0"]), [spare]) == spare


async def test_a_partly_placed_gang_keeps_a_refused_node_if_there_is_no_other_and_backs_off():
    gang = members("g", 2)
    world = World(*slots(2), node("tiny", pods=0), *gang)
    seat = (await nominations(world))["g1"]
    await run_whole(world, gang[:1])
    for version in range(2, 12):
        assert await outcome(world, nominated(gang[1], seat, str(version)), ["tiny"]) == STEERED
    assert len(await world.advance()) <= 1
    assert await outcome(world, pod("single")) == "Too many pods"


async def test_a_restart_midway_completes_the_gang_ahead_of_others():
    first, *rest = members("g", 3)
    rest = [nominated(each, name) for each, name in zip(rest, ("n2", "n1"), strict=True)]
    world = World(*slots(3), *members("rival", 2, priority=9), bound_to(first, "n0"), *rest)
    await world.advance()
    assert await run_whole(world, rest) == ["n2", "n1"]


async def test_members_beyond_the_minimum_and_replacements_are_placed_singly():
    *gang, extra, replacement = members("g", 2, 4)
    world = World(*slots(3), *gang, extra)
    assert await outcome(world, extra) == "gang g: its minimum is being placed first"
    await run_whole(world, gang)
    assert "g2" in await nominations(world) | await nominations(world)
    await run_whole(world, [extra])
    world.remove(gang[0])
    world.remove(gang[1])
    await run_whole(world, [replacement])


async def test_after_a_restart_a_gang_too_small_to_complete_has_been_running():
    survivor, replacement = members("g", 3, 2)
    world = World(*slots(3), bound_to(survivor, "n0"))
    await run_whole(world, [replacement])


@pytest.mark.parametrize(("run", "expected"), [("job", "n0"), ("earlier", "gang g: 1 of 2 members exist")])
async def test_succeeded_members_of_the_same_run_count(run, expected):
    done = members("g", 2, owner=indexed_job(run, 2), status={"phase": "Succeeded"})[0]
    replacement = members("g", 2, owner=indexed_job("job", 2))[1]
    world = World(*slots(1), done, replacement)
    for _ in range(3):
        await world.advance(1)
    assert await outcome(world, replacement) == expected


async def test_a_gang_that_has_lost_every_member_needs_its_minimum_again():
    *first_run, newcomer = members("g", 2, 3)
    world = World(*slots(3), *first_run)
    await run_whole(world, first_run)
    for each in first_run:
        leaving = bound_to(each, "n0")
        world.put(leaving | {"metadata": each["metadata"] | {"deletionTimestamp": "2025-01-01T00:00:00Z"}})
    assert await outcome(world, newcomer) == "gang g: 1 of 2 members exist"


@pytest.mark.parametrize(("minimum", "evicts"), [(1, True), (2, False)])
async def test_only_a_pod_that_is_placed_singly_may_preempt(minimum, evicts):
    low, member = pod("low", node="n0"), members("g", minimum, priority=9)[0]
    world = World(*slots(1), low, member)
    assert (
        bool(await world.engine.preempt(decode(member), {"n0": Victims([low["metadata"]["uid"]])})) is evicts
    )


async def test_an_outdated_message_is_reworded_once():
    first, second, _ = members("g", 3)
    world = World(*slots(3), first)
    await outcome(world, first)
    world.put(second)
    assert [write for _ in range(5) for write in await world.advance(1)] == [("wake", "g0")]


async def test_assist_mode_holds_a_gang_back_and_then_passes_every_node_that_fits():
    gang = members("g", 2)
    world = World(node("n1"), node("n2"))
    assert not (await world.filter(gang[0])).nodes
    assert (await world.filter(gang[1])).nodes == (await world.filter(gang[0])).nodes == ["n1", "n2"]


async def test_a_standby_holds_nothing_and_plans_when_it_leads():
    world = World(*slots(2), *members("g", 2))
    await world.advance()
    world.engine.set_leading(False)
    assert (await world.advance(1), await states(world), world.stats.reserved_pods) == ([], {"g": "Fits"}, 0)
    world.engine.set_leading(True)
    assert len(await nominations(world)) == 2


async def test_nothing_is_remembered_of_a_gang_that_is_gone():
    gang = members("g", 2, 3)
    world = World(*slots(2), *gang)
    await world.advance()
    await run_whole(world, gang[:1])
    for each in gang:
        world.remove(each)
    roster = world.engine.gangs.roster
    assert (roster.gangs, roster.unfinished, world.engine.cluster.ledger.uids()) == ({}, {}, {})


async def test_a_newcomer_cannot_stop_a_gang_that_is_partly_placed():
    gang = members("g", 2)
    world = World(*slots(2), *gang, config=config(checks=[{"name": "c", "selector": {"matchLabels": ML}}]))
    await run_whole(world, gang[:1])
    world.put(*members("g", 2, 1, prefix="unchecked", labels=ML), *members("g", 7, 1, prefix="odd"))
    await run_whole(world, gang[1:])


async def test_a_member_that_changes_gangs_keeps_its_new_seat():
    old, moved = members("old", 2), members("new", 2, prefix="old", priority=1)[0]
    partner = members("new", 2, priority=1)[0]
    world = World(*slots(2), *old, partner)
    await world.advance()
    world.put(moved)
    await world.advance()
    assert world.stats.reserved_pods == 2


async def test_a_member_that_is_being_deleted_holds_nothing():
    gang = members("g", 2)
    world = World(*slots(2), *gang)
    await world.advance()
    world.put(gang[0] | {"metadata": gang[0]["metadata"] | {"deletionTimestamp": "2025-01-01T00:00:00Z"}})
    await world.advance()
    assert world.stats.reserved_pods == 0


async def test_a_nomination_that_shows_up_late_holds_nothing_and_is_cleared():
    member = members("g", 2)[0]
    world = World(*slots(2), member)
    await world.advance()
    world.put(nominated(member, "n1"))
    assert await nominations(world) | await nominations(world, 2) == {"g0": ""}
    assert world.stats.reserved_pods == 0


async def test_after_a_restart_the_very_first_call_cannot_take_the_room_of_a_partly_placed_gang():
    first, second = members("g", 2)
    world = World(*slots(2), bound_to(first, "n0"), second)
    assert await outcome(world, pod("urgent", priority=9)) == "Too many pods"


async def test_an_outage_does_not_count_towards_the_timeout():
    gang = members("g", 2)
    world = World(*slots(2), *gang)
    await run_whole(world, gang[:1])
    world.engine.set_synced(False)
    await world.advance(600)
    world.engine.set_synced(True)
    await world.advance()
    assert world.stats.reserved_pods == 1


async def test_a_bind_that_was_decided_before_a_restart_must_follow_the_plan_and_commits_it():
    gang = members("g", 2)
    world = World(*slots(2), *gang)
    seats = await nominations(world)
    with pytest.raises(Unavailable, match="its plan does not have the pod on this node"):
        await world.bind(gang[0], seats["g1"])
    first = asyncio.create_task(world.bind(gang[0], seats["g0"]))
    await world.advance()
    assert await outcome(world, pod("urgent", priority=9)) == "Too many pods"
    await asyncio.gather(first, world.bind(gang[1], seats["g1"]))


async def test_bare_pods_of_an_earlier_run_do_not_let_part_of_a_gang_start():
    done = members("g", 2, prefix="earlier", status={"phase": "Succeeded"})
    world = World(*slots(1), *done, *members("g", 2))
    for _ in range(3):
        await world.advance(1)
    assert await states(world) == {"g": "NoRoom"}


async def test_a_snapshot_counts_succeeded_members_without_timers():
    done = members("g", 2, status={"phase": "Succeeded"})[0]
    world = World(*slots(1), done, members("g", 2)[1], live=False)
    assert [(each.state, each.succeeded) for each in await world.engine.gangs.listing.list_gangs()] == [
        ("Fits", 1)
    ]
