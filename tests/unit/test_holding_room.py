"""Assumptions and the bind verb, on a node with room for one pod."""

import asyncio

import pytest

from devkit import builders as b
from extender.model.api_server import ApiError
from extender.model.errors import Unavailable
from extender.scheduling import assumptions
from tests.driver import World

A, B = b.pod("a", cpu="5"), b.pod("b", cpu="5")
A_BOUND = b.pod("a", cpu="5", node="n1")


@pytest.fixture
def world():
    return World(b.node("n1"), A, B, live=False)


def has_room(world):
    return world.reasons(B)["n1"] == ()


def versioned(pod, version):
    return pod | {"metadata": pod["metadata"] | {"resourceVersion": str(version)}}


async def test_a_placed_pod_counts_at_once_and_only_once(world):
    await world.place(A)
    assert not has_room(world)
    assert (await world.place(A)).nodes == ["n1"]
    world.put(A_BOUND)
    assert (world.stats.assumed_pods, world.stats.bound_pods) == (0, 1)
    world.remove(A_BOUND)
    assert has_room(world)


async def test_a_late_call_for_a_deleted_pod_holds_nothing(world):
    world.remove(A)
    await world.place(A)
    assert has_room(world)


async def test_a_late_call_or_event_does_not_move_a_bound_pod(world):
    world.put(b.node("n2"), A_BOUND, A)
    await world.place(A, ["n2"])
    assert world.reasons(B) == {"n1": ("Insufficient cpu",), "n2": ()}


async def test_an_older_object_does_not_overwrite_a_newer_one(world):
    world.put(versioned(A, 10))
    await world.place(versioned(b.pod("a", cpu="1"), 9))
    world.put(versioned(b.pod("a", cpu="1"), 8))
    assert not has_room(world)


async def test_offering_only_unknown_nodes_is_an_error_that_keeps_the_assumption(world):
    await world.place(A)
    with pytest.raises(Unavailable, match="ghost"):
        await world.place(A, ["ghost"])
    assert not has_room(world)


@pytest.mark.parametrize(("claims", "patience"), [((), 30), (["data"], 660)])
async def test_an_assumption_that_no_bind_follows_expires(world, claims, patience):
    await world.place(b.pod("c", cpu="5", claims=claims))
    await world.advance(patience - 2)
    assert not has_room(world)
    await world.advance(3)
    assert has_room(world)


async def test_an_overdue_assumption_stays_if_the_pod_is_bound_or_cannot_be_read(world):
    await world.place(A)
    world.api.failures["read_pod"] = ApiError(0, "timeout")
    await world.advance(31)
    assert not has_room(world)
    world.api.failures.clear()
    world.api.pods["a"] = A_BOUND
    await world.advance(6)
    assert (has_room(world), world.stats.bound_pods) == (False, 1)


async def test_an_assumption_waits_while_the_binds_before_it_are_still_landing(world):
    earlier = [b.pod(f"earlier-{i}") for i in range(4)]
    for pod in [*earlier, A]:
        await world.place(pod)
    for pod in earlier:
        world.put(b.pod(pod["metadata"]["name"], node="n1"))
        await world.advance(20)
    assert not has_room(world)


async def test_unconfirmed_assumptions_are_bounded(monkeypatch):
    monkeypatch.setattr(assumptions, "MAX_UNCONFIRMED", 1)
    monkeypatch.setattr(assumptions, "WAIT_SECONDS", 0.05)
    world = World(b.node("n1"))
    await world.place(b.pod("first"))
    with pytest.raises(Unavailable, match="waiting to be bound"):
        await world.place(b.pod("second"))
    monkeypatch.setattr(assumptions, "WAIT_SECONDS", 30)
    waiting = asyncio.create_task(world.place(b.pod("second")))
    await world.advance()
    world.put(b.pod("first", node="n1"))
    assert (await waiting).nodes == ["n1"]


async def test_of_two_binds_for_one_slot_exactly_one_succeeds(world):
    """volcano-sh/volcano#2859"""
    assert (await world.filter(A)).nodes == (await world.filter(B)).nodes == ["n1"]
    first, second = await asyncio.gather(world.bind(A, "n1"), world.bind(B, "n1"), return_exceptions=True)
    assert first is None
    assert "Insufficient cpu" in str(second)
    assert world.api.writes == [("bind", "a", "n1")]


@pytest.mark.parametrize("status", [403, 404, 409, 429])
async def test_a_definite_failure_releases_the_room(world, status):
    """Project-HAMi/HAMi#2308"""
    await world.place(A)
    world.api.failures["bind"] = ApiError(status, "no")
    with pytest.raises(Unavailable, match="bind failed"):
        await world.bind(A, "n1")
    assert has_room(world)


@pytest.mark.parametrize("stored", [True, False])
async def test_an_unknown_outcome_keeps_the_room_until_it_is_settled(world, stored):
    """Project-HAMi/HAMi#2645"""
    await world.place(A)
    world.api.failures["bind"] = ApiError(504, "timeout")
    with pytest.raises(Unavailable):
        await world.bind(A, "n1")
    assert not has_room(world)
    with pytest.raises(Unavailable, match="not settled"):
        await world.place(A)
    if stored:
        world.api.pods["a"] = A_BOUND
    await world.advance(6)
    assert (has_room(world), world.stats.bound_pods, world.stats.assumed_pods) == (not stored, stored, 0)


async def test_a_conflict_is_success_only_for_the_same_node(world):
    world.put(b.node("n2"))
    world.api.failures["bind"] = ApiError(409, "already assigned")
    world.api.pods |= {"a": A_BOUND, "b": b.pod("b", cpu="5", node="n1")}
    await world.bind(A, "n1")
    with pytest.raises(Unavailable):
        await world.bind(B, "n2")
    assert world.reasons(b.pod("c", cpu="5"))["n2"] == ()


async def test_a_live_assumption_is_bound_even_if_the_node_has_filled_up(world):
    await world.place(A)
    world.put(b.pod("intruder", cpu="8", node="n1"))
    await world.bind(A, "n1")
    assert world.api.writes == [("bind", "a", "n1")]


async def test_a_pod_that_changed_after_it_was_placed_is_checked_again(world):
    await world.place(A)
    world.put(b.pod("a", cpu="5", node_selector={"flavor": "spot"}))
    with pytest.raises(Unavailable, match="node affinity"):
        await world.bind(A, "n1")
    assert has_room(world)


async def test_a_bind_to_a_node_that_is_gone_is_refused(world):
    await world.place(A)
    world.remove(b.node("n1"))
    with pytest.raises(Unavailable, match="does not know the node"):
        await world.bind(A, "n1")
    assert (world.stats.assumed_pods, world.api.writes) == (0, [])


async def test_a_bind_for_a_pod_never_seen_reads_it_first(world):
    """As after our restart."""
    stranger = b.pod("stranger", cpu="5")
    with pytest.raises(Unavailable, match="no pending pod"):
        await world.bind(stranger, "n1")
    world.api.pods["stranger"] = stranger
    await world.bind(stranger, "n1")
    assert not has_room(world)


@pytest.mark.parametrize(("priority", "fits"), [(4, False), (5, False), (6, True)])
async def test_a_nominated_pod_keeps_its_room_against_equal_and_lower_priority(world, priority, fits):
    nominated = b.pod("nominated", cpu="5", priority=5, status={"nominatedNodeName": "n1"})
    world.put(nominated)
    assert bool((await world.filter(b.pod("rival", cpu="5", priority=priority))).nodes) is fits
    assert (await world.filter(nominated)).nodes == ["n1"]


async def test_another_schedulers_nomination_holds_nothing(world):
    world.put(b.pod("theirs", cpu="5", schedulerName="other", status={"nominatedNodeName": "n1"}))
    assert has_room(world)
