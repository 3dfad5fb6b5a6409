"""A scripted API server, for the faults that a real one cannot be made to show, and a recording sink."""

import asyncio
import json
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import yaml
from aiohttp import web

Reply = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Recorder:
    def __init__(self) -> None:
        self.objects: dict[str, object] = {}
        self.sync_changes: list[bool] = []
        self.watch_age_seconds = 0.0

    def put(self, obj) -> None:
        self.objects[obj.metadata.uid] = obj

    def remove(self, obj) -> None:
        self.objects.pop(obj.metadata.uid, None)

    def begin_list(self, kind) -> None:
        pass

    def retain(self, kind, uids) -> None:
        for uid, obj in list(self.objects.items()):
            if type(obj).__name__ == kind.name and uid not in uids:
                del self.objects[uid]

    def set_synced(self, synced: bool) -> None:
        self.sync_changes.append(synced)

    def named(self, kind: str) -> dict:
        return {obj.metadata.name: obj for obj in self.objects.values() if type(obj).__name__ == kind}


class ScriptedApi:
    """Each request for `path` takes the next reply. After the script, lists are empty and watches quiet."""

    def __init__(self) -> None:
        self.path = "/api/v1/pods"
        self.replies: deque[Reply] = deque()
        self.requests: list[web.Request] = []
        self.url = ""

    def script(self, *replies: Reply) -> None:
        self.replies.extend(replies)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if request.path.startswith(self.path):
            self.requests.append(request)
            if self.replies:
                return await self.replies.popleft()(request)
        return await (stream(then="hang") if "watch" in request.query else page())(request)

    async def settled(self) -> None:
        """Until the script is used up and the next request has come."""
        count = len(self.requests) + len(self.replies) + 1
        await eventually(lambda: len(self.requests) >= count)

    def calls(self) -> list[str]:
        return [
            f"watch {query['resourceVersion']}"
            if "watch" in query
            else f"list {query.get('continue', '')}".strip()
            for query in (request.query for request in self.requests)
        ]


def answer(body: object, code: int = 200, headers: dict | None = None) -> Reply:
    async def reply(_: web.Request) -> web.Response:
        return web.json_response(body, status=code, headers=headers)

    return reply


def page(*items: dict, version: str = "10", more: str = "") -> Reply:
    return answer({"metadata": {"resourceVersion": version, "continue": more}, "items": items})


def failure(code: int, retry_after: int | None = None, **fields: object) -> Reply:
    headers = None if retry_after is None else {"Retry-After": str(retry_after)}
    return answer({"kind": "Status", "code": code, "message": f"scripted {code}", **fields}, code, headers)


def stream(*chunks: bytes | asyncio.Event, then: str = "end") -> Reply:
    """Waits at each Event. `then` is "end", "hang" or "break"."""

    async def reply(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse()
        await response.prepare(request)
        for chunk in chunks:
            await (chunk.wait() if isinstance(chunk, asyncio.Event) else response.write(chunk))
            await asyncio.sleep(0.001)
        if then == "hang":
            await asyncio.Event().wait()
        if then == "break":
            request.transport.close()
        return response

    return reply


def event(change: str, obj: dict, version: str) -> bytes:
    obj = obj | {"metadata": obj.get("metadata", {}) | {"resourceVersion": version}}
    return json.dumps({"type": change, "object": obj}, ensure_ascii=False).encode() + b"\n"


EXPIRED = event("ERROR", {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}, "")


# An exec plugin that hands out the token in the file named by its argument.
PLUGIN = """
import json, pathlib, sys
status = {"token": pathlib.Path(sys.argv[1]).read_text(), "expirationTimestamp": "2999-01-01T00:00:00Z"}
version = "client.authentication.k8s.io/v1"
print(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
"""


def real_cluster(plane):
    return {"server": plane.api_server.url, "certificate-authority": str(plane.certificate)}


def exec_user(*arguments):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
    return {"exec": plugin | {"args": ["-c", *map(str, arguments)]}}


def write_kubeconfig(path: Path, cluster: dict, user: dict) -> Path:
    config = {
        "clusters": [{"name": path.name, "cluster": cluster}],
        "users": [{"name": path.name, "user": user}],
        "contexts": [{"name": path.name, "context": {"cluster": path.name, "user": path.name}}],
        "current-context": path.name,
    }
    path.write_text(yaml.safe_dump(config))
    return path


async def eventually(condition: Callable[[], object], seconds: float = 20) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.005)


@asynccontextmanager
async def background(work: Coroutine) -> AsyncIterator[None]:
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
