"""A server in this process, on a cluster in memory, with someone to play the scheduler."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import msgspec

from extender.kube.memory import MemoryCluster
from extender.manifests.snapshot import Snapshot
from extender.model.address import Address
from extender.model.config import Config
from extender.scheduling.engine import Engine
from extender.scheduling.settings import Settings
from extender.server.listeners import Addresses, listening

ANY_PORT = Address("127.0.0.1", 0)


@dataclass
class Site:
    engine: Engine
    addresses: Addresses
    session: aiohttp.ClientSession

    @property
    def url(self):
        return f"http://{self.addresses.admin}/"

    async def data(self, route, status=200, **query):
        async with self.session.get(f"{self.url}ui/data/{route}", params=query) as response:
            assert response.status == status, await response.text()
            return await response.json()

    async def verb(self, name, body):
        async with self.session.post(f"http://{self.addresses.listen}/{name}", json=body) as response:
            return await response.json()

    async def schedule(self, pod, offered):
        """Returns the node that the pod was bound to, if any."""
        node = next(iter((await self.verb("place", {"Pod": pod, "NodeNames": offered}))["NodeNames"]), None)
        if node:
            names = {"PodNamespace": "namespace", "PodName": "name", "PodUID": "uid"}
            await self.verb(
                "bind", {key: pod["metadata"][name] for key, name in names.items()} | {"Node": node}
            )
        return node


def engine_on(objects, live=False, **config):
    snapshot = Snapshot()
    for obj in objects:
        snapshot.add(msgspec.Raw(msgspec.json.encode(obj)), "the scene")
    cluster = MemoryCluster(snapshot)
    engine = Engine(cluster, Settings(msgspec.convert(config_of(**config), Config), live=live))
    cluster.feed(engine)
    return engine


def config_of(**sections):
    return {"apiVersion": "eqclass.extender/v1", "kind": "Config", **sections}


@asynccontextmanager
async def serving(engine, admin=ANY_PORT):
    async with (
        listening(engine, Addresses(ANY_PORT, admin, ANY_PORT)) as addresses,
        aiohttp.ClientSession() as session,
    ):
        yield Site(engine, addresses, session)


async def poll_now(page):
    """As when the tab comes to the front, which spares the test the wait for the next poll."""
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
