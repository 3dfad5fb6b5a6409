"""What several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from extender.model.errors import BadInput

DEFAULT_ADMIN = "127.0.0.1:8889"
DEFAULT_SCHEDULER = "default-scheduler"
KUBECTL_PLUGIN = "kubectl eqclass"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


AdminOption = Annotated[
    str, typer.Option("--admin", metavar="HOST:PORT", help="The admin address of a running `eqclass serve`.")
]
FormatOption = Annotated[Format, typer.Option("--output", "-o", help="The output format.")]

# Where a question goes. See `Source`.
ServerOption = Annotated[
    str | None,
    typer.Option(
        "--admin",
        metavar="HOST:PORT",
        help=f"Ask a running `eqclass serve`. Default: {DEFAULT_ADMIN}, except under kubectl.",
    ),
]
KubeconfigOption = Annotated[
    Path | None,
    typer.Option("--kubeconfig", metavar="FILE", help="Read a cluster, and change nothing in it."),
]
ContextOption = Annotated[
    str | None, typer.Option("--context", metavar="NAME", help="Read the cluster of this kubeconfig context.")
]
SnapshotOption = Annotated[
    list[Path] | None, typer.Option("--snapshot", metavar="FILE...", help="Read a saved cluster.")
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Rules and checks, where no server is asked.")
]
SchedulerNameOption = Annotated[
    list[str] | None,
    typer.Option("--scheduler-name", metavar="NAME...", help="As for `serve`, where no server is asked."),
]
SchedulerConfigOption = Annotated[
    Path | None,
    typer.Option("--scheduler-config", metavar="FILE", help="As for `serve`, where no server is asked."),
]

ManifestOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--filename", "-f", metavar="FILE...", help="Manifests with pod templates; - is standard input."
    ),
]
NamespaceOption = Annotated[
    str | None,
    typer.Option("--namespace", "-n", metavar="NAME", help="For pods and manifests that name none."),
]
AllNamespacesOption = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Pods of every namespace.")]


def split_lease(text: str) -> tuple[str, str]:
    parts = text.split("/")
    if len(parts) != 2 or not all(part.strip(".") for part in parts):
        raise BadInput(f"--lease {text!r} is not NAMESPACE/NAME, such as kube-system/kube-scheduler")
    return parts[0], parts[1]


class SeveralValues(TyperCommand):
    """Reads `--flag a b` as `--flag a --flag b`, so that a shell glob can follow a repeatable flag."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _spelled_out(args, self.params))


class SeveralValuesGroup(TyperGroup):
    """The same for a command that has subcommands. Flags on either side of one are the subcommand's."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = {
            flag for option in self.params if not getattr(option, "is_flag", False) for flag in option.opts
        }
        for index, word in enumerate(args):
            if word in self.commands and not (index and args[index - 1] in takes_value):
                return super().parse_args(ctx, [*args[index:], *args[:index]])
        return super().parse_args(ctx, _spelled_out(args, self.params))


def _spelled_out(args: list[str], params: list[Any]) -> list[str]:
    repeatable = {flag for option in params if option.multiple for flag in option.opts}
    spelled_out: list[str] = []
    flag = ""
    for word in args:
        if word.startswith("-") and word != "-":
            flag = word.partition("=")[0]
        elif flag in repeatable and spelled_out[-1] != flag:
            spelled_out.append(flag)
        spelled_out.append(word)
    return spelled_out
