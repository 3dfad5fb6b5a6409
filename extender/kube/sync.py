"""Follows every kind at once, and tells the engine whether it has them all and how fresh they are."""

import asyncio
import logging
import time
from functools import partial

from extender.kube.client import Client
from extender.kube.optional_kinds import OptionalKindFollower
from extender.kube.pod_groups import PodGroupFollower
from extender.kube.reflector import Reflector
from extender.kube.sink import Sink
from extender.model.kinds import REQUIRED_KINDS

log = logging.getLogger(__name__)

# Long enough to replace one dead watch and see the next through: 8 s and 5 s.
OUT_OF_TOUCH_SECONDS = 15.0
# To be in sync again, the next proof must be due within that limit. After a slow list it may not be.
_SHARE_TO_RESUME = 0.6
_CHECK_SECONDS = 0.25


async def follow_cluster(client: Client, sink: Sink) -> None:
    """Runs until cancelled."""
    unlisted, synced = {*REQUIRED_KINDS, "PodGroup", "optional"}, False

    def on_listed(name: str, listed: bool) -> None:
        (unlisted.discard if listed else unlisted.add)(name)
        report()

    def report() -> None:
        nonlocal synced
        optional.report(OUT_OF_TOUCH_SECONDS)
        oldest = min(reflectors, key=lambda name: reflectors[name].current_at)
        sink.watch_age_seconds = age = time.monotonic() - reflectors[oldest].current_at
        limit = OUT_OF_TOUCH_SECONDS * (1 if synced else _SHARE_TO_RESUME)
        if synced == (not unlisted and age <= limit):
            return
        synced = not synced
        sink.set_synced(synced)
        if synced:
            log.info("synced")
        elif unlisted:
            log.info("out of sync")
        else:
            log.warning("out of sync: the %s watch has been out of touch for %.0f s", oldest, age)

    reflectors = {
        name: Reflector(client, kind, sink, partial(on_listed, name)) for name, kind in REQUIRED_KINDS.items()
    }
    optional = OptionalKindFollower(client, sink, partial(on_listed, "optional"))
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(optional.run())
        # Pod groups do not count towards the age: only gangs need them.
        tasks.create_task(PodGroupFollower(client, sink, partial(on_listed, "PodGroup")).run())
        for reflector in reflectors.values():
            tasks.create_task(reflector.run())
            tasks.create_task(reflector.take_checkpoints())
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            report()
