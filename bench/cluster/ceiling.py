"""The least that a Python extender in place mode must do: drain a pod watch, and return one node.

Usage: ceiling.py PORT KUBECONFIG
"""

import asyncio
import base64
import ssl
import sys
from pathlib import Path

import aiohttp
import msgspec
import uvloop
import yaml
from aiohttp import web


class Args(msgspec.Struct, rename="pascal"):
    node_names: list[str]


async def place(request: web.Request) -> web.Response:
    offered = msgspec.json.decode(await request.read(), type=Args).node_names
    return web.Response(body=msgspec.json.encode({"NodeNames": offered[:1]}), content_type="application/json")


async def empty(_: web.Request) -> web.Response:
    return web.json_response({})


async def serve(port: int, kubeconfig: dict) -> None:
    app = web.Application()
    app.add_routes([web.post("/place", place), web.post("/preempt", empty), web.get("/readyz", empty)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()

    cluster = kubeconfig["clusters"][0]["cluster"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    headers = {"Authorization": f"Bearer {kubeconfig['users'][0]['user']['token']}"}
    async with aiohttp.ClientSession(cluster["server"], headers=headers, raise_for_status=True) as session:
        while True:
            async with session.get("/api/v1/pods?limit=1", ssl=tls) as listed:
                version = (await listed.json())["metadata"]["resourceVersion"]
            path = f"/api/v1/pods?watch=1&resourceVersion={version}"
            async with session.get(path, ssl=tls, timeout=aiohttp.ClientTimeout()) as watch:
                async for _ in watch.content.iter_any():
                    pass
            await asyncio.sleep(0.05)


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), yaml.safe_load(Path(sys.argv[2]).read_text())))
