"""eqclass invalidate"""

from typing import Annotated, Any

import typer

from extender.cli.options import DEFAULT_ADMIN, Format, FormatOption
from extender.cli.output import first_few, one_line, print_json
from extender.model.errors import BadInput, Failure


def invalidate(
    everything: Annotated[bool, typer.Option("--all", help="Every cached result.")] = False,
    class_ids: Annotated[
        list[str] | None, typer.Option("--class", metavar="ID...", help="Results of these classes.")
    ] = None,
    nodes: Annotated[
        list[str] | None, typer.Option("--node", metavar="NAME...", help="Results on these nodes.")
    ] = None,
    node_selector: Annotated[
        str | None,
        typer.Option("--node-selector", "-l", metavar="SELECTOR", help="Results on nodes with these labels."),
    ] = None,
    predicates: Annotated[
        list[str] | None, typer.Option("--predicate", metavar="NAME...", help="Results of these predicates.")
    ] = None,
    admin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HOST:PORT...",
            help=f"Each replica's admin address, or a headless Service's. Default: {DEFAULT_ADMIN}.",
        ),
    ] = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Drop the cached results that match every flag given, on every replica."""
    from extender.client.json_client import call_every_admin

    if node_selector is not None and not node_selector.strip():
        # Most likely an unset shell variable. The server would take it as "any node".
        raise BadInput("--node-selector is empty")
    narrowing = {
        "classIds": class_ids,
        "nodes": nodes,
        "nodeSelector": node_selector,
        "predicates": predicates,
    }
    if everything == any(narrowing.values()):
        raise BadInput("give either --all, or any of --class, --node, --node-selector and --predicate")
    body = {"all": everything, **narrowing}
    answers, failed = call_every_admin(admin or [DEFAULT_ADMIN], "/v1/invalidate", body)
    count = len(answers) + len(failed)
    if output is Format.JSON:
        summary = max(answers.values(), key=lambda answer: answer["invalidated"], default={})
        details = {"replicas": answers, "failed": {address: str(error) for address, error in failed.items()}}
        print_json(summary | details if count > 1 else summary)
    else:
        for address, answer in answers.items():
            print(f"{address}: {_describe(answer)}" if count > 1 else _describe(answer))
    if failed:
        causes = "".join(f"\n  {address}: {error}" for address, error in failed.items())
        raise Failure(f"{len(failed)} of {count} replicas failed, and may still hold the results:{causes}")


def _describe(answer: dict[str, Any]) -> str:
    noun = "class" if answer["invalidated"] == 1 else "classes"
    done = f"Invalidated results of {answer['invalidated']} {noun}; generation {answer['generation']}."
    unknown = answer.get("unknownNodes")
    return f"{done} Unknown nodes: {one_line(first_few(unknown, shown=10))}." if unknown else done
