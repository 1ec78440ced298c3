"""Every relative link in the manual leads to a file and a heading, and the README leads to every page."""

import functools
import re

import pytest

from manual.pages import FENCED, PAGES, ROOT, read


def prose(path):
    return FENCED.sub("", path.read_text("utf-8"))


@functools.cache
def anchors(path):
    """As GitHub makes them."""
    titles = [re.sub(r"\]\(.*?\)", "", title) for title in re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(path):
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", re.sub(r"`[^`]*`", "", prose(path))):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES)
def test_the_links_resolve(page):
    assert list(broken_links(ROOT / page)) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "a.md").write_text("# The `b` c.d\n[1](#the-b-cd) [2](a.md#b) [`3`](b.md) [4](a.md)\n")
    assert list(broken_links(tmp_path / "a.md")) == ["a.md#b", "b.md"]


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"({page})" not in read("README.md")] == []
