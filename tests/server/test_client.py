"""The Python client against the real server. It blocks, so it is called from a thread."""

import asyncio
import socket
import subprocess
import sys
from asyncio import to_thread

import pytest

from devkit import builders as b
from extender.client import BadRequest, Client, ClientError, TimedOut, Unavailable
from extender.insight.classes import list_classes
from tests.driver import decode

POD = b.realistic_pod("p", cpu="2", priority=1_000_000_000)


@pytest.fixture
def client(server):
    with Client(str(server.addresses.grpc)) as client:
        yield client


async def test_it_returns_what_the_engine_says(server, client):
    engine = server.engine
    await engine.filter(decode(POD), ["n1", "n2", "small"])
    engine.put(decode(b.pod("never-asked", cpu="3")))

    assert await to_thread(client.classify, POD) == await engine.classify(decode(POD))
    classes, stats = await to_thread(client.list_classes), await to_thread(client.stats)
    assert (classes, stats) == ((await list_classes(engine)).classes, engine.stats())
    assert {each.feasible_nodes for each in classes} == {2}
    assert type(stats.misses) is int


async def test_invalidate_passes_each_selection_on(server, client):
    own = (await to_thread(client.classify, POD)).class_id
    for selection, expected in [
        ({"all": True}, 1),
        ({"class_ids": [own]}, 1),
        ({"class_ids": ["0" * 32]}, 0),
        ({"nodes": {"n1"}, "predicates": ["NodeResourcesFit"]}, 1),
        ({"node_selector": "absent=label"}, 0),
    ]:
        await server.engine.filter(decode(POD), ["n1"])
        answer = await to_thread(client.invalidate, **selection)
        assert (answer.invalidated, answer.generation) == (expected, server.engine.stats().generation)


@pytest.mark.parametrize(
    ("selection", "error", "message"),
    [
        ({"nodes": "n1"}, TypeError, r"nodes must be a list of names, such as \['n1'\]"),
        ({"predicates": "NodePorts"}, TypeError, "predicates must be a list"),
        ({"class_ids": "0" * 32}, TypeError, "class_ids must be a list"),
        ({"nodes": [], "predicates": ["NodePorts"]}, ValueError, "nodes is empty"),
        ({"all": True, "timeout": 0}, ValueError, "timeout must be"),
        ({}, BadRequest, "nothing is selected"),
        ({"nodes": ["n9"]}, BadRequest, "unknown node 'n9'"),
    ],
)
async def test_a_bad_invalidation_says_why_and_drops_nothing(server, client, selection, error, message):
    before = server.engine.stats().generation
    with pytest.raises(error, match=message):
        await to_thread(client.invalidate, **selection)
    assert server.engine.stats().generation == before


@pytest.mark.parametrize("pod", [{"spec": 1}, {"spec": object()}])
async def test_a_bad_pod_is_a_bad_request(client, pod):
    with pytest.raises(BadRequest, match=r"(?i)pod"):
        await to_thread(client.classify, pod)


async def test_a_server_that_is_not_synced_is_unavailable(server, client):
    server.engine.set_synced(False)
    assert not (await to_thread(client.stats)).synced
    with pytest.raises(Unavailable, match="not synced"):
        await to_thread(client.list_classes)


async def test_a_call_that_gets_no_answer_times_out(server, client, monkeypatch):
    monkeypatch.setattr(server.engine, "classify", lambda _: asyncio.Event().wait())
    with pytest.raises(TimedOut, match=r"within 0\.05s"):
        await to_thread(client.classify, POD, timeout=0.05)


def test_no_server_is_unavailable_and_a_closed_client_says_so():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with Client(address) as client, pytest.raises(Unavailable, match=address):
            client.stats()
    with pytest.raises(ClientError, match="closed"):
        client.stats()


def test_a_url_is_not_an_address():
    with pytest.raises(ValueError, match="HOST:PORT"):
        Client("http://127.0.0.1:1")


def test_it_loads_neither_the_engine_nor_numpy():
    script = "import sys, extender.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {"numpy", "extender.scheduling.engine", "extender.client"} & {*loaded.split()} == {
        "extender.client"
    }
