"""eqclass check set"""

from typing import Annotated

import typer

from extender.cli import options
from extender.cli.options import DEFAULT_ADMIN, Format, SeveralValues
from extender.cli.output import one_line, print_json, print_table
from extender.model.errors import BadInput

check_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Answer an external check.")


@check_app.command("set", cls=SeveralValues)
def set_check(
    check: Annotated[str, typer.Argument(metavar="CHECK", help="Its name in the server's config.")],
    state: Annotated[
        str, typer.Argument(metavar="STATE", help="Ready, Retry, Rejected, or Pending to reset.")
    ],
    pod: Annotated[str, typer.Option(metavar="[NAMESPACE/]NAME", help="The pod.")] = "",
    gang: Annotated[str, typer.Option(metavar="NAME", help="Every pending member of this gang.")] = "",
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="Default: default.")
    ] = None,
    uids: Annotated[
        list[str] | None,
        typer.Option("--uid", metavar="UID...", help="Change only the pods with these UIDs."),
    ] = None,
    attempt: Annotated[
        int | None, typer.Option(min=1, max=2**31, metavar="N", help="Change only pods at this attempt.")
    ] = None,
    message: Annotated[str, typer.Option(metavar="TEXT", help="Kept in the pod's condition.")] = "",
    admin: Annotated[
        str, typer.Option("--admin", metavar="HOST:PORT", help="The admin address of any one replica.")
    ] = DEFAULT_ADMIN,
    output: options.FormatOption = Format.TEXT,
) -> None:
    """Set a check on a pod or a gang. An answer that is late or repeated changes nothing."""
    from extender.client.json_client import call_admin

    if "/" in pod:
        own, pod = pod.split("/", 1)
        if namespace not in (None, own):
            raise BadInput(f"--pod names the namespace {own!r}, and --namespace {namespace!r}")
        namespace = own
    if namespace == "":
        raise BadInput("the namespace is empty")
    request = {"check": check, "state": state, "namespace": namespace, "pod": pod, "gang": gang}
    answer = call_admin(admin, "/v1/check", request | {"uids": uids, "attempt": attempt, "message": message})
    if output is Format.JSON:
        print_json(answer)
    elif answer["pods"]:
        rows = (
            (one_line(each["pod"]), each["state"], each["attempt"], _result(each["ignoredBecause"]))
            for each in answer["pods"]
        )
        print_table(("POD", "STATE", "ATTEMPT", "RESULT"), rows)
    else:
        print("The gang has no pending member.")


def _result(ignored_because: str) -> str:
    return f"unchanged: {ignored_because}" if ignored_because else "changed"
