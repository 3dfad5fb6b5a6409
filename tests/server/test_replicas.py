"""Invalidations reach every replica, from the client and from the command."""

import json
import socket
from asyncio import to_thread
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from devkit import builders as b
from devkit import free_port
from extender.cli.invalidate import invalidate
from extender.cli.options import Format
from extender.client import BadRequest, Client, ReplicasFailed
from extender.client.json_client import call_admin
from extender.model.address import Address, Addresses
from extender.model.errors import BadInput, Failure
from extender.server.listeners import listening
from extender.server.transport.access import Access
from extender.server.transport.keyring import Keyring
from tests.certificates import SERVICE, Certificates
from tests.driver import World

HOSTS = ("127.0.0.1", "127.0.0.2")
DEAD_HOST = "127.0.0.3"


@pytest.fixture
async def service(tmp_path, monkeypatch):
    """A headless Service's two replicas, with mutual TLS and a token. Only the second has a cached class."""
    files, token = Certificates(tmp_path), tmp_path / "token"
    files.renew([SERVICE])
    token.write_text("secret")
    for name, path in {"token_file": token, **files.client_files()}.items():
        monkeypatch.setenv(f"EQCLASS_{name.upper()}", str(path))

    records, look_up = [*HOSTS, "::1"], socket.getaddrinfo

    def resolve(host, *arguments, **options):
        hosts = records if host == SERVICE else [host]
        return [found for each in hosts for found in look_up(each, *arguments, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    worlds, admin, grpc = [World(b.node("n1")) for _ in HOSTS], free_port(), free_port()
    await worlds[1].filter(b.pod("p"))
    async with AsyncExitStack() as stack:
        for host, world in zip(HOSTS, worlds, strict=True):
            addresses = Addresses(*(Address(host, port) for port in (0, admin, grpc)))
            keyring = Keyring(Access(files.cert, files.key, files.ca, token_file=token))
            await stack.enter_async_context(listening(world.engine, addresses, keyring=keyring))
        yield SimpleNamespace(
            records=records,
            admin=admin,
            grpc=grpc,
            generations=lambda: [world.engine.stats().generation for world in worlds],
        )


async def test_the_client_reaches_whatever_the_name_resolves_to_now(service):
    with Client(f"{SERVICE}:{service.grpc}") as client:
        assert (await to_thread(client.invalidate, all=True)).invalidated == 1
        assert service.generations() == [1, 1]
        with pytest.raises(BadRequest, match="unknown node"):
            await to_thread(client.invalidate, nodes=["n9"])

        service.records.append(DEAD_HOST)
        with pytest.raises(ReplicasFailed, match=f"1 of 3 replicas failed: {DEAD_HOST}") as raised:
            await to_thread(client.invalidate, all=True)
    assert raised.value.reached == [f"{host}:{service.grpc}" for host in HOSTS]
    assert list(raised.value.failed) == [f"{DEAD_HOST}:{service.grpc}"]
    assert service.generations() == [2, 2]


async def test_of_several_addresses_all_are_invalidated_once_and_one_is_asked(service):
    addresses = [f"{host}:{service.grpc}" for host in (DEAD_HOST, *HOSTS, *HOSTS)]
    with Client(addresses, server_name=SERVICE) as client:
        assert (await to_thread(client.stats)).nodes == 1
        with pytest.raises(ReplicasFailed):
            await to_thread(client.invalidate, all=True)
    assert service.generations() == [1, 1]


async def test_the_command_reports_each_replica(service, capsys):
    name, dead = f"https://{SERVICE}:{service.admin}", f"{DEAD_HOST}:{service.admin}"
    await to_thread(invalidate, everything=True, admin=[name])
    assert capsys.readouterr().out.splitlines() == [
        f"{HOSTS[0]}:{service.admin}: Invalidated results of 0 classes; generation 1.",
        f"{HOSTS[1]}:{service.admin}: Invalidated results of 1 class; generation 1.",
    ]

    with pytest.raises(Failure, match=f"1 of 3 replicas failed.*\n  {dead}: cannot reach"):
        await to_thread(invalidate, everything=True, admin=[dead, name], output=Format.JSON)
    printed = json.loads(capsys.readouterr().out)
    assert (len(printed["replicas"]), list(printed["failed"])) == (2, [dead])
    assert service.generations() == [2, 2]

    with pytest.raises(BadInput, match="HOST:PORT"):
        await to_thread(invalidate, everything=True, admin=[name, "typo"])
    assert service.generations() == [2, 2]


@pytest.mark.parametrize(
    ("scheme", "unset", "hint"),
    [
        ("http", [], "start the address with https://"),
        ("https", ["CA_FILE"], "see EQCLASS_CA_FILE"),
        ("https", ["CERT_FILE", "KEY_FILE"], "see EQCLASS_CERT_FILE"),
        ("https", ["KEY_FILE"], "go together"),
        ("https", ["TOKEN_FILE"], "set EQCLASS_TOKEN_FILE"),
    ],
)
async def test_a_command_says_which_credential_it_lacks(service, monkeypatch, scheme, unset, hint):
    for name in unset:
        monkeypatch.delenv(f"EQCLASS_{name}")
    with pytest.raises((Failure, BadInput), match=hint):
        await to_thread(call_admin, f"{scheme}://{SERVICE}:{service.admin}", "/v1/stats")


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_command_that_is_pointed_at_a_grpc_port_with_tls_says_so(service, scheme):
    with pytest.raises(Failure, match="--grpc port") as raised:
        await to_thread(call_admin, f"{scheme}://{SERVICE}:{service.grpc}", "/v1/stats")
    assert str(raised.value).isprintable()
