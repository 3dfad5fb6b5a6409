"""eqclass classes"""

import os
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from extender.cli import options
from extender.cli.explain import full_name
from extender.cli.options import Format, SeveralValues, SeveralValuesGroup
from extender.cli.output import first_few, hit_rate, print_json, print_table
from extender.cli.reports import Answer, print_notes
from extender.cli.sources import Source
from extender.model.errors import BadInput

classes_app = typer.Typer(cls=SeveralValuesGroup, rich_markup_mode=None)

RunningOption = Annotated[
    bool, typer.Option("--running", help="Count each running pod as if it were pending. Not with a server.")
]
_SUBJECT = "A pending pod, a manifest file, or a class id."


@classes_app.callback(invoke_without_command=True)
def classes(
    ctx: typer.Context,
    running: RunningOption = False,
    admin: options.ServerOption = None,
    kubeconfig: options.KubeconfigOption = None,
    context: options.ContextOption = None,
    snapshot: options.SnapshotOption = None,
    config: options.ConfigOption = None,
    scheduler_name: options.SchedulerNameOption = None,
    output: options.FormatOption = Format.TEXT,
) -> None:
    """List the classes, and owners that have several."""
    if ctx.invoked_subcommand:
        return
    with Source(ctx, admin, kubeconfig, context, snapshot, config, scheduler_name) as source:
        if running:
            _include_running(source)
        answer = source.ask("/v1/classes")
        if output is Format.JSON:
            print_json(answer)
        elif answer["classes"]:
            _print_classes(answer, source.ask("/v1/stats") if source.is_server else None, running)
        elif source.is_server:
            print("No classes: no pod is pending, and no result is cached.")
        else:
            print("No classes: no pod is pending." + ("" if running else " Try --running."))


@classes_app.command(cls=SeveralValues)
def diff(
    ctx: typer.Context,
    a: Annotated[str, typer.Argument(metavar="A", help=_SUBJECT)],
    b: Annotated[str, typer.Argument(metavar="B", help=_SUBJECT)],
    namespace: options.NamespaceOption = None,
    running: RunningOption = False,
    admin: options.ServerOption = None,
    kubeconfig: options.KubeconfigOption = None,
    context: options.ContextOption = None,
    snapshot: options.SnapshotOption = None,
    config: options.ConfigOption = None,
    scheduler_name: options.SchedulerNameOption = None,
    output: options.FormatOption = Format.TEXT,
) -> None:
    """Show what puts two pods in different classes."""
    with Source(ctx, admin, kubeconfig, context, snapshot, config, scheduler_name) as source:
        if running:
            _include_running(source)
        request = {"a": _subject(a, source, namespace), "b": _subject(b, source, namespace)}
        answer = source.ask("/v1/diff-classes", request)
    if output is Format.JSON:
        print_json(answer)
    elif answer["classIdA"] == answer["classIdB"]:
        print(f"Both are of the class {answer['classIdA']}.")
    else:
        rows = [(each["field"], each["a"] or "-", each["b"] or "-") for each in answer["differences"]]
        print_table(("FIELD", a, b), [("class", answer["classIdA"], answer["classIdB"]), *rows])


def _include_running(source: Source) -> None:
    if source.is_server:
        raise BadInput("a server keeps no specs of running pods: use --kubeconfig, --context or --snapshot")
    source.local.add_pending_copies()


def _subject(text: str, source: Source, namespace: str | None) -> dict[str, Any]:
    looks_like_a_file = text == "-" or text.endswith((".yaml", ".yml", ".json"))
    if looks_like_a_file or (os.path.exists(text) and not os.path.isdir(text)):
        print_notes(read := source.manifests([Path(text)], namespace))
        if len(templates := read.templates) != 1:
            names = first_few([each.name for each in templates])
            raise BadInput(f"{text} must have one pod template, and has {len(templates)}: {names}")
        return {"pod": templates[0].pod}
    return (
        {"classId": text}
        if re.fullmatch("[0-9a-f]{8,32}", text)
        else {"name": full_name(text, source, namespace)}
    )


def _print_classes(answer: Answer, stats: Answer | None, running: bool) -> None:
    """Without a server there are no statistics, since no scheduler has asked anything."""

    def row(each: Answer) -> tuple[str | int, ...]:
        rate = f"{each['hitRate']:.1%}" if "hitRate" in each else "-"
        batches = each["batchedPods"], ", ".join(each["notBatched"]) or "-"
        use = (each["answeredPods"], each["hits"], rate, *batches) if stats else ()
        return (
            each["classId"],
            len(each["pendingPods"]),
            *use,
            each["feasibleNodes"],
            first_few(each["owners"]),
        )

    use = ("ANSWERED PODS", "HITS", "HIT RATE", "BATCHED", "WHY NOT") if stats else ()
    headings = ("CLASS", "PODS" if running else "PENDING PODS", *use, "FEASIBLE NODES", "OWNERS")
    print_table(headings, map(row, answer["classes"]))
    if answer["splits"]:
        print()
        splits = [(each["owner"], each["classes"], ", ".join(each["fields"])) for each in answer["splits"]]
        print_table(("OWNER", "CLASSES", "SPLIT BY"), splits)
    if answer["optOuts"]:
        print()
        print_table(
            ("OPTED OUT BY", "PODS"),
            [(each["source"], first_few(each["pods"])) for each in answer["optOuts"]],
        )
    if stats:
        counts = ", ".join(f"{name} {stats[name]}" for name in ("hits", "misses", "bypasses"))
        print(f"\nHit rate: {hit_rate(stats['hits'], stats['misses'])} ({counts})")
