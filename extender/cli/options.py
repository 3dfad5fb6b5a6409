"""What several commands take."""

from enum import StrEnum
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

DEFAULT_ADMIN = "127.0.0.1:8889"
DEFAULT_SCHEDULER = "default-scheduler"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


AdminOption = Annotated[
    str, typer.Option("--admin", metavar="HOST:PORT", help="The admin address of a running `eqclass serve`.")
]
FormatOption = Annotated[Format, typer.Option("--output", "-o", help="The output format.")]


class SeveralValues(TyperCommand):
    """Reads `--flag a b` as `--flag a --flag b`, so that a shell glob can follow a repeatable flag."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeatable = {flag for option in self.params if option.multiple for flag in option.opts}
        spelled_out: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("-"):
                flag = word.partition("=")[0]
            elif flag in repeatable and spelled_out[-1] != flag:
                spelled_out.append(flag)
            spelled_out.append(word)
        return super().parse_args(ctx, spelled_out)
