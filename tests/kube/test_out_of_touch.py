"""A watch that has been out of touch for too long, with short limits. The soak tries the real ones."""

import asyncio
import itertools
import time

import pytest

from devkit import builders as b
from extender.kube import reflector, sync
from extender.kube.client import Client
from extender.kube.credentials import Credentials
from extender.model.kinds import NODE, POD
from tests.faults.proxy import Outcome, Proxy
from tests.kube.fakes import background, event, eventually, page, stream

LIMIT = 2.5


@pytest.fixture(autouse=True)
def _short_limits(monkeypatch):
    monkeypatch.setattr(reflector, "WATCH_SECONDS", 1)
    monkeypatch.setattr(reflector, "LATE_END_SECONDS", 1)
    monkeypatch.setattr(reflector, "CHECKPOINT_SECONDS", 0.2)
    monkeypatch.setattr(sync, "OUT_OF_TOUCH_SECONDS", LIMIT)


async def test_one_silent_kind_ends_the_sync_until_it_has_caught_up(cluster, sink):
    with Proxy(cluster) as proxy:
        credentials = await Credentials.find(proxy.kubeconfig)
        async with Client(credentials) as api, background(sync.follow_cluster(api, sink)):
            await eventually(lambda: sink.sync_changes[-1:] == [True])
            with proxy.failing(lambda request: Outcome.SILENT if "nodes" in request.path else None) as fault:
                await eventually(lambda: fault.hits)
                await asyncio.to_thread(cluster.api.create, b.node("unseen"))
                await eventually(lambda: sink.watch_age_seconds > LIMIT)
                assert sink.sync_changes[-1] is False

            await eventually(lambda: sink.sync_changes[-1])
            assert "unseen" in sink.named("Node")
        assert proxy.reads["/api/v1/nodes"] == 1


async def test_events_from_watches_that_are_cut_short_are_no_proof(scripted, scripted_client, sink):
    scripted.script(page(), *[stream(event("ADDED", b.pod("old"), "11"))] * 5)
    follower = reflector.Reflector(scripted_client, POD, sink, lambda _: None)
    async with background(follower.run()):
        await eventually(lambda: sink.objects)
        listed_at = follower.current_at
        await eventually(lambda: len(scripted.requests) > 5)
    assert follower.current_at == listed_at


async def keep_changing(api, kind, name):
    for count in itertools.count():
        await asyncio.to_thread(api.patch, kind, name, {"metadata": {"labels": {"count": str(count)}}})
        await asyncio.sleep(0.01)


async def test_watches_that_end_on_time_with_events_unsent_are_no_proof(cluster, client, sink, monkeypatch):
    lines, slow = client.lines, True

    async def first_only(path, query, seconds):
        """What a reader that is too slow gets from the server: some events, and a timely end."""
        left = 1 if slow else 1000
        async for batch in lines(path, query, seconds):
            yield batch[:left]
            left = max(0, left - len(batch))

    monkeypatch.setattr(client, "lines", first_only)
    follower = reflector.Reflector(client, NODE, sink, sink.set_synced)
    async with background(follower.run()), background(follower.take_checkpoints()):
        await eventually(lambda: sink.sync_changes)
        await asyncio.to_thread(cluster.api.create_many, [b.node(f"n{index}") for index in range(20)])
        created_at = time.monotonic()
        await eventually(lambda: len(sink.objects) >= 3)
        assert follower.current_at < created_at

        slow = False
        await eventually(lambda: follower.current_at > created_at)
        assert len(sink.objects) == 20


async def test_a_watch_that_is_never_quiet_stays_in_sync(cluster, client, sink):
    cluster.api.create(b.pod("busy"))
    cluster.api.create(b.node("busy"))
    async with (
        background(keep_changing(cluster.api, "Pod", "busy")),
        background(keep_changing(cluster.api, "Node", "busy")),
        background(sync.follow_cluster(client, sink)),
    ):
        await eventually(lambda: sink.sync_changes)
        listed_at = time.monotonic()
        await eventually(lambda: time.monotonic() - sink.watch_age_seconds > listed_at + LIMIT)
    assert sink.sync_changes[-1] is True
    assert {status for _, status in client.requests} == {200}


async def test_a_list_is_as_old_as_its_first_page(scripted, scripted_client, sink):
    asked_at = []

    async def second_page(request):
        asked_at.append(time.monotonic())
        return await page()(request)

    scripted.script(page(more="x"), second_page)
    follower = reflector.Reflector(scripted_client, POD, sink, sink.set_synced)
    async with background(follower.run()):
        await eventually(lambda: sink.sync_changes)
    assert follower.current_at < asked_at[0]


async def test_a_slow_list_does_not_start_a_sync_that_must_end_at_once(client, sink, monkeypatch):
    get = client.get

    async def slow_for_nodes(path, *arguments, **options):
        await asyncio.sleep(0.85 * LIMIT if path == NODE.path else 0)
        return await get(path, *arguments, **options)

    monkeypatch.setattr(client, "get", slow_for_nodes)
    async with background(sync.follow_cluster(client, sink)):
        await eventually(lambda: sink.sync_changes)
        synced_at = time.monotonic()
        await eventually(lambda: time.monotonic() - sink.watch_age_seconds > synced_at)
    assert sink.sync_changes == [True]
