"""eqclass explain"""

import os
from pathlib import Path
from typing import Annotated

import typer

from extender.cli import options
from extender.cli.options import Format
from extender.cli.output import first_few, one_line, print_json
from extender.cli.reports import Answer, print_explanation, print_notes
from extender.cli.sources import Source
from extender.model.errors import BadInput


def explain(
    ctx: typer.Context,
    pod: Annotated[
        str | None, typer.Argument(metavar="[POD]", help="NAME or NAMESPACE/NAME. Default: all pending pods.")
    ] = None,
    manifests: options.ManifestOption = None,
    namespace: options.NamespaceOption = None,
    all_namespaces: options.AllNamespacesOption = False,
    per_node: Annotated[bool, typer.Option("--per-node", help="List every blocker of every node.")] = False,
    limit: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="The most classes of pending pods to explain.")
    ] = 100,
    admin: options.ServerOption = None,
    kubeconfig: options.KubeconfigOption = None,
    context: options.ContextOption = None,
    snapshot: options.SnapshotOption = None,
    config: options.ConfigOption = None,
    scheduler_name: options.SchedulerNameOption = None,
    scheduler_config: options.SchedulerConfigOption = None,
    output: options.FormatOption = Format.TEXT,
) -> None:
    """Say why a pod is pending, or where it would fit."""
    one_by_one = pod is not None or bool(manifests)
    if pod is not None and manifests:
        raise BadInput("give a pod's name or -f, not both")
    if all_namespaces and (one_by_one or namespace is not None):
        raise BadInput("--all-namespaces cannot be combined with a pod, -f or --namespace")
    if per_node and not one_by_one:
        raise BadInput("--per-node needs a pod's name or -f")
    if pod is None and snapshot and len(snapshot) > 1 and _may_be_a_pod(last := snapshot[-1]):
        raise BadInput(f"{last}: no such file; if it is a pod's name, write it before --snapshot")
    with Source(
        ctx, admin, kubeconfig, context, snapshot, config, scheduler_name, scheduler_config
    ) as source:
        if pod is not None:
            name = full_name(pod, source, namespace)
            _print_each([(name, source.ask("/v1/explain", {"name": name, "perNode": per_node}))], output)
        elif manifests:
            print_notes(read := source.manifests(manifests, namespace))
            if not (templates := read.templates):
                raise BadInput("there is no pod template to explain")
            asked = (
                (each.name, {"pod": each.pod, "perNode": per_node, "objects": read.objects})
                for each in templates
            )
            _print_each([(name, source.ask("/v1/explain", request)) for name, request in asked], output)
        else:
            # Only a kubeconfig has a current namespace.
            everywhere = all_namespaces or (namespace is None and not source.reads_cluster)
            scope = "" if everywhere else source.namespace(namespace)
            _print_pending(
                source.ask("/v1/explain-pending", {"namespace": scope, "limit": limit}), scope, output
            )


def _may_be_a_pod(path: Path) -> bool:
    return str(path) != "-" and not path.suffix and not os.path.exists(path)


def full_name(pod: str, source: Source, namespace: str | None) -> str:
    # As `kubectl get pods -o name` prints it.
    name = pod.removeprefix("pod/")
    return name if "/" in name else f"{source.namespace(namespace)}/{name}"


def _print_each(answers: list[tuple[str, Answer]], output: Format) -> None:
    if output is Format.JSON:
        several = {"templates": [{"name": name, "explanation": answer} for name, answer in answers]}
        print_json(answers[0][1] if len(answers) == 1 else several)
        return
    for index, (name, answer) in enumerate(answers):
        print(end="\n\n" if index else "")
        print_explanation(name, answer)


def _print_pending(answer: Answer, namespace: str, output: Format) -> None:
    if output is Format.JSON:
        print_json(answer)
        return
    where = f" in the namespace {one_line(namespace)}" if namespace else ""
    if not answer["classes"]:
        print(f"No pod is pending{where}." + (" Try -A for all namespaces." if namespace else ""))
        return
    omitted = answer["omittedClasses"]
    print(f"Pending{where}: {answer['pendingPods']:,}. Classes: {len(answer['classes']) + omitted:,}.")
    for each in answer["classes"]:
        print("\n")
        owners = f", of {first_few(each['owners'])}" if each["owners"] else ""
        print_explanation(first_few(each["pods"]) + owners, each["explanation"])
    if omitted:
        print(f"\n\nClasses not shown: {omitted:,}. Raise --limit to see them.")
