"""List and watch against the real API server."""

import asyncio
import time

from devkit import builders as b
from extender.kube import reflector
from extender.kube.sync import follow_cluster
from tests.kube.fakes import background, eventually


async def test_every_kind_is_listed_in_pages_and_then_followed(cluster, client, sink, monkeypatch):
    monkeypatch.setattr(reflector, "PAGE_SIZE", 2)
    api = cluster.api
    api.create_many(b.node(f"n{index}") for index in range(5))
    api.create_many([b.storage_class("fast"), b.persistent_volume("disk"), b.persistent_volume_claim("data")])
    api.create_many([b.pod("finishes", node="n0"), b.pod("goes", node="n0")])

    async with background(follow_cluster(client, sink)):
        await eventually(lambda: sink.sync_changes)
        assert len(sink.named("Node")) == 5
        assert "default" in sink.named("Namespace")
        for kind in ("StorageClass", "PersistentVolume", "PersistentVolumeClaim"):
            assert len(sink.named(kind)) == 1

        api.patch("Pod", "finishes", {"status": {"phase": "Succeeded"}}, subresource="status")
        api.delete("Pod", "goes")
        api.create(b.pod("comes"))
        api.patch("Node", "n1", {"spec": {"unschedulable": True}})
        await eventually(lambda: set(sink.named("Pod")) == {"comes"})
        await eventually(lambda: sink.named("Node")["n1"].spec.unschedulable)
    assert sink.sync_changes == [True]


async def test_a_quiet_cluster_stays_in_touch_without_a_list(cluster, client, sink, monkeypatch):
    monkeypatch.setattr(reflector, "WATCH_SECONDS", 1)
    async with background(follow_cluster(client, sink)):
        await eventually(lambda: sink.sync_changes)
        listed = time.monotonic()
        await eventually(lambda: 0 < sink.watch_age_seconds < time.monotonic() - listed - 1.5)
        cluster.api.create(b.node("late"))
        await eventually(lambda: "late" in sink.named("Node"))
    assert sink.sync_changes == [True]


async def test_changes_around_a_restart_of_the_api_server_are_not_lost(cluster, client, sink, pauses):
    cluster.api.create_many([b.pod("before"), b.pod("stays")])
    async with background(follow_cluster(client, sink)):
        await eventually(lambda: sink.sync_changes)
        # These calls block the event loop, so the watcher sees none of it until the server is back.
        cluster.restart_api_server()
        cluster.api.delete("Pod", "before")
        await asyncio.to_thread(cluster.api.create, b.pod("after"))
        await eventually(lambda: set(sink.named("Pod")) == {"stays", "after"} and sink.sync_changes[-1])
    assert pauses
