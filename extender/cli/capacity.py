"""eqclass capacity"""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from extender.cli import options
from extender.cli.options import Format
from extender.cli.output import one_line, print_json
from extender.cli.reports import print_capacity, print_notes
from extender.cli.sources import Source
from extender.model.errors import BadInput

if TYPE_CHECKING:
    from extender.manifests.workloads import Template

DOES_NOT_FIT = 3
NOT_ALL_READ = 4


def capacity(
    ctx: typer.Context,
    manifests: options.ManifestOption = None,
    namespace: options.NamespaceOption = None,
    replicas: Annotated[
        list[str] | None,
        typer.Option(metavar="[SHAPE=]N...", help="How many to place, in place of the manifest's number."),
    ] = None,
    remove_node: Annotated[
        list[str] | None, typer.Option(metavar="NAME...", help="As if these nodes were gone.")
    ] = None,
    remove_node_selector: Annotated[
        str | None, typer.Option(metavar="SELECTOR", help="As if the nodes with these labels were gone.")
    ] = None,
    add_node: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=N]...", help="As if there were N empty copies of a node."),
    ] = None,
    per_node: Annotated[bool, typer.Option("--per-node", help="List the replicas of every node.")] = False,
    admin: options.ServerOption = None,
    kubeconfig: options.KubeconfigOption = None,
    context: options.ContextOption = None,
    snapshot: options.SnapshotOption = None,
    config: options.ConfigOption = None,
    scheduler_name: options.SchedulerNameOption = None,
    output: options.FormatOption = Format.TEXT,
) -> None:
    """Count how many more replicas fit. Exits with 3 if that is fewer than are wanted."""
    if not manifests:
        raise BadInput("name the manifests with -f")
    if remove_node_selector is not None and not remove_node_selector.strip():
        raise BadInput("--remove-node-selector is empty")
    copies = [_split("--add-node", each if "=" in each else f"{each}=1") for each in add_node or ()]
    counts = dict(_split("--replicas", each) for each in replicas or ())
    request: dict[str, Any] = {
        "removeNodes": remove_node,
        "removeNodeSelector": remove_node_selector,
        "addNodes": [{"like": name, "count": count} for name, count in copies],
    }
    with Source(ctx, admin, kubeconfig, context, snapshot, config, scheduler_name) as source:
        print_notes(read := source.manifests(manifests, namespace))
        if not (templates := read.templates):
            raise typer.Exit(NOT_ALL_READ)
        wanted = _wanted(templates, counts)
        # One shape on its own is counted to the end, unless a number was typed.
        stop = bool(counts) or len(templates) > 1
        request["shapes"] = [
            {"name": each.name, "pod": each.pod, "replicas": count if stop else None}
            for each, count in zip(templates, wanted, strict=True)
        ]
        answer = source.ask("/v1/capacity", request)
    shapes = [shape | {"wanted": count} for shape, count in zip(answer["shapes"], wanted, strict=True)]
    if output is Format.JSON:
        print_json(answer)
    else:
        print_capacity(answer | {"shapes": shapes}, per_node=per_node)
    if short := [each for each in shapes if each["replicas"] < each["wanted"]]:
        sys.stdout.flush()
        for each in short:
            shortfall = f"{each['name']}: room for {each['replicas']:,} of {each['wanted']:,}"
            print(f"eqclass: {one_line(shortfall)}", file=sys.stderr)
        raise typer.Exit(DOES_NOT_FIT)
    if read.unread:
        raise typer.Exit(NOT_ALL_READ)


def _split(flag: str, text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not (number.isascii() and number.isdecimal() and len(number) <= 9):
        raise BadInput(f"{flag} {text!r} does not end in a whole number of up to nine digits")
    return name, int(number)


def _wanted(templates: "list[Template]", counts: dict[str, int]) -> list[int]:
    """A number without a name is for every shape that has none of its own."""
    names = [each.name for each in templates]
    for name in counts:
        if name and name not in names:
            raise BadInput(f"--replicas names the shape {name!r}, and there are only: {', '.join(names)}")
    return [counts.get(each.name, counts.get("", each.replicas)) for each in templates]
