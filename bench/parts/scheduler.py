"""Plays the scheduler against an engine in process."""

import asyncio
import json
from collections.abc import Coroutine
from itertools import chain, count
from typing import Any, TypeVar

from msgspec import Raw

from bench.parts import objects
from bench.parts.objects import Size
from extender.kube.memory import MemoryCluster
from extender.manifests.snapshot import Snapshot
from extender.model.config import DEFAULT_CONFIG, Config
from extender.model.kinds import POD
from extender.scheduling.engine import Engine
from extender.scheduling.settings import Settings
from extender.server.extender.verbs import handle_place

T = TypeVar("T")

WINDOW = 100


def load_engine(size: Size, config: Config = DEFAULT_CONFIG) -> Engine:
    snapshot = Snapshot()
    for data in chain(objects.nodes(size), objects.running_pods(size)):
        snapshot.add(Raw(data), "generated")
    cluster = MemoryCluster(snapshot)
    # The clock stands still, so that no owner is due to be read again in the middle of a measurement.
    engine = Engine(cluster, Settings(config, live=False), clock=lambda: 0.0)
    cluster.feed(engine)
    return engine


def finish(call: Coroutine[Any, Any, T]) -> T:
    """These calls never wait, so timing them needs no event loop."""
    try:
        call.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("the call waited")


class Scheduler:
    """Offers a moving window, and reports each placed pod as bound before it sends the next."""

    def __init__(self, engine: Engine, size: Size, runner: asyncio.Runner) -> None:
        self._engine, self._size, self._runner = engine, size, runner
        self._serial = count()
        self._pod = self._answer = b""
        self.placed: list[bytes] = []

    def request(self, template: bytes) -> bytes:
        self._confirm()
        number = next(self._serial)
        self._pod = template.replace(b"POD", b"new-%d-%d" % (id(self), number))
        if number == 0:
            # Reads the owner, as the watch would have made us do.
            self._runner.run(self._engine.classify(POD.decode(self._pod)))
        names = [objects.node_name((number * WINDOW + n) % self._size.nodes) for n in range(WINDOW)]
        return b'{"Pod":%s,"Nodes":null,"NodeNames":%s}' % (self._pod, json.dumps(names).encode())

    def place(self, body: bytes) -> None:
        self._answer = finish(handle_place(self._engine, body))

    def clean_up(self) -> None:
        self._confirm()
        for pod in self.placed:
            self._engine.remove(POD.decode(pod))

    def _confirm(self) -> None:
        if self._answer:
            (node,) = json.loads(self._answer)["NodeNames"]
            self.placed.append(objects.bound(self._pod, node))
            self._engine.put(POD.decode(self.placed[-1]))
            self._answer = b""
