import ssl

import pytest
import trustme
from aiohttp import web

from extender.model.errors import BadField, Unavailable
from tests.unit.test_delegates import Extender, pod
from tests.unit.test_rules import config


@pytest.fixture
async def serve(tmp_path, monkeypatch):
    """Serves over TLS. The working directory has the files of a `right` and a `wrong` authority."""
    monkeypatch.chdir(tmp_path)
    authorities = {"right": trustme.CA(), "wrong": trustme.CA()}
    for name, authority in authorities.items():
        client = authority.issue_cert("eqclass.example.com")
        authority.cert_pem.write_to_path(f"{name}-ca.pem")
        client.cert_chain_pems[0].write_to_path(f"{name}.crt")
        client.private_key_pem.write_to_path(f"{name}.key")
    extender, app = Extender(), web.Application()
    app.router.add_post("/filter", extender.filter)
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()

    async def serve(identity="127.0.0.1", mutual=False):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authorities["right"].issue_cert(identity).configure_cert(context)
        if mutual:
            authorities["right"].configure_trust(context)
            context.verify_mode = ssl.CERT_REQUIRED
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
        extender.url = f"https://127.0.0.1:{runner.addresses[0][1]}/filter"
        return extender

    yield serve
    for world in extender.worlds:
        await world.engine.reconfigure(config())
    await runner.cleanup()


TRUSTING = {"caFile": "right-ca.pem"}
NAMED = {"identity": "licences.example.com"}


@pytest.mark.parametrize(
    ("server", "tls"),
    [
        ({}, TRUSTING),
        (NAMED, TRUSTING | {"serverName": "licences.example.com"}),
        ({"mutual": True}, TRUSTING | {"certFile": "right.crt", "keyFile": "right.key"}),
    ],
    ids=["tls", "server name", "mutual"],
)
async def test_it_is_asked_over_tls(serve, server, tls):
    extender = await serve(**server)
    assert (await extender.world(tls=tls).filter(pod())).nodes == ["n1"]


@pytest.mark.parametrize(
    ("server", "tls", "message"),
    [
        ({}, {"caFile": "wrong-ca.pem"}, "CERTIFICATE_VERIFY_FAILED"),
        ({}, None, "CERTIFICATE_VERIFY_FAILED"),
        (NAMED, TRUSTING, "mismatch"),
        ({"mutual": True}, TRUSTING, ""),
        ({"mutual": True}, TRUSTING | {"certFile": "wrong.crt", "keyFile": "wrong.key"}, ""),
    ],
    ids=["wrong CA", "system CAs", "wrong name", "no client certificate", "wrong client certificate"],
)
async def test_without_trust_no_pod_reaches_it(serve, server, tls, message):
    extender = await serve(**server)
    with pytest.raises(Unavailable, match=f"licences gave no answer: .*{message}"):
        await extender.world(tls=tls).filter(pod())
    assert extender.requests == []


@pytest.mark.parametrize(
    ("tls", "message"),
    [
        ({"keyFile": "right.key"}, "keyFile` needs"),
        ({"certFile": "right.crt", "keyFile": "wrong.key"}, "cannot use right.crt with wrong.key"),
    ],
)
async def test_a_key_without_its_certificate_is_a_load_error(serve, tls, message):
    extender = await serve()
    with pytest.raises(BadField, match=message):
        extender.world(tls=tls)
