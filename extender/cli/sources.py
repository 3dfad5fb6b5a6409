"""Where a question goes: to a running server, or to an engine loaded from a cluster or a snapshot."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import typer

from extender.cli.options import DEFAULT_ADMIN, KUBECTL_PLUGIN
from extender.model.errors import BadInput

if TYPE_CHECKING:
    from extender.cli.local_engine import LocalEngine
    from extender.manifests.workloads import Manifests


class Source:
    """A context manager. It loads nothing until it is asked."""

    def __init__(
        self,
        ctx: typer.Context,
        admin: str | None,
        kubeconfig: Path | None,
        context: str | None,
        snapshot: list[Path] | None,
        config: Path | None,
        scheduler_names: list[str] | None,
        scheduler_config: Path | None = None,
    ) -> None:
        given = {"--admin": admin, "--kubeconfig" if kubeconfig else "--context": kubeconfig or context}
        flags = [flag for flag, value in (given | {"--snapshot": snapshot}).items() if value]
        if len(flags) > 1:
            raise BadInput(f"{flags[0]} cannot be combined with {flags[1]}")
        if "" in (admin, context):
            # Most likely an unset shell variable, and the default could be another cluster.
            raise BadInput(f"{'--admin' if admin == '' else '--context'} is empty")
        under_kubectl = ctx.find_root().info_name == KUBECTL_PLUGIN
        self.reads_cluster = bool(kubeconfig or context) or (under_kubectl and not flags)
        self.is_server = not (self.reads_cluster or snapshot)
        own = {
            "--config": config,
            "--scheduler-name": scheduler_names,
            "--scheduler-config": scheduler_config,
        }
        if self.is_server and (flag := next((flag for flag, value in own.items() if value), None)):
            raise BadInput(f"a server has its own {flag}: use it with --kubeconfig, --context or --snapshot")
        self._admin = admin
        self._cluster = kubeconfig, context
        self._files = snapshot or []
        self._config = config
        self._scheduler_names = tuple(scheduler_names or ())
        self._scheduler_config = scheduler_config
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def ask(self, route: str, body: object = None) -> dict[str, Any]:
        """A route of the JSON mirror. Every source gives the same answer."""
        if not self.is_server:
            return self.local.ask(route, body)
        from extender.client.json_client import Unreachable, call_admin

        try:
            return call_admin(self._admin or DEFAULT_ADMIN, route, body)
        except Unreachable as error:
            if self._admin:
                raise
            raise Unreachable(
                f"{error}. Without a server, give --kubeconfig, --context or --snapshot"
            ) from None

    def namespace(self, given: str | None) -> str:
        if given == "":
            raise BadInput("--namespace is empty")
        if given is None and self.reads_cluster:
            from extender.kube.credentials import default_namespace

            return default_namespace(*self._cluster)
        return given or "default"

    def manifests(self, paths: list[Path], namespace: str | None) -> "Manifests":
        """With the cluster's limit ranges, priority classes and runtime classes, which a server lacks."""
        from extender.manifests.workloads import read_manifests

        if Path("-") in paths and Path("-") in self._files:
            raise BadInput("standard input can hold the manifests or the snapshot, not both")
        if self.is_server:
            return read_manifests(paths, self.namespace(namespace))
        read = read_manifests(paths, self.namespace(namespace), self.local.snapshot.admission)
        self.local.cover({each.pod["spec"]["schedulerName"] for each in read.templates})
        return read

    @cached_property
    def local(self) -> "LocalEngine":
        from extender.cli.local_engine import LocalEngine

        local = LocalEngine(
            self._files, self._cluster, self._config, self._scheduler_names, self._scheduler_config
        )
        self._cleanup.callback(local.close)
        return local
