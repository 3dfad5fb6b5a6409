import pytest
from aiohttp import web

from extender.kube.backoff import Backoff
from extender.kube.client import Client
from extender.kube.credentials import Credentials
from tests.kube.fakes import Recorder, ScriptedApi, write_kubeconfig


@pytest.fixture
def sink():
    return Recorder()


@pytest.fixture
async def client(cluster):
    async with Client(await Credentials.find(cluster.kubeconfig)) as client:
        yield client


@pytest.fixture
async def scripted():
    api = ScriptedApi()
    runner = web.ServerRunner(web.Server(api.handle, handler_cancellation=True), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    api.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    yield api
    await runner.cleanup()


@pytest.fixture
async def scripted_client(scripted, tmp_path):
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", {"server": scripted.url}, {"token": "test"})
    async with Client(await Credentials.find(kubeconfig)) as client:
        yield client


@pytest.fixture
def pauses(monkeypatch):
    """The back-off pauses that were asked for. Each is cut to 10 ms."""
    asked = []
    next_pause = Backoff.next_pause
    monkeypatch.setattr(Backoff, "next_pause", lambda self: asked.append(next_pause(self)) or 0.01)
    return asked
