"""A watch arrives in pieces of any size, and may be damaged."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from itertools import pairwise

from aiohttp import web

from devkit import builders as b
from extender.kube.client import Client
from extender.kube.credentials import Access, Credentials
from extender.kube.reflector import Reflector
from extender.model.api_server import ApiError
from extender.model.kinds import POD
from tests.fuzz.mutations import damaged_bytes, damaged_value, randoms
from tests.kube.fakes import Recorder, event

TOKENS = [b"\n", b"\r\n", b"\xff", b"\x00", b'"', b"{", b"}", b"[" * 2000, b"\\ud800", b"null", b"\xc5"]
PODS = [
    b.pod(name, cpu=1, annotations={"note": "żółć\n\u2028"}, spread=[b.spread({"a": "b"})]) for name in "abc"
]
EVENTS = [
    *(event("ADDED", pod, str(version)) for version, pod in enumerate(PODS, 11)),
    event("BOOKMARK", {}, "14"),
    event("MODIFIED", b.pod("a", node="n1"), "15"),
    event("DELETED", PODS[1], "16"),
]


@asynccontextmanager
async def watcher():
    """Gives a function that plays pieces as one watch, and returns the pods and whether it ended well."""
    pieces = []

    async def serve(request):
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            for piece in list(pieces):
                await response.write(piece)
                for _ in range(3):  # For the client to read it before the next is sent.
                    await asyncio.sleep(0)
        return response

    async def watch(played):
        pieces[:] = played
        sink = Recorder()
        try:
            await Reflector(client, POD, sink, lambda listed: None)._watch()
        except ApiError:
            return sink.named("Pod"), False
        return sink.named("Pod"), True

    runner = web.ServerRunner(web.Server(serve), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        async with Client(Credentials(None, Access(f"http://127.0.0.1:{runner.addresses[0][1]}"))) as client:
            yield watch
    finally:
        await runner.cleanup()


def cut_up(random, data):
    cuts = sorted({0, len(data), *random.choices(range(len(data) + 1), k=random.randint(0, 30))})
    return [data[start:end] for start, end in pairwise(cuts)]


async def test_where_the_stream_is_cut_does_not_matter():
    async with watcher() as watch:
        pods, _ = await watch(EVENTS)
        assert {name: pod.spec.node_name for name, pod in pods.items()} == {"a": "n1", "c": ""}
        for random in randoms(100):
            whole = random.randint(1, len(EVENTS))
            unfinished = EVENTS[0][: random.randrange(len(EVENTS[0]))]
            pieces = cut_up(random, b"".join(EVENTS[:whole]) + unfinished)
            assert (await watch(pieces))[0] == (await watch(EVENTS[:whole]))[0]


async def test_a_damaged_event_ends_the_watch_or_spares_the_others():
    endings = set()
    async with watcher() as watch:
        for random in randoms(500):
            victim = random.choice(
                [event(change, PODS[1], "13") for change in ("ADDED", "DELETED", "BOOKMARK", "ERROR")]
            )
            if random.random() < 0.5:
                victim = json.dumps(damaged_value(random, json.loads(victim))).encode()
            else:
                victim = damaged_bytes(random, victim, TOKENS)
            pods, ended_well = await watch(cut_up(random, EVENTS[0] + victim + b"\n" + EVENTS[2]))
            assert "a" in pods
            assert ("c" in pods) == ended_well
            endings.add(ended_well)
    assert endings == {True, False}
