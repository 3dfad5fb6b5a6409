"""The extender that is measured. Usage: slow.py PORT"""

import asyncio
import sys
from collections import Counter, defaultdict

from aiohttp import web

SECONDS_PER_NODE = 0.0002
WAITING = "waiting"
"""The app that is refused everywhere until a node is granted to it."""


def is_licensed(node: str) -> bool:
    return not node.endswith("3")


class Slow:
    def __init__(self) -> None:
        self._asked = defaultdict[str, Counter[str]](Counter)
        self._granted: set[str] = set()

    async def filter(self, request: web.Request) -> web.Response:
        arguments = await request.json()
        app, nodes = arguments["Pod"]["metadata"]["labels"]["app"], arguments["NodeNames"]
        self._asked[app].update(nodes)
        # Waiting, as for a database. Spinning would also take a core from the scheduler that calls it most.
        await asyncio.sleep(SECONDS_PER_NODE * len(nodes))
        passes = self._granted.__contains__ if app == WAITING else is_licensed
        refused = {node: "node(s) had no licence" for node in nodes if not passes(node)}
        return web.json_response(
            {"NodeNames": list(filter(passes, nodes)), "FailedAndUnresolvableNodes": refused}
        )

    async def grant(self, request: web.Request) -> web.Response:
        self._granted.add(request.match_info["node"])
        return web.Response()

    async def most_asked(self, _: web.Request) -> web.Response:
        return web.json_response({app: max(nodes.values(), default=0) for app, nodes in self._asked.items()})


def main(port: int) -> None:
    slow, app = Slow(), web.Application()
    app.router.add_post("/filter", slow.filter)
    app.router.add_post("/grant/{node}", slow.grant)
    app.router.add_get("/most-asked", slow.most_asked)
    web.run_app(app, host="127.0.0.1", port=port, access_log=None)


if __name__ == "__main__":
    main(int(sys.argv[1]))
