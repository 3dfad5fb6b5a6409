"""The entry point."""

import io
import sys
from typing import Annotated

import typer

from extender.cli.capacity import capacity
from extender.cli.check import check_app
from extender.cli.classes import classes_app
from extender.cli.config import config_app
from extender.cli.demo import demo
from extender.cli.doctor import doctor
from extender.cli.explain import explain
from extender.cli.gangs import gangs
from extender.cli.invalidate import invalidate
from extender.cli.options import SeveralValues
from extender.cli.output import printable
from extender.cli.scheduler_config import scheduler_config
from extender.cli.serve import serve
from extender.cli.snapshot import snapshot
from extender.model.errors import BadInput, Failure

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # Usage errors quote what the user typed, which must not be read as markup.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command(cls=SeveralValues)(serve)
app.command()(scheduler_config)
app.add_typer(config_app, name="config")
app.add_typer(classes_app, name="classes")
app.command(cls=SeveralValues)(invalidate)
app.command(cls=SeveralValues)(explain)
app.command(cls=SeveralValues)(capacity)
app.command(cls=SeveralValues)(gangs)
app.add_typer(check_app, name="check")
app.command()(snapshot)
app.command(cls=SeveralValues)(doctor)
app.command()(demo)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"eqclass {version('eqclass-extender')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A kube-scheduler extender that answers once per class of equivalent pods."""


def main(prog_name: str = "eqclass") -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name must not crash an ASCII terminal.
    try:
        app(prog_name=prog_name, complete_var="_EQCLASS_COMPLETE")
    except (BadInput, Failure) as error:
        print(f"eqclass: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)
