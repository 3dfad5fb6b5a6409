"""eqclass invalidate"""

from typing import Annotated

import typer

from extender.cli.options import DEFAULT_ADMIN, AdminOption, Format, FormatOption
from extender.cli.output import print_json
from extender.model.errors import BadInput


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
    admin: AdminOption = DEFAULT_ADMIN,
    output: FormatOption = Format.TEXT,
) -> None:
    """Drop the cached results that match every flag given."""
    from extender.cli.admin_client import call_admin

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
    answer = call_admin(admin, "/v1/invalidate", {"all": everything, **narrowing})
    if output is Format.JSON:
        print_json(answer)
    else:
        noun = "class" if answer["invalidated"] == 1 else "classes"
        print(f"Invalidated results of {answer['invalidated']} {noun}; generation {answer['generation']}.")
