"""Every relative link leads to a file, and to a heading in it."""

import re
from itertools import pairwise

import pytest

from tests.manual.pages import PAGES, ROOT, tokens


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = [each.attrs.get("href") or each.attrs.get("src") for each in inline]
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them."""
    titles = [title.content for opening, title in pairwise(tokens(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert {f"docs/{page.name}" for page in others} <= set(links(readme))


def test_the_pages_that_code_and_manifests_name_exist():
    files = [path for folder in ("extender", "deploy", "examples") for path in (ROOT / folder).rglob("*")]
    texts = [path.read_text() for path in files if path.suffix in (".py", ".yaml", ".txt")]
    named = {name for text in texts for name in re.findall(r"docs/[\w-]+\.md", text)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
