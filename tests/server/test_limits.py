"""Limits, and clients that stall."""

import asyncio
import dataclasses
import io
import json
from asyncio import to_thread
from contextlib import suppress

import pytest

from devkit import builders as b
from extender.client import Client, ClientError
from extender.server.transport import connections, limits
from extender.server.transport.limits import MAX_NESTING, MAX_NODES, MIB
from extender.server.v1 import eqclass_pb2, eqclass_pb2_grpc
from tests.kube.fakes import eventually

POD = b.pod("p")
PLACE = {"Pod": POD, "NodeNames": ["n1"]}
PATHS = {"listen": "/filter", "admin": "/v1/classify", "probes": "/healthz"}


def head(port, length, extra=""):
    lines = f"POST {PATHS[port]} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{extra}"
    return f"{lines}Content-Length: {length}\r\n\r\n".encode()


@pytest.fixture
def small_shares(monkeypatch):
    monkeypatch.setattr(connections, "_SWEEP_SECONDS", 0.01)
    for port, share in limits.PORT_LIMITS.items():
        smaller = dataclasses.replace(share, requests=2, connections=8, buffered_bytes=MIB)
        monkeypatch.setitem(limits.PORT_LIMITS, port, smaller)


@pytest.fixture
async def connect(server):
    writers = []

    async def connect(port, sent=b""):
        reader, writer = await asyncio.open_connection(*getattr(server.addresses, port))
        writers.append(writer)
        writer.write(sent)
        return reader, writer

    yield connect
    for writer in writers:
        writer.transport.abort()


async def until_closed(reader):
    with suppress(ConnectionError):
        await asyncio.wait_for(reader.read(), 20)


async def places(server):
    return (await server.verb("place", PLACE))[1]["NodeNames"] == ["n1"]


@pytest.mark.parametrize("port", PATHS)
async def test_a_large_body_is_refused_before_it_is_sent(server, connect, port):
    reader, _ = await connect(
        port, head(port, limits.PORT_LIMITS[port].body_bytes + 1, "Expect: 100-continue\r\n")
    )
    assert await reader.readline() != b"HTTP/1.1 100 Continue\r\n"
    assert await reader.readuntil(b"over the limit")
    assert await server.refused(port, "too_large") == 1


async def test_a_client_that_asks_first_is_told_to_go_on(connect):
    body = json.dumps(PLACE).encode()
    reader, writer = await connect("listen", head("listen", len(body), "Expect: 100-continue\r\n"))
    assert await reader.readuntil(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
    writer.write(body)
    assert await reader.readuntil(b'"NodeNames":["n1"]')


async def test_a_large_grpc_message_is_refused(server):
    with Client(str(server.addresses.grpc)) as client, pytest.raises(ClientError, match="RESOURCE_EXHAUSTED"):
        await to_thread(client.classify, b.pod("p", annotations={"a": "x" * 4 * MIB}))


@pytest.mark.parametrize(
    ("verb", "offer"),
    [
        ("filter", lambda names: {"NodeNames": names}),
        ("filter", lambda names: {"Nodes": {"items": [{"metadata": {"name": name}} for name in names]}}),
        ("preempt", lambda names: {"NodeNameToMetaVictims": {name: {} for name in names}}),
    ],
    ids=["names", "whole nodes", "candidates"],
)
async def test_the_node_count_is_limited(server, verb, offer):
    names = [f"n{index}" for index in range(MAX_NODES + 1)]
    over, within = (
        io.BytesIO(json.dumps({"Pod": POD} | offer(each)).encode()) for each in (names, names[1:])
    )
    assert "over the limit of 50,000 nodes" in (await server.verb(verb, over))[1]["Error"]
    assert not (await server.verb(verb, within))[1].get("Error")


async def test_victims_and_the_size_of_the_pod_are_limited(server):
    victims = {"n1": {"Pods": [{}] * (limits.MAX_VICTIMS + 1)}}
    large = b.pod("p", annotations={"a": "x" * limits.MAX_POD_BYTES})
    for verb, body, message in [
        ("preempt", {"Pod": POD, "NodeNameToVictims": victims}, "limit of 500,000 victims"),
        ("place", PLACE | {"Pod": large}, "limit of 4 MiB"),
    ]:
        assert message in (await server.verb(verb, io.BytesIO(json.dumps(body).encode())))[1]["Error"]


async def test_nesting_is_limited_and_brackets_in_text_do_not_count(server):
    def pod(depth):
        text = {"a": "[{" * 999, "b": '\\"[' * 999, "c": "\\", "d": "]" * 999}
        return b.pod("p", annotations=text) | {"x": json.loads("[" * (depth - 1) + "]" * (depth - 1))}

    assert (await server.verb("filter", PLACE | {"Pod": pod(MAX_NESTING)}))[1]["NodeNames"] == ["n1"]
    assert "256 levels" in (await server.verb("filter", PLACE | {"Pod": pod(MAX_NESTING + 1)}))[1]["Error"]
    assert (await server.admin("classify", {"pod": pod(MAX_NESTING - 1)}))[0] == 200
    assert "256 levels" in (await server.admin("classify", {"pod": pod(MAX_NESTING)}))[1]["message"]


async def test_each_port_has_its_own_share_of_requests(small_shares, server, monkeypatch):
    waiting, release = [], asyncio.Event()

    def held(method):
        async def call(*arguments):
            waiting.append(method)
            await release.wait()
            return await method(*arguments)

        return call

    monkeypatch.setattr(server.engine, "classify", held(server.engine.classify))
    monkeypatch.setattr(server.engine, "filter", held(server.engine.filter))
    with Client(str(server.addresses.grpc)) as client:
        calls = [server.admin("classify", {"pod": POD}) for _ in range(2)]
        admitted = [asyncio.gather(*calls, *(to_thread(client.classify, POD) for _ in range(2)))]
        await eventually(lambda: len(waiting) == 4)
        assert (await server.admin("stats"))[0] == 429
        with pytest.raises(ClientError, match="limit of 2 requests"):
            await to_thread(client.stats)
        assert await places(server)

        admitted.append(asyncio.gather(*(server.verb("filter", PLACE) for _ in range(2))))
        await eventually(lambda: len(waiting) == 6)
        assert await server.verb("place", PLACE) == (
            200,
            {"Error": "eqclass is at its limit of 2 requests at once"},
        )
        assert (await server.session.get(f"http://{server.addresses.listen}/healthz")).status == 200

        release.set()
        await asyncio.gather(*admitted)
        assert (await to_thread(client.stats)).synced
    assert await places(server)


@pytest.mark.parametrize("port", PATHS)
async def test_stalled_clients_give_way_to_the_scheduler(small_shares, server, connect, port):
    body = json.dumps(PLACE).encode()
    request, answer = head("listen", len(body)) + body, b'"NodeNames":["n1"]'
    kept_reader, kept_writer = await connect("listen", request)
    await kept_reader.readuntil(answer)

    stalled = [await connect(port, sent) for sent in (b"", b"POST /fil", head(port, 100) + b"{") * 8]
    await until_closed(stalled[0][0])

    kept_writer.write(request)
    assert await kept_reader.readuntil(answer)
    assert await places(server)
    assert (await server.admin("stats"))[0] == 200
    assert await server.refused(port, "busy") >= 16


async def test_stalled_grpc_calls_take_no_share(small_shares, server, channel):
    stalled = [channel.stream_unary("/eqclass.v1.Eqclass/Classify")() for _ in range(3)]
    stats = eqclass_pb2_grpc.EqclassStub(channel).Stats
    assert (await stats(eqclass_pb2.StatsRequest())).synced
    assert not any(call.done() for call in stalled)


async def test_a_stalled_upload_makes_room_for_a_newer_one(small_shares, server, connect):
    reader, writer = await connect("listen", head("listen", MIB) + b" " * 700_000)
    await writer.drain()
    assert await places(server)

    _, answer = await server.verb("filter", json.dumps(PLACE) + " " * 900_000)
    assert answer["NodeNames"] == ["n1"]
    await until_closed(reader)
    assert await server.refused("listen", "busy") == 1


async def test_a_transfer_that_stalls_either_way_is_dropped_and_an_idle_connection_is_not(
    server, connect, monkeypatch
):
    assert await places(server)
    idle, _ = await connect("listen")
    # The answer repeats the node, and is more than the sockets' buffers take.
    body = json.dumps({"Pod": POD, "Nodes": {"items": [b.node("n1") | {"x": "x" * 24 * MIB}]}}).encode()
    slow_reader, _ = await connect("listen", head("listen", len(body)) + body)
    await slow_reader.readline()
    stalled = [await connect("listen", sent) for sent in (b"POST /fil", head("listen", 100) + b"{")]
    assert await places(server)

    monkeypatch.setattr(limits, "TRANSFER_SECONDS", 0)
    for reader, _ in stalled:
        await until_closed(reader)
    assert await server.refused("listen", "stalled") == 3
    assert not idle.at_eof()
