"""An engine in this process, loaded once. It runs no timers and can write nothing to a cluster."""

import asyncio
import json
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec
import uvloop
from msgspec.structs import replace

from extender.cli.config_file import ConfigFile
from extender.cli.options import DEFAULT_SCHEDULER
from extender.cli.progress import progress
from extender.kube.memory import MemoryCluster
from extender.manifests.scheduler_setup import read_scheduler_setup
from extender.manifests.snapshot import Snapshot, read_snapshot
from extender.model.api_server import ApiError
from extender.model.config import DEFAULT_CONFIG
from extender.model.errors import Failure, Unavailable
from extender.model.kinds import POD
from extender.model.pod import Pod
from extender.scheduling.engine import Engine
from extender.scheduling.settings import Settings
from extender.server.admin.methods import METHODS


class LocalEngine:
    def __init__(
        self,
        files: list[Path],
        cluster: tuple[Path | None, str | None],
        config: Path | None,
        scheduler_names: tuple[str, ...],
        scheduler_config: Path | None,
    ) -> None:
        """Without files it reads `cluster`, which is a kubeconfig and a context.

        Unless it is told scheduler names or a scheduler's config, it covers every name.
        """
        source = ConfigFile.read(config) if config else None
        parsed = source.parse() if source else DEFAULT_CONFIG
        scheduler = read_scheduler_setup(scheduler_config) if scheduler_config else None
        self.snapshot = _read_files(files) if files else _read_cluster(*cluster)
        names = scheduler_names or tuple(scheduler.profiles if scheduler else ())
        self._covers_all = not names
        pods = (each for each in self.snapshot.objects.values() if isinstance(each, Pod))
        names = names or tuple({DEFAULT_SCHEDULER, *(pod.spec.scheduler_name for pod in pods)})
        settings = Settings(parsed, names, scheduler=scheduler, live=False)
        memory = MemoryCluster(self.snapshot)
        with source.locating_errors() if source else nullcontext():
            self._engine = Engine(memory, settings)
        with progress("Indexing the pods"):
            memory.feed(self._engine)
        self._runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
        self._runner.run(self._engine.gangs.listing.count_succeeded())

    def ask(self, route: str, body: object) -> dict[str, Any]:
        (method,) = (each for each in METHODS if each.route == route)
        try:
            with progress("Working out the answer"):
                return self._runner.run(method.answer_json(self._engine, json.dumps(body or {}).encode()))
        except Unavailable as error:
            raise Failure(str(error)) from None

    def cover(self, scheduler_names: set[str]) -> None:
        """Those of manifests, which no pod of the cluster may have yet."""
        if self._covers_all:
            self._engine.pods.scheduler_names.update(scheduler_names)

    def add_pending_copies(self) -> None:
        """Of the running pods, so that those get a class too."""
        with progress("Classifying the running pods"):
            for pod in self.snapshot.objects.values():
                if isinstance(pod, Pod) and pod.spec.node_name and not pod.is_finished:
                    metadata = replace(pod.metadata, uid=f"copy-of-{pod.uid}")
                    copy = {"metadata": metadata, "spec": replace(pod.spec, node_name="")}
                    self._engine.put(POD.decode(msgspec.json.encode(copy)))

    def close(self) -> None:
        with self._runner:
            for rule in self._engine.cache.rules.by_name.values():
                self._runner.run(rule.close())


def _read_files(files: list[Path]) -> Snapshot:
    with progress("Reading the snapshot"):
        return read_snapshot(files)


def _read_cluster(kubeconfig: Path | None, context: str | None) -> Snapshot:
    # The credentials library takes a second to import, which a snapshot need not pay.
    from extender.kube.capture import read_cluster

    try:
        with progress("Reading the cluster") as update:
            return uvloop.run(read_cluster(kubeconfig, context, update))
    except ApiError as error:
        raise Failure(f"cannot read the cluster: {error}") from None
