"""Follows every kind at once, and tells the engine when it has them all."""

import asyncio
import logging
from functools import partial

from extender.kube.client import Client
from extender.kube.pod_groups import PodGroupFollower
from extender.kube.reflector import Reflector
from extender.kube.sink import Sink
from extender.model.kinds import KINDS

log = logging.getLogger(__name__)


async def follow_cluster(client: Client, sink: Sink) -> None:
    """Runs until cancelled."""
    unlisted = {*KINDS, "PodGroup"}

    def on_listed(name: str, listed: bool) -> None:
        was_synced = not unlisted
        (unlisted.discard if listed else unlisted.add)(name)
        if was_synced != (not unlisted):
            sink.set_synced(not unlisted)
            log.info("out of sync" if unlisted else "synced")

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(PodGroupFollower(client, sink, partial(on_listed, "PodGroup")).run())
        for name, kind in KINDS.items():
            tasks.create_task(Reflector(client, kind, sink, partial(on_listed, name)).run())
