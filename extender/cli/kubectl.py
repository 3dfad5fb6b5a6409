"""The entry points by which kubectl runs `kubectl eqclass` and completes its arguments."""

import subprocess
import sys
from typing import Any

import typer

from extender.cli.main import app, main
from extender.cli.options import KUBECTL_PLUGIN

# The last line of an answer tells kubectl whether the shell should offer file names.
_OR_FILES, _NO_FILES = ":0", ":4"


def plugin() -> None:
    main(KUBECTL_PLUGIN)


def complete() -> None:
    """Takes the words typed so far, of which the last is unfinished and may be empty."""
    *words, unfinished = sys.argv[1:] or [""]
    context = _context_after(words)
    flag = words[-1] if words else ""
    if unfinished.startswith("-"):
        flag, equals, value = unfinished.partition("=")
        flag, unfinished = (flag, value) if equals else ("", unfinished)
    option: Any = next((each for each in context.command.params if flag in each.opts), None)
    if flag.startswith("-") and option and not option.is_flag:
        choices = [item.value for item in option.shell_complete(context, "")]
        offers = [
            each for each in (_contexts() if flag == "--context" else choices) if each.startswith(unfinished)
        ]
        wants_file = "FILE" in (option.metavar or "")
    else:
        items = context.command.shell_complete(context, unfinished)
        offers = [f"{item.value}\t{' '.join((item.help or '').split())}" for item in items]
        arguments = [each for each in context.command.params if each.param_type_name == "argument"]
        wants_file = not unfinished.startswith("-") and any(
            "FILE" in (each.metavar or "") for each in arguments
        )
    print(*offers, _OR_FILES if wants_file else _NO_FILES, sep="\n")


def _context_after(words: list[str]) -> typer.Context:
    command = typer.main.get_command(app)
    context = typer.Context(command, **command.context_settings)
    for word in words:
        if subcommand := getattr(context.command, "commands", {}).get(word):
            context = typer.Context(subcommand, context)
    return context


def _contexts() -> list[str]:
    command = ["kubectl", "config", "get-contexts", "--output", "name"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    except OSError:
        return []
