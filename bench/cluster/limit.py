"""The limit: binds alone, with no scheduler, no events and no thought for where a pod goes."""

import asyncio
import ssl
from collections.abc import Sequence

import aiohttp
import msgspec
import uvloop

from bench.cluster.owners import Replica
from bench.cluster.site import Site, node_name
from extender.scheduling.sending import MAX_IN_FLIGHT


def bind_all(site: Site, replicas: Sequence[Replica]) -> None:
    uvloop.run(_bind_all(site, replicas))


async def _bind_all(site: Site, replicas: Sequence[Replica]) -> None:
    plane, left = site.plane, enumerate(replicas)
    headers = {"Authorization": f"Bearer {plane.token}", "Content-Type": "application/json"}
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.certificate))

    async def work() -> None:
        for index, replica in left:
            target = {"kind": "Node", "name": node_name(index % len(site.nodes))}
            body = {
                "apiVersion": "v1",
                "kind": "Binding",
                "metadata": {"name": replica.name},
                "target": target,
            }
            path = site.api.path("Pod", replica.name, replica.template.namespace, "binding")
            async with session.post(path, data=msgspec.json.encode(body)) as response:
                await response.read()

    async with aiohttp.ClientSession(
        plane.api_server.url, headers=headers, connector=connector, raise_for_status=True
    ) as session:
        await asyncio.gather(*(work() for _ in range(MAX_IN_FLIGHT)))
