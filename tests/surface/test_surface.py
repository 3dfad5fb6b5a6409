"""What users rely on stays as it is."""

import re

import pytest

from tests.surface import inventory, record


@pytest.fixture(scope="module")
def current():
    return inventory.current()


def test_nothing_is_removed_or_changed(current):
    gone = record.only_in(record.read(), current)
    assert not gone, "\n".join(["Users rely on these, so keep them working:", *gone])


def test_every_addition_is_recorded(current):
    new = record.only_in(current, record.read())
    assert not new, "\n".join([f"If these are meant to last, run `{record.HOW_TO_ADD}`:", *new])


def test_recording_cannot_hide_a_removal(tmp_path):
    path = tmp_path / "surface.txt"
    path.touch()
    record.add({"Commands": {"old"}}, path)
    record.add({"Commands": {"new"}}, path)
    assert record.only_in(record.read(path), {"Commands": {"new"}}) == ["old"]


@pytest.mark.parametrize(
    ("section", "name", "page"),
    [
        ("Python", r"extender\.client\.Client\.([a-z]\w*\()", "api.md"),
        ("Routes", r"\w+ \w+ (\S+)", "api.md"),
        ("Metrics", r"eqclass_(\w+)", "reference.md"),
        ("Commands", r"eqclass ([a-z][-a-z]*(?: [a-z]+)?)$", "reference.md"),
        ("Environment variables", r"(EQCLASS_\w+)", "security.md"),
    ],
)
def test_the_manual_lists_them_all(current, section, name, page):
    names = {match[1] for line in current[section] if (match := re.match(name, line))}
    text = (inventory.ROOT / "docs" / page).read_text()
    assert names
    assert {each for each in names if each not in text} == set()
