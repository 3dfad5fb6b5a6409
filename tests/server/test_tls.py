"""TLS and mutual TLS on every port."""

import asyncio
import shutil
import socket
import ssl
from asyncio import to_thread

import aiohttp
import pytest

from extender.client import Client, Unavailable
from extender.server.transport import keyring, limits
from extender.server.transport.access import Access
from tests.certificates import SERVICE, Certificates
from tests.kube.fakes import eventually

PATHS = {"listen": "/healthz", "admin": "/v1/stats", "probes": "/healthz"}
EVERY_PORT = {*PATHS, "grpc"}


@pytest.fixture
def ours(tmp_path):
    return Certificates(tmp_path / "ours")


@pytest.fixture
def access(ours, request, monkeypatch):
    monkeypatch.setattr(keyring, "POLL_SECONDS", 0.01)
    options = {"client_ca": ours.ca} | getattr(request, "param", {})
    return Access(ours.cert, ours.key, **options)


async def open_ports(server, trusted=None, identity=None):
    """Those that answer this client. Without `trusted` it does not speak TLS."""
    answered = set()
    scheme, context = ("https", trusted.context(identity)) if trusted else ("http", True)
    async with aiohttp.ClientSession() as session:
        for port, path in PATHS.items():
            try:
                async with session.get(
                    f"{scheme}://{getattr(server.addresses, port)}{path}", ssl=context
                ) as got:
                    got.raise_for_status()
                answered.add(port)
            except aiohttp.ClientError:
                pass
    files = (identity.client_files() if identity else {}) | {"ca_file": trusted and trusted.ca}
    with Client(str(server.addresses.grpc), **files) as client:
        try:
            await to_thread(client.stats)
        except Unavailable:
            return answered
    return answered | {"grpc"}


@pytest.mark.parametrize("access", [{"client_ca": None}], indirect=True)
async def test_every_port_speaks_tls_and_nothing_else(server, ours, tmp_path):
    assert await open_ports(server, ours) == EVERY_PORT
    assert await open_ports(server) == set()
    assert await open_ports(server, Certificates(tmp_path / "other")) == set()


async def test_only_the_probes_answer_without_our_client_certificate(server, ours, tmp_path, caplog):
    assert await open_ports(server, ours, ours) == EVERY_PORT
    assert await open_ports(server, ours) == {"probes"}
    assert await open_ports(server, ours, Certificates(tmp_path / "other")) == {"probes"}
    assert "--listen refused 127.0.0.1: the TLS handshake failed: PEER_DID_NOT" in caplog.text


@pytest.mark.parametrize("access", [{"plaintext": frozenset({"listen", "probes"})}], indirect=True)
async def test_ports_can_be_left_in_plaintext(server, ours):
    assert await open_ports(server) == {"listen", "probes"}
    assert await open_ports(server, ours, ours) == {"admin", "grpc"}


async def test_rotation_reaches_every_port_and_cuts_no_connection(server, ours, tmp_path):
    old = Certificates(tmp_path / "old")
    shutil.copytree(ours.ca.parent, old.ca.parent, dirs_exist_ok=True)
    url, old_context = f"https://{server.addresses.listen}/healthz", old.context(old)
    await (await server.session.get(url, ssl=old_context)).read()
    with Client(str(server.addresses.grpc), **ours.client_files()) as client:
        await to_thread(client.stats)

        ours.renew()
        await eventually(lambda: server.keyring.certificates.key == ours.key.read_bytes())

        assert (await to_thread(client.stats)).synced
    assert await open_ports(server, ours, ours) == EVERY_PORT
    assert await open_ports(server, ours, old) == {"probes"}
    assert await open_ports(server, old, ours) == set()
    assert (await server.session.get(url, ssl=old_context)).status == 200


@pytest.mark.parametrize("access", [{"plaintext": frozenset({"probes"})}], indirect=True)
async def test_a_bad_rotation_keeps_the_old_certificate_and_shows(server, ours, caplog):
    good = ours.key.read_bytes()
    ours.key.write_bytes(ours.client_key.read_bytes())
    await eventually(lambda: "keeping the certificates in use" in caplog.text)

    assert await open_ports(server, ours, ours) == EVERY_PORT - {"probes"}
    assert "eqclass_credentials_last_reload_successful 0.0" in (await server.page("metrics"))[1]
    assert caplog.text.count("KEY_VALUES_MISMATCH") == 1
    ours.key.write_bytes(good)
    await eventually(lambda: server.keyring.is_current)


async def test_the_client_checks_the_name_in_the_certificate(server, ours):
    with Client(str(server.addresses.grpc), server_name=SERVICE, **ours.client_files()) as client:
        assert (await to_thread(client.stats)).synced
    with (
        Client(str(server.addresses.grpc), server_name="other", **ours.client_files()) as client,
        pytest.raises(Unavailable),
    ):
        await to_thread(client.stats)


@pytest.mark.parametrize("access", [{"plaintext": frozenset({"probes"})}], indirect=True)
async def test_a_handshake_that_stalls_is_dropped(server, monkeypatch):
    monkeypatch.setattr(limits, "HANDSHAKE_SECONDS", 0.05)
    reader, writer = await asyncio.open_connection(*server.addresses.listen)
    assert await reader.read() == b""
    writer.close()
    assert await server.refused("listen", "stalled") == 1


@pytest.mark.parametrize("access", [{"client_ca": None}], indirect=True)
async def test_a_hello_that_arrives_before_the_accept_is_not_lost(server, ours):
    outgoing = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        ours.context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=SERVICE).do_handshake()
    with socket.create_connection(server.addresses.listen) as early:
        early.sendall(outgoing.read())
        assert await to_thread(early.recv, 1) == b"\x16"  # A handshake record.
