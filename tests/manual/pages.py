"""The manual's pages, and the shell commands in them."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHELL = ("sh", "console")
OTHER_LANGUAGES = ("", "text", "yaml", "toml", "python", "json", "mermaid")

# Up to the end of a line that is not quoted, escaped or continued by an operator.
_COMMAND = re.compile(r"""(?:'[^']*'|"[^"]*"|\\\n|(?:&&|\|)\n| #.*|[^\n])+""")


@dataclass(frozen=True)
class Command:
    text: str
    output: str | None = None
    """What the page shows it to print."""


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def fences(page):
    return [token for token in tokens(page) if token.type == "fence"]


def blocks(page):
    """Each shell block, as its commands."""
    return [_commands(fence) for fence in fences(page) if fence.info in SHELL]


def _commands(fence):
    if fence.info == "sh":
        return [Command(re.sub(r" +#.*", "", text)) for text in _COMMAND.findall(fence.content)]
    exchanges = re.split(r"^\$ ", fence.content, flags=re.MULTILINE)[1:]
    return [Command(text := _COMMAND.match(each)[0], each[len(text) :].strip()) for each in exchanges]
