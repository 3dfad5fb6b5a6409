"""eqclass gangs"""

from typing import Annotated, Any

import typer

from extender.cli import options
from extender.cli.options import Format
from extender.cli.output import one_line, print_json, print_table
from extender.cli.sources import Source
from extender.model.errors import BadInput

_HEADINGS = ("NAMESPACE", "GANG", "QUEUE", "STATE", "MINIMUM", "BOUND", "PENDING", "WAITING FOR")


def gangs(
    ctx: typer.Context,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="Only those of this namespace.")
    ] = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Those of every namespace, which is the default.")
    ] = False,
    admin: options.ServerOption = None,
    kubeconfig: options.KubeconfigOption = None,
    context: options.ContextOption = None,
    snapshot: options.SnapshotOption = None,
    config: options.ConfigOption = None,
    scheduler_name: options.SchedulerNameOption = None,
    output: options.FormatOption = Format.TEXT,
) -> None:
    """List each gang with its queue, members and state, and what it is waiting for."""
    if namespace is not None and all_namespaces:
        raise BadInput("--namespace cannot be combined with --all-namespaces")
    with Source(ctx, admin, kubeconfig, context, snapshot, config, scheduler_name) as source:
        only = None if namespace is None else source.namespace(namespace)
        found = [each for each in source.ask("/v1/gangs")["gangs"] if only in (None, each["namespace"])]
    if output is Format.JSON:
        print_json({"gangs": found})
    elif found:
        print_table(_HEADINGS, map(_row, found))
    else:
        print("No gangs.")


def _row(gang: dict[str, Any]) -> tuple[str | int, ...]:
    names = (one_line(gang[key] or "-") for key in ("namespace", "name", "queue", "state"))
    counts = gang["minimum"] or "?", gang["bound"], len(gang["pendingPods"])
    return *names, *counts, one_line(gang["waitingFor"] or "-")
