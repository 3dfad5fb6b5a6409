"""eqclass config"""

from pathlib import Path
from typing import Annotated

import typer

from extender.cli.output import print_json, printable
from extender.model.errors import BadInput

config_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Check or describe a config file.")


@config_app.command()
def check(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="The config file.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The same, as for `serve`.")] = None,
) -> None:
    """Load a config file as `serve` would, and call no delegate."""
    path = file or config
    if path is None or (file and config):
        raise BadInput("name one file: eqclass config check FILE")

    from extender.checks.policy import CheckPolicy
    from extender.cli.config_file import ConfigFile
    from extender.rules.build import build_rules

    source = ConfigFile.read(path)
    loaded = source.parse()
    with source.locating_errors():
        build_rules(loaded)
        CheckPolicy(loaded.checks)
    print(printable(f"{path} is valid"))
    for section in ("rules", "plugins", "delegates", "checks"):
        if entries := getattr(loaded, section):
            print(f"{section}: {', '.join(entry.name for entry in entries)}")


@config_app.command()
def schema() -> None:
    """Print the config file's JSON Schema."""
    import msgspec

    from extender.model.config import Config

    print_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Config)})
