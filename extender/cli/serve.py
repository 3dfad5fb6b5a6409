"""eqclass serve"""

import logging
import signal
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from extender.cli.options import DEFAULT_ADMIN, DEFAULT_SCHEDULER
from extender.cli.output import printable
from extender.model.errors import BadInput


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def serve(
    kubeconfig: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The cluster to follow. Default: the pod's service account, KUBECONFIG, ~/.kube/config.",
        ),
    ] = None,
    snapshot: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE...", help="Serve the output of `kubectl get -o json|yaml` instead."),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Rules and settings. Reloaded on change and on SIGHUP."),
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="For the scheduler, probes and metrics.")
    ] = "127.0.0.1:8888",
    admin: Annotated[str, typer.Option(metavar="HOST:PORT", help="The admin API as JSON.")] = DEFAULT_ADMIN,
    grpc: Annotated[str, typer.Option(metavar="HOST:PORT", help="The admin API as gRPC.")] = "127.0.0.1:8890",
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help=f"Whose pending pods are ours. Default: {DEFAULT_SCHEDULER}."),
    ] = None,
    lease: Annotated[
        str | None,
        typer.Option(metavar="NAMESPACE/NAME", help="The scheduler's Lease, if it has several replicas."),
    ] = None,
    audit: Annotated[
        float,
        typer.Option(metavar="FRACTION", help="The share of cached answers to check against fresh ones."),
    ] = 0.0,
    preempt: Annotated[
        bool, typer.Option("--preempt", help="Evict for pods that only spread or anti-affinity blocks.")
    ] = False,
    log_level: Annotated[
        LogLevel, typer.Option(case_sensitive=False, help="The least to log.")
    ] = LogLevel.INFO,
) -> None:
    """Run the extender."""
    _survive_sighup()
    if snapshot and (kubeconfig or lease):
        raise BadInput(f"--snapshot cannot be combined with {'--kubeconfig' if kubeconfig else '--lease'}")
    if not 0 <= audit <= 1:
        raise BadInput(f"--audit must be between 0 and 1, not {audit}")
    if scheduler_name and not all(scheduler_name):
        raise BadInput("--scheduler-name is empty")
    lease_name = None if lease is None else _split_lease(lease)
    _start_logging(log_level)

    from extender.cli import running
    from extender.cli.config_file import ConfigFile
    from extender.kube.snapshot import read_snapshot
    from extender.model.config import DEFAULT_CONFIG
    from extender.scheduling.settings import Settings
    from extender.server.address import Address
    from extender.server.listeners import Addresses

    addresses = Addresses(*map(Address.parse, (listen, admin, grpc)))
    source = ConfigFile.read(config) if config else None
    settings = Settings(
        config=source.parse() if source else DEFAULT_CONFIG,
        scheduler_names=tuple(scheduler_name or [DEFAULT_SCHEDULER]),
        audit_fraction=audit,
        preempt=preempt,
        live=not snapshot,
    )
    if snapshot:
        work = running.serve_snapshot(read_snapshot(snapshot), settings, addresses, source)
    else:
        work = running.serve_cluster(kubeconfig, lease_name, settings, addresses, source)
    # The engine builds the rules, and so finds their errors.
    with source.locating_errors() if source else nullcontext():
        running.until_signalled(work)


def _survive_sighup() -> None:
    """Not SIG_IGN, which exec plugins would inherit. A change signalled this early is found by polling."""
    signal.signal(signal.SIGHUP, lambda *_: None)


def _split_lease(text: str) -> tuple[str, str]:
    parts = text.split("/")
    if len(parts) != 2 or not all(part.strip(".") for part in parts):
        raise BadInput(f"--lease {text!r} is not NAMESPACE/NAME, such as kube-system/kube-scheduler")
    return parts[0], parts[1]


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _start_logging(level: LogLevel) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(
        level=logging.ERROR if level is LogLevel.ERROR else logging.WARNING, handlers=[handler]
    )
    logging.getLogger("extender").setLevel(level.upper())
