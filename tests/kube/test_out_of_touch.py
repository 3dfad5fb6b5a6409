"""A watch that has been out of touch for too long, with short limits. The soak tries the real ones."""

import asyncio

import pytest

from devkit import builders as b
from extender.kube import client, reflector, sync
from extender.kube.credentials import Credentials
from extender.model.kinds import POD
from tests.faults.proxy import Outcome, Proxy
from tests.kube.fakes import background, event, eventually, page, stream

LIMIT = 2.5


@pytest.fixture(autouse=True)
def _short_limits(monkeypatch):
    monkeypatch.setattr(reflector, "WATCH_SECONDS", 1)
    monkeypatch.setattr(reflector, "LATE_END_SECONDS", 1)
    monkeypatch.setattr(sync, "OUT_OF_TOUCH_SECONDS", LIMIT)


async def test_one_silent_kind_ends_the_sync_until_it_has_caught_up(cluster, sink):
    with Proxy(cluster) as proxy:
        credentials = await Credentials.find(proxy.kubeconfig)
        async with client.Client(credentials) as api, background(sync.follow_cluster(api, sink)):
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
