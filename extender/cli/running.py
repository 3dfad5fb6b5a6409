"""Puts a source of state, the engine and the ports together, and runs them as one process."""

import asyncio
import gc
import logging
import os
import resource
import signal
import threading
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import uvloop

from extender.cli.config_file import ConfigFile
from extender.cli.reloading import Reloader
from extender.cli.scheduler_limits import limits_at_start
from extender.kube.memory import MemoryCluster
from extender.manifests.snapshot import Snapshot
from extender.model.errors import Failure
from extender.scheduling.engine import Engine
from extender.scheduling.settings import Settings
from extender.server.listeners import Addresses, listening
from extender.server.metrics import Reloads
from extender.server.shadow_metrics import ShadowMetrics
from extender.server.transport.keyring import Keyring
from extender.server.transport.limits import PORT_LIMITS
from extender.shadow.observer import Shadow
from extender.shadow.read_only import ReadOnly

log = logging.getLogger(__name__)

# A full garbage collection holds the event loop and finds next to nothing. With Python's own thresholds a
# batch starts one every 2 s. With these, it takes two million new objects.
_COLLECTOR_THRESHOLDS = 5000, 3, 100

THREAD_GRACE_SECONDS = 2.0

Job = Callable[[], Coroutine[Any, Any, None]]


@dataclass(frozen=True)
class Setup:
    settings: Settings
    addresses: Addresses
    keyring: Keyring
    source: ConfigFile | None


def until_signalled(work: Coroutine[Any, Any, None]) -> None:
    async def run() -> None:
        task = asyncio.ensure_future(work)
        for ending in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(ending, task.cancel)
        try:
            with suppress(asyncio.CancelledError):
                await task
        except Failure:
            _exit_soon(1)
            raise
        log.info("stopped")
        _exit_soon(0)

    _allow_enough_files()
    uvloop.run(run())


def _allow_enough_files() -> None:
    """With the usual limit of 1,024, one port's clients could use up the descriptors of all."""
    wanted = 1024 + sum(each.connections for each in PORT_LIMITS.values())
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def _exit_soon(code: int) -> None:
    """Python waits for its threads before it exits, and a plugin may block one for ever."""

    def leave() -> None:
        others = (each for each in threading.enumerate() if each is not threading.main_thread())
        if stuck := [each.name for each in others if not each.daemon]:
            log.warning("not waiting for %s", ", ".join(stuck))
        os._exit(code)

    timer = threading.Timer(THREAD_GRACE_SECONDS, leave)
    timer.daemon = True
    timer.start()


def _engine_jobs(engine: Engine, setup: Setup, reloads: Reloads) -> list[Job]:
    if setup.source is None:
        return [engine.run]
    return [engine.run, Reloader(setup.source, engine, setup.settings.scheduler, reloads).run]


async def serve_snapshot(snapshot: Snapshot, setup: Setup) -> None:
    cluster = MemoryCluster(snapshot)
    engine = Engine(cluster, setup.settings)
    cluster.feed(engine)
    stats = engine.stats()
    log.info(
        "loaded %d nodes, %d bound and %d pending pods", stats.nodes, stats.bound_pods, stats.pending_pods
    )
    if not stats.nodes:
        log.warning("the snapshot has no nodes, so every pod will be refused")
    reloads = Reloads()
    ports = listening(engine, setup.addresses, reloads=reloads, keyring=setup.keyring)
    await supervise(ports, _engine_jobs(engine, setup, reloads))


async def serve_cluster(
    kubeconfig: Path | None, lease: tuple[str, str] | None, setup: Setup, *, shadowing: bool
) -> None:
    # The credentials library takes a second to import, which a snapshot need not pay.
    from extender.kube.client import Client
    from extender.kube.credentials import Credentials
    from extender.kube.lease import LeaseFollower
    from extender.kube.live import LiveCluster
    from extender.kube.sync import follow_cluster

    credentials = await Credentials.find(kubeconfig)
    async with Client(credentials) as client:
        api = LiveCluster(client)
        engine = Engine(ReadOnly(api) if shadowing else api, setup.settings)
        shadow = Shadow(engine) if shadowing else None
        reloads = Reloads()
        jobs: list[Job] = [
            *_engine_jobs(engine, setup, reloads),
            partial(follow_cluster, client, shadow or engine),
        ]
        on_call, collectors = None, []
        if shadow is not None:
            jobs += [shadow.run, shadow.report]
            on_call, collectors = shadow.refuse_call, [ShadowMetrics(shadow.verdicts)]
        elif lease is not None:
            follower = LeaseFollower(client, *lease, engine.set_leading)
            jobs.append(follower.run)
            on_call = follower.note_call
        log.info("%s the cluster at %s", "shadowing" if shadowing else "following", credentials.server)
        for limit in () if shadowing else limits_at_start(setup.settings):
            log.warning("%s", limit)
        ports = listening(
            engine, setup.addresses, client.requests, on_call, reloads, setup.keyring, collectors
        )
        await supervise(ports, jobs)


async def supervise(ports: AbstractAsyncContextManager[Addresses], jobs: Sequence[Job]) -> None:
    """Until cancelled, or until a job ends: without any one of them, answers would silently go stale."""
    tasks: list[asyncio.Task[None]] = []
    try:
        # The jobs outlive the ports, so that a request being drained still sees the cluster change.
        async with ports as addresses:
            probes = f"; probes on {addresses.probes}" if addresses.probes else ""
            log.info("listening on %s; admin on %s; gRPC on %s%s", *addresses[:3], probes)
            # What exists by now lives for ever, and every full collection would walk it again.
            gc.freeze()
            gc.set_threshold(*_COLLECTOR_THRESHOLDS)
            tasks += [asyncio.create_task(job()) for job in jobs]
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                log.error("a background task ended", exc_info=None if task.cancelled() else task.exception())
            raise Failure("stopping, because a background task ended")
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
