import json
from dataclasses import dataclass

import aiohttp
import grpc
import msgspec
import pytest
import uvloop

from devkit import builders as b
from extender.kube.memory import MemoryCluster
from extender.manifests.snapshot import Snapshot
from extender.model.address import Address
from extender.scheduling.engine import Engine
from extender.scheduling.settings import Settings
from extender.server.listeners import Addresses, listening
from extender.server.transport.access import Access
from extender.server.transport.keyring import Keyring

JSON = {"Content-Type": "application/json"}


def pytest_asyncio_loop_factories():
    """As `serve` runs. The two loops differ in how they treat TLS and lost connections."""
    return {"uvloop": uvloop.new_event_loop}


@dataclass
class Server:
    engine: Engine
    addresses: Addresses
    session: aiohttp.ClientSession
    keyring: Keyring

    async def verb(self, name, body):
        return await self._call(f"http://{self.addresses.listen}/{name}", body)

    async def admin(self, name, body=None):
        return await self._call(f"http://{self.addresses.admin}/v1/{name}", body)

    async def page(self, name):
        async with self.session.get(f"http://{self.addresses.probes}/{name}") as response:
            return response.status, await response.text()

    async def refused(self, port, reason):
        """As counted in the metrics."""
        sample = f'eqclass_requests_refused_total{{port="{port}",reason="{reason}"}} '
        lines = (await self.page("metrics"))[1].splitlines()
        return sum(float(line.removeprefix(sample)) for line in lines if line.startswith(sample))

    async def _call(self, url, body):
        """The status and the decoded answer. A dict is sent as JSON, anything else as it is."""
        data = json.dumps(body) if isinstance(body, dict) else body
        method = "GET" if body is None else "POST"
        async with self.session.request(method, url, data=data, headers=JSON) as response:
            return response.status, await response.json()


@pytest.fixture
def access():
    return Access()


@pytest.fixture
async def server(access):
    """n1 and n2 have 8 CPUs each, and `small` has 1, which the pod `filler` takes."""
    snapshot = Snapshot()
    nodes = [b.node("n1", zone="a"), b.node("n2", zone="b"), b.node("small", cpu=1)]
    for obj in [*nodes, b.pod("filler", cpu=1, node="small", uid="filler")]:
        snapshot.add(msgspec.Raw(msgspec.json.encode(obj)), "the fixture")
    cluster = MemoryCluster(snapshot)
    engine = Engine(cluster, Settings(live=False))
    cluster.feed(engine)
    wanted, keyring = Addresses(*[Address("127.0.0.1", 0)] * 4), Keyring(access)
    async with (
        listening(engine, wanted, {("GET", 200): 6}, keyring=keyring) as addresses,
        aiohttp.ClientSession() as session,
    ):
        yield Server(engine, addresses, session, keyring)


@pytest.fixture
async def channel(server):
    async with grpc.aio.insecure_channel(
        str(server.addresses.grpc), [("grpc.enable_http_proxy", 0)]
    ) as channel:
        yield channel
