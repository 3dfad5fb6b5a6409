"""eqclass serve"""

import signal
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from extender.cli.logs import LogLevel, start_logging
from extender.cli.options import DEFAULT_ADMIN, DEFAULT_SCHEDULER, Format, split_lease
from extender.model.errors import BadInput


class Port(StrEnum):
    LISTEN = "listen"
    ADMIN = "admin"
    GRPC = "grpc"
    PROBES = "probes"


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
    scheduler_config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The scheduler's own config: its profiles, names and Lease. Needed for batches.",
        ),
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="For the scheduler, probes and metrics.")
    ] = "127.0.0.1:8888",
    admin: Annotated[str, typer.Option(metavar="HOST:PORT", help="The admin API as JSON.")] = DEFAULT_ADMIN,
    grpc: Annotated[str, typer.Option(metavar="HOST:PORT", help="The admin API as gRPC.")] = "127.0.0.1:8890",
    probes: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="A further port, for probes and metrics only.")
    ] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve TLS on every port. Reloaded on change.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="The key of --tls-cert.")] = None,
    client_ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Require client certificates from this CA, except on --probes."),
    ] = None,
    plaintext: Annotated[
        list[Port] | None,
        typer.Option(metavar="PORT...", help="Leave these without TLS: listen, admin, grpc, probes."),
    ] = None,
    token_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Bearer tokens for --admin and --grpc. Reloaded on change."),
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME...", help="Further names to accept as the Host header.")
    ] = None,
    allow_unauthenticated: Annotated[
        bool,
        typer.Option("--allow-unauthenticated", help="Listen beyond loopback without client authentication."),
    ] = False,
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME...",
            help=f"Whose pending pods are ours. Default: from --scheduler-config, or {DEFAULT_SCHEDULER}.",
        ),
    ] = None,
    lease: Annotated[
        str | None,
        typer.Option(
            metavar="NAMESPACE/NAME", help="The scheduler's Lease. Default: from --scheduler-config."
        ),
    ] = None,
    audit: Annotated[
        float,
        typer.Option(metavar="FRACTION", help="The share of cached answers to check against fresh ones."),
    ] = 0.0,
    no_batch: Annotated[
        bool, typer.Option("--no-batch", help="Answer one pod at a time, and bind no backlog.")
    ] = False,
    preempt: Annotated[
        bool | None,
        typer.Option(
            "--preempt/--no-preempt",
            help="Evict lower-priority pods where the scheduler cannot see the need. Default: on.",
        ),
    ] = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Write nothing, and judge the stock scheduler's placements.")
    ] = False,
    log_level: Annotated[
        LogLevel, typer.Option(case_sensitive=False, help="The least to log.")
    ] = LogLevel.INFO,
    log_format: Annotated[Format, typer.Option(help="json: one object a line.")] = Format.TEXT,
) -> None:
    """Run the extender."""
    _survive_sighup()
    if snapshot and (kubeconfig or lease):
        raise BadInput(f"--snapshot cannot be combined with {'--kubeconfig' if kubeconfig else '--lease'}")
    for flag, given in (("--snapshot", snapshot), ("--lease", lease), ("--preempt", preempt)):
        if shadow and given:
            raise BadInput(f"--shadow cannot be combined with {flag}")
    if not 0 <= audit <= 1:
        raise BadInput(f"--audit must be between 0 and 1, not {audit}")
    if scheduler_name and not all(scheduler_name):
        raise BadInput("--scheduler-name is empty")
    lease_name = None if lease is None else split_lease(lease)
    start_logging(log_level, log_format)

    from extender.cli import running
    from extender.cli.config_file import ConfigFile
    from extender.cli.scheduler_limits import check_fail_open
    from extender.manifests.scheduler_setup import read_scheduler_setup
    from extender.manifests.snapshot import read_snapshot
    from extender.model.address import Address, Addresses
    from extender.model.config import DEFAULT_CONFIG
    from extender.scheduling.settings import Settings
    from extender.server.transport.access import Access
    from extender.server.transport.keyring import Keyring

    addresses = Addresses(
        *(Address.parse(each) for each in (listen, admin, grpc, probes) if each is not None)
    )
    access = Access(
        tls_cert=tls_cert,
        tls_key=tls_key,
        client_ca=client_ca,
        plaintext=frozenset(plaintext or ()),
        token_file=token_file,
        hosts=frozenset(allow_host or ()),
        allow_unauthenticated=allow_unauthenticated,
    )
    access.check(addresses)
    source = ConfigFile.read(config) if config else None
    scheduler = read_scheduler_setup(scheduler_config, addresses.listen.port) if scheduler_config else None
    if scheduler and not (lease or shadow):
        lease_name = scheduler.lease
    settings = Settings(
        config=source.parse() if source else DEFAULT_CONFIG,
        scheduler_names=tuple(scheduler_name or (scheduler.profiles if scheduler else [DEFAULT_SCHEDULER])),
        audit_fraction=audit,
        preempt=preempt is not False and not shadow,
        scheduler=scheduler,
        batch=not (no_batch or shadow),
        live=not snapshot,
    )
    if source:
        with source.locating_errors():
            check_fail_open(settings.config, scheduler)
    setup = running.Setup(settings, addresses, Keyring(access), source)
    if snapshot:
        work = running.serve_snapshot(read_snapshot(snapshot), setup)
    else:
        work = running.serve_cluster(kubeconfig, lease_name, setup, shadowing=shadow)
    # The engine builds the rules, and so finds their errors.
    with source.locating_errors() if source else nullcontext():
        running.until_signalled(work)


def _survive_sighup() -> None:
    """Not SIG_IGN, which exec plugins would inherit. A change signalled this early is found by polling."""
    signal.signal(signal.SIGHUP, lambda *_: None)
