"""eqclass capacity"""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from extender.cli import options
from extender.cli.options import Format
from extender.cli.output import one_line, print_json
from extender.cli.reports import print_capacity, print_notes
from extender.cli.sources import Source
from extender.insight.wording import first_few
from extender.model.errors import BadInput

if TYPE_CHECKING:
    from extender.manifests.workloads import Template

DOES_NOT_FIT = 3
UNSURE = 4
_MAX_SHORTFALLS = 20


def capacity(
    ctx: typer.Context,
    manifests: options.ManifestOption = None,
    namespace: options.NamespaceOption = None,
    replicas: Annotated[
        list[str] | None,
        typer.Option(metavar="[SHAPE=]N...", help="How many to place, in place of the manifest's number."),
    ] = None,
    pending: Annotated[
        bool, typer.Option("--pending", help="Place the pending pods of the cluster.")
    ] = False,
    remove_node: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help="Drain these nodes, and place their pods again."),
    ] = None,
    remove_node_selector: Annotated[
        str | None, typer.Option(metavar="SELECTOR", help="The same for the nodes with these labels.")
    ] = None,
    add_node: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=N]...", help="Add N copies of a node, or with NAME=auto the fewest that do."
        ),
    ] = None,
    per_node: Annotated[bool, typer.Option("--per-node", help="List the replicas of every node.")] = False,
    admin: options.ServerOption = None,
    kubeconfig: options.KubeconfigOption = None,
    context: options.ContextOption = None,
    snapshot: options.SnapshotOption = None,
    config: options.ConfigOption = None,
    scheduler_name: options.SchedulerNameOption = None,
    scheduler_config: options.SchedulerConfigOption = None,
    output: options.FormatOption = Format.TEXT,
) -> None:
    """Count how many more replicas fit, test a drain, or size a scale-up.

    Exits with 3 if some pods get no node, and with 4 if not all could be read or evaluated.
    """
    if remove_node_selector is not None and not remove_node_selector.strip():
        raise BadInput("--remove-node-selector is empty")
    if not (manifests or pending or remove_node or remove_node_selector):
        raise BadInput("name the manifests with -f, or give --pending or nodes to remove")
    if replicas and not manifests:
        raise BadInput("--replicas needs -f")
    counts = dict(_split("--replicas", each) for each in replicas or ())
    request: dict[str, Any] = {
        "pending": pending,
        "removeNodes": remove_node,
        "removeNodeSelector": remove_node_selector,
        "addNodes": [_copies(each) for each in add_node or ()],
    }
    auto = any("auto" in each for each in request["addNodes"])
    with Source(
        ctx, admin, kubeconfig, context, snapshot, config, scheduler_name, scheduler_config
    ) as source:
        read = source.manifests(manifests, namespace) if manifests else None
        if read:
            print_notes(read)
        templates = read.merged() if read else []
        if not (templates or pending or remove_node or remove_node_selector):
            raise typer.Exit(UNSURE)
        wanted = _wanted(templates, counts)
        # One shape on its own is counted to the end, unless a number was typed.
        stop = bool(counts) or len(templates) > 1 or auto
        request["objects"] = read.objects if read else []
        request["shapes"] = [
            {
                "name": each.name,
                "pod": each.pod,
                "replicas": count if stop else None,
                "perNode": each.per_node,
            }
            for each, count in zip(templates, wanted, strict=True)
        ]
        answer = source.ask("/v1/capacity", request)
        unsure = answer["unsure"]
        if unsure and wanted and not stop:
            # The doubt may be only about replicas beyond those that are wanted.
            request["shapes"][0]["replicas"] = wanted[0]
            unsure = source.ask("/v1/capacity", request)["unsure"]
    shapes = [{"wanted": wanted[-1] if wanted else 0} | shape for shape in answer["shapes"]]
    if output is Format.JSON:
        print_json(answer)
    else:
        drained = bool(remove_node or remove_node_selector)
        print_capacity(
            answer | {"shapes": shapes}, per_node=per_node, drained=drained, pending=pending, auto=auto
        )
    sys.stdout.flush()
    if short := [each for each in (*answer["displaced"], *shapes) if each["replicas"] < each["wanted"]]:
        lines = [f"{each['name']}: room for {each['replicas']:,} of {each['wanted']:,}" for each in short]
        for line in first_few(lines, _MAX_SHORTFALLS):
            print(f"eqclass: {one_line(line)}", file=sys.stderr)
        raise typer.Exit(DOES_NOT_FIT)
    if unsure or (read and read.unread):
        print("eqclass: what was counted fits, but not all could be read or evaluated", file=sys.stderr)
        raise typer.Exit(UNSURE)


def _copies(text: str) -> dict[str, Any]:
    if text.endswith("=auto"):
        return {"like": text.removesuffix("=auto"), "auto": True}
    return dict(
        zip(("like", "count"), _split("--add-node", text if "=" in text else f"{text}=1"), strict=True)
    )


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
    for each in templates:
        if each.per_node and each.name in counts:
            raise BadInput(f"--replicas cannot apply to {each.name}, which has one pod for each node")
    return [counts.get(each.name, counts.get("", each.replicas)) for each in templates]
