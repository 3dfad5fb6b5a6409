"""The manual has every flag and config key, and the defaults that it shows are true."""

import json
import re
from pathlib import Path

import typer.main

from extender.cli.main import app
from extender.model.config import DEFAULT_CONFIG
from tests.driver import read_config

DOCS = Path(__file__).parents[2] / "docs"


def words_of_the_manual():
    return {word for page in DOCS.rglob("*.md") for word in re.findall(r"[-\w]+", page.read_text())}


def options(command):
    """Each as all its spellings."""
    yield from (each.opts for each in command.params if each.param_type_name == "option")
    for subcommand in getattr(command, "commands", {}).values():
        yield from options(subcommand)


def test_every_flag_is_on_some_page():
    words, found = words_of_the_manual(), list(options(typer.main.get_command(app)))
    assert ["--shadow"] in found
    assert [spellings for spellings in found if words.isdisjoint(spellings)] == []


def test_every_config_key_is_on_some_page(eqclass):
    sections = json.loads(eqclass("config", "schema").out)["$defs"].values()
    described = (item for section in sections for item in section.get("properties", {}).items())
    keys = {key for key, schema in described if not schema.get("deprecated")}
    assert "maxClasses" in keys
    assert keys - words_of_the_manual() == set()


def test_the_config_shown_is_the_default(tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (DOCS / "reference.md").read_text(), re.DOTALL)
    (tmp_path / "config").write_text(next(block for block in blocks if "\nkind: Config\n" in block))
    assert read_config(tmp_path / "config") == DEFAULT_CONFIG
