"""Orders of events in which a pod's state is easily lost, or its room held for ever."""

import logging

import pytest

from devkit import builders as b
from extender.checks.reports import CheckAnswer
from extender.model.api_server import ApiError
from extender.model.errors import Unavailable
from extender.model.kinds import KINDS
from extender.scheduling.answers import Selection, Victims
from tests.driver import World, decode
from tests.unit.gangs import bound_to, config, outcome

WINDOW = [f"n{index}" for index in range(100)]
TWINS = {"labels": {"app": "twin"}, "anti_affinity": [b.pod_term({"app": "twin"})]}


def unscheduled(pod, reason="Unschedulable", message="", version=2):
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    metadata = pod["metadata"] | {"resourceVersion": str(version)}
    return pod | {"metadata": metadata, "status": {"conditions": [condition]}}


def uid(pod):
    return pod["metadata"]["uid"]


async def test_a_bind_that_the_scheduler_reports_as_denied_frees_the_room():
    denied = b.pod("denied", cpu="8")
    world = World(b.node("n1"), denied)
    assert await outcome(world, denied) == "n1"
    world.put(unscheduled(denied, "SchedulerError", 'running Bind plugin "DefaultBinder": denied by policy'))
    await world.advance()
    assert await outcome(world, b.pod("ordinary", cpu="8")) == "n1"


async def test_a_new_list_does_not_let_part_of_a_gang_start():
    gang = b.members("g", 4, cpu="8")
    world = World(*(b.node(f"n{index}") for index in range(4)))
    world.put(bound_to(gang[0], "n0"), gang[1])
    assert "2 of 4" in await outcome(world, gang[1])
    world.engine.set_synced(False)
    world.engine.begin_list(KINDS["Pod"])
    world.put(bound_to(gang[0], "n0"), gang[1])
    world.engine.retain(KINDS["Pod"], {uid(each) for each in gang[:2]})
    world.engine.set_synced(True)
    world.put(gang[2])
    assert "3 of 4" in await outcome(world, gang[2])


@pytest.mark.parametrize("asked", [False, True])
async def test_listing_gangs_on_a_standby_changes_nothing_after_the_failover(asked):
    gang = b.members("g", 4, cpu="8")
    world = World(b.node("n0"), b.node("n1"))
    world.engine.set_leading(False)
    world.engine.set_synced(False)
    world.put(bound_to(gang[0], "n0"), gang[1])
    world.engine.set_synced(True)
    if asked:
        await world.engine.gangs.listing.list_gangs()
    world.put(*gang[2:])
    world.engine.set_leading(True)
    assert not (await world.place(gang[1])).nodes


async def test_a_gang_that_is_only_planned_satisfies_no_affinity():
    follower = b.pod("follower", pod_affinity=[b.pod_term({"app": "train"})])
    world = World(b.node("n1"), *b.members("g", 2, labels={"app": "train"}), follower)
    await world.advance(1)
    assert world.stats.reserved_pods == 2
    assert "affinity" in await outcome(world, follower)


@pytest.mark.parametrize("readable", [True, False])
async def test_a_retry_at_preempt_keeps_the_room_of_a_bind_that_may_be_stored(readable):
    first, twin = b.pod("first", priority=10, **TWINS), b.pod("twin", **TWINS)
    low = b.pod("low", node="n1")
    world = World(b.node("n1"), low, first, twin)
    assert await outcome(world, first) == "n1"
    world.api.pods["first"] = bound_to(first, "n1")
    retry = world.engine.preempt(decode(first), {"n1": Victims([uid(low)])})
    if readable:
        assert await retry == {}
    else:
        world.api.failures["read_pod"] = ApiError(0, "timeout")
        with pytest.raises(Unavailable):
            await retry
    assert "anti-affinity" in await outcome(world, twin)


async def steered_with(failure):
    picky = unscheduled(b.pod("picky", cpu="5", node_selector={"rare": "yes"}))
    world = World(*map(b.node, WINDOW), b.node("rare", labels={"rare": "yes"}), picky)
    world.api.failures["nominate"] = failure
    await world.place(picky, WINDOW)
    assert world.stats.reserved_pods == 1
    return world


async def test_a_node_is_not_held_for_a_nomination_that_keeps_failing():
    world = await steered_with(ApiError(500, "etcd is down"))
    for _ in range(30):
        await world.advance(1)
    assert await outcome(world, b.pod("other", cpu="5"), ["rare"]) == "rare"


async def test_a_pod_whose_nomination_is_rejected_is_woken_another_way():
    world = await steered_with(ApiError(422, "invalid"))
    assert ("wake", "picky") in [write for _ in range(15) for write in await world.advance(1)]


async def test_a_node_is_not_held_for_a_victim_that_never_leaves():
    victim = b.pod("victim", node="n1", labels={"app": "noisy"})
    vip = b.pod("vip", cpu="8", priority=100, anti_affinity=[b.pod_term({"app": "noisy"})])
    world = World(b.node("n1"), victim, vip, preempt=True)
    await world.place(vip)
    assert ("evict", "victim") in await world.advance()
    world.put(victim | {"metadata": victim["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
    await world.advance(3600)
    # The scheduler tries it again, and the same victim is not waited for twice.
    await world.place(vip)
    await world.advance()
    assert await outcome(world, b.pod("other", cpu="8")) == "n1"


async def test_an_invalidation_does_not_make_a_checked_pod_forget_to_preempt():
    low = b.pod("low", cpu="8", node="n1")
    vip = unscheduled(b.pod("vip", cpu="8", priority=100, labels={"team": "ml"}))
    check = {"name": "budget", "selector": {"matchLabels": {"team": "ml"}}}
    world = World(b.node("n1"), low, vip, config=config(checks=[check]))
    candidates = {"n1": Victims([uid(low)])}
    await world.advance(1)
    assert await world.engine.preempt(decode(vip), candidates) == {}
    world.engine.invalidate(Selection(all=True))
    for _ in range(3):
        await world.advance(1)
    await world.engine.checks.answer(CheckAnswer("budget", "Ready", "default", "vip"))
    # Only a nomination brings back a pod that the scheduler's own filters refused.
    assert ("nominate", "vip", "n1") in await world.advance(1)
    assert await world.engine.preempt(decode(world.api.pods["vip"]), candidates) == candidates


async def test_each_transition_is_logged(caplog):
    pod = b.pod("p")
    with caplog.at_level(logging.DEBUG, "extender.pods"):
        world = World(b.node("n1"), pod)
        await world.place(pod)
        await world.bind(pod, "n1")
    assert [message.split(": ")[1] for message in caplog.messages] == [
        "-> Queued",
        "Queued -> Assumed on 'n1'",
        "Assumed on 'n1' -> Binding on 'n1'",
        "Binding on 'n1' -> Bound on 'n1'",
    ]
