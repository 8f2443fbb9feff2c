"""The manual's links lead somewhere, and the tests run its guides."""

import re

import pytest

from lab import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
    assert page.name == "README.md" or f"({page.relative_to(ROOT)})" in PAGES[0].read_text()


@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda page: page.name)
def test_each_block_of_a_guide_is_named_by_a_test(guide):
    sources = [path.read_text() for path in (*ROOT.glob("test/*/*.py"), ROOT / "scripts/lab.py")]
    users = "".join(source for source in sources if f'"{guide.name}"' in source)
    blocks = re.findall(r"^(.*)\n```(?!text)\w+$", guide.read_text(), re.MULTILINE)
    assert blocks
    for line in blocks:
        name = re.fullmatch(r"<!-- example: (\S+) -->", line)
        assert name and re.search(f"['\"]{name[1]}['\"]", users), line
