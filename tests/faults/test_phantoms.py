"""Room that must be given back, or kept, when the watch cannot say. In process, on the test's clock."""

import pytest

from devkit import builders as b
from extender.model.api_server import ApiError
from extender.model.errors import Unavailable
from extender.model.kinds import POD
from extender.scheduling.assumptions import RECHECK_SECONDS
from tests.driver import World

FIRST, SECOND = b.pod("first", cpu="8"), b.pod("second", cpu="8")


async def test_a_pod_that_came_and_went_while_the_watch_was_broken_leaves_with_the_next_list():
    world = World(b.node("n1"))
    assert (await world.place(FIRST)).nodes == ["n1"]

    world.engine.set_synced(False)
    world.engine.retain(POD, set())
    world.engine.set_synced(True)

    assert world.stats.pending_pods == 0
    assert (await world.place(SECOND)).nodes == ["n1"]


async def test_a_pod_that_only_an_abandoned_list_had_leaves_with_the_next():
    staying, leaving = b.pod("staying", node="n1"), b.pod("leaving", node="n1")
    world = World(b.node("n1"), staying, leaving)

    for listed in ([leaving, b.pod("passing", node="n1")], [staying]):
        world.engine.begin_list(POD)
        world.put(*listed)
    world.engine.retain(POD, {staying["metadata"]["uid"]})

    assert list(world.engine.cluster.ledger.uids()) == [staying["metadata"]["uid"]]


async def test_a_bind_with_no_answer_keeps_its_room_for_as_long_as_the_pod_cannot_be_read():
    world = World(b.node("n1"), FIRST, SECOND)
    world.api.failures = dict.fromkeys(("bind", "read_pod"), ApiError(504, "timed out"))
    with pytest.raises(Unavailable, match="timed out"):
        await world.bind(FIRST, "n1")

    for _ in range(20):
        await world.advance(RECHECK_SECONDS)
    assert not (await world.place(SECOND)).nodes

    world.api.failures = {}
    await world.advance(RECHECK_SECONDS)
    assert (await world.place(SECOND)).nodes == ["n1"]


async def test_a_pod_that_is_tried_again_is_moved_only_once_it_is_known_to_be_unbound():
    world = World(b.node("n1"), b.node("n2"), FIRST, SECOND)
    await world.place(FIRST, ["n1"])

    world.api.failures["read_pod"] = ApiError(0, "connection refused")
    with pytest.raises(Unavailable, match="last bind was stored: connection refused"):
        await world.place(FIRST, ["n2"])
    assert not (await world.place(SECOND, ["n1"])).nodes

    world.api.failures = {}
    assert (await world.place(FIRST, ["n2"])).nodes == ["n2"]
    assert (await world.place(SECOND, ["n1"])).nodes == ["n1"]
