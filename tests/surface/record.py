"""surface.txt, which only grows."""

from pathlib import Path

FILE = Path(__file__).with_name("surface.txt")
HOW_TO_ADD = "python -m tests.surface"
_HEAD = f"# What users may rely on. No line may change or go. To record additions: {HOW_TO_ADD}\n"


def read(path=FILE):
    _, *sections = path.read_text().split("\n## ")
    return {title: set(lines) for title, *lines in map(str.splitlines, sections)}


def add(sections, path=FILE):
    old = read(path)
    merged = {title: old.get(title, set()) | sections.get(title, set()) for title in sections | old}
    text = "".join("\n".join([f"\n## {title}", *sorted(lines), ""]) for title, lines in merged.items())
    path.write_text(_HEAD + text)


def only_in(these, others):
    return [line for title, lines in these.items() for line in sorted(lines - others.get(title, set()))]
