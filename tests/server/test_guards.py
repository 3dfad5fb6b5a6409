"""The token, the checks that keep web pages out, and what errors and logs may quote."""

import asyncio
import json
from asyncio import to_thread

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from devkit import builders as b
from extender.client import Client, Unauthenticated
from extender.server.transport import keyring
from extender.server.transport.access import Access
from tests.kube.fakes import eventually
from tests.server.conftest import JSON

SECRET = "hunter2-secret"
PLACE = {"Pod": b.pod("p"), "NodeNames": ["n1"]}
WRITES = {"listen": ("/place", PLACE), "admin": ("/v1/invalidate", {"all": True})}
READS = {"listen": "/metrics", "admin": "/v1/stats", "probes": "/metrics"}


@pytest.fixture
def token_file(tmp_path, monkeypatch):
    monkeypatch.setattr(keyring, "POLL_SECONDS", 0.01)
    (tmp_path / "token").write_text(f"{SECRET}\n")
    return tmp_path / "token"


@pytest.fixture
def access(request):
    wants_token = "token_file" in request.fixturenames
    token_file = request.getfixturevalue("token_file") if wants_token else None
    return Access(token_file=token_file, hosts=frozenset({"Eqclass.example.com"}))


async def status(server, port, path, headers=None, body=None, method=None):
    url, data = f"http://{getattr(server.addresses, port)}{path}", body and json.dumps(body)
    method = method or ("POST" if body else "GET")
    async with server.session.request(
        method, url, data=data, headers=headers, skip_auto_headers=["Content-Type"]
    ) as response:
        return response.status


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def test_the_admin_port_wants_the_token_and_the_others_do_not(token_file, server):
    before = server.engine.stats()
    for headers in ({}, bearer(""), bearer(SECRET[:-1]), bearer("é"), {"Authorization": f"Basic {SECRET}"}):
        assert await status(server, "admin", "/v1/invalidate", JSON | headers, {"all": True}) == 401
    assert await server.admin("stats") == (401, {"code": 16, "message": keyring.BAD_TOKEN})
    assert server.engine.stats() == before
    assert await server.refused("admin", "token") == 6

    assert await status(server, "admin", "/v1/stats", bearer(SECRET)) == 200
    assert (await server.verb("place", PLACE))[1]["NodeNames"] == ["n1"]


async def test_the_page_needs_no_token_but_its_data_does(token_file, server):
    assert await status(server, "admin", "/", {"Sec-Fetch-Site": "cross-site"}) == 200
    assert await status(server, "admin", "/ui/static/absent.js") == 404
    assert await status(server, "admin", "/ui/anything") == 401
    assert await status(server, "admin", "/", JSON, {"a": 1}) == 401


async def test_grpc_wants_the_token_for_all_but_health(token_file, server, channel):
    with Client(str(server.addresses.grpc)) as client, pytest.raises(Unauthenticated, match="bearer token"):
        await to_thread(client.invalidate, all=True)
    assert server.engine.stats().generation == 0
    listing = [reflection_pb2.ServerReflectionRequest(list_services="")]
    reflect = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo
    # Nothing is written: grpc.aio reports INTERNAL when a write loses the race with the refusal.
    assert await reflect(timeout=10).code() == grpc.StatusCode.UNAUTHENTICATED

    assert await reflect(listing, metadata=[("authorization", f"Bearer {SECRET}")]).read()
    health = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert health.status == health.SERVING


async def test_tokens_rotate_on_both_sides(token_file, server, caplog):
    with Client(str(server.addresses.grpc), token_file=token_file) as client:
        await to_thread(client.stats)
        token_file.write_text(f"new\r\n{SECRET}\r\n")
        await eventually(lambda: server.keyring.accepts("Bearer new"))
        assert await status(server, "admin", "/v1/stats", bearer(SECRET)) == 200

        token_file.write_text("new")
        await eventually(lambda: not server.keyring.accepts(f"Bearer {SECRET}"))
        assert (await to_thread(client.stats)).synced

    token_file.write_text("")
    await eventually(lambda: "holds no token" in caplog.text)
    assert await status(server, "admin", "/v1/stats", bearer("")) == 401
    assert await status(server, "admin", "/v1/stats", bearer("new")) == 200


@pytest.mark.parametrize("port", READS)
async def test_a_rebound_name_is_refused_and_names_in_a_cluster_are_not(server, port):
    for host in (
        *("localhost:9000", "127.0.0.1:8888", "10.1.2.3:8891", "[::1]:8888", "[fd00::5]", "eqclass:8888"),
        *(
            "eqclass.kube-system:80",
            "eqclass.default",
            "eqclass.apps.svc",
            "a.eqclass.apps.svc.cluster.local.:1",
        ),
        "eqclass.EXAMPLE.com:443",
    ):
        assert await status(server, port, READS[port], {"Host": host}) == 200, host
    for host in (
        "example.com",
        "127.0.0.1.example.com:8888",
        "a.svc.example.com",
        "example.xn--p1ai",
        "a.com.",
    ):
        assert await status(server, port, READS[port], {"Host": host}) == 421, host


@pytest.mark.parametrize("port", WRITES)
async def test_what_another_web_page_can_send_changes_nothing(server, port):
    (path, body), before = WRITES[port], server.engine.stats()
    for headers, expected in [
        (JSON | {"Origin": "https://example.com"}, 403),
        (JSON | {"Origin": "http://127.0.0.1:1"}, 403),
        (JSON | {"Origin": "null"}, 403),
        (JSON | {"Host": "example.com", "Origin": "http://example.com"}, 421),
        ({"Content-Type": "text/plain; application/json"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({}, 415),
    ]:
        assert await status(server, port, path, headers, body) == expected, headers
    assert await status(server, port, path, {"Origin": "https://example.com"}, method="OPTIONS") == 403
    assert await status(server, port, READS[port], {"Sec-Fetch-Site": "same-site"}) == 403
    assert server.engine.stats() == before

    assert await status(server, port, path, {"Content-Type": "Application/JSON; charset=utf-8"}, body) == 200
    assert server.engine.stats() != before


async def test_only_the_admin_port_has_a_page_of_its_own(server):
    for port, expected in (("admin", 200), ("listen", 403)):
        own = {"Host": "localhost:9000", "Origin": "http://localhost:9000", "Sec-Fetch-Site": "same-origin"}
        assert await status(server, port, WRITES[port][0], JSON | own, WRITES[port][1]) == expected


async def test_the_probes_port_has_nothing_else(server):
    for port in ("probes", "listen"):
        for path in ("/healthz", "/readyz", "/metrics"):
            assert await status(server, port, path) == 200
    for path in ("/place", "/bind", "/v1/invalidate"):
        assert await status(server, "probes", path, JSON, PLACE) == 404
    assert await status(server, "listen", "/place") == 405


async def test_no_token_or_env_is_quoted(token_file, server, caplog):
    caplog.set_level("DEBUG", "extender")
    container = b.container(cpu="lots") | {"env": [{"name": "PASSWORD", "value": SECRET}]}
    pod = b.pod("p", containers=[container])
    answers = [
        await server.verb("place", {"Pod": pod, "NodeNames": ["n1"]}),
        await server.verb("preempt", json.dumps({"Pod": pod}).split(SECRET)[0] + SECRET),
    ]
    for route in ("classify", "invalidate"):
        url = f"http://{server.addresses.admin}/v1/{route}"
        async with server.session.post(url, json={"pod": pod}, headers=bearer(SECRET)) as response:
            answers.append((response.status, await response.text()))
    assert [each[0] for each in answers] == [200, 400, 400, 400]
    await status(server, "admin", f"/v1/stats?token={SECRET}", bearer(f"{SECRET}x"))
    for port, broken in (
        ("admin", f"GET / HTTP/1.1\r\nAuthorization: Bearer {SECRET}\0\r\n\r\n"),
        ("listen", f"POST /place HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n{SECRET}\r\n"),
    ):
        reader, writer = await asyncio.open_connection(*getattr(server.addresses, port))
        writer.write(broken.encode())
        assert b" 400 " in await reader.readline()
        writer.close()
        assert await server.refused(port, "malformed") == 1

    assert SECRET not in str(answers) + caplog.text
