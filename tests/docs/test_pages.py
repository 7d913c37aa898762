"""The manual's form. test_shell_examples.py and python/tests/test_manual.py run its examples."""

import re
import textwrap

import pytest
from pages import BLOCK, PAGES, ROOT, blocks

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
WRITTEN = [page for page in PAGES if page.name != "reference.md"]
each_written_page = pytest.mark.parametrize("page", WRITTEN, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_written_page
def test_every_example_is_run_or_quotes_a_program_that_is(page):
    for lead, language, text in blocks(page):
        if quoted := re.fullmatch(r"From \[(examples/.*?)\]\(.*\):", lead):
            source = (ROOT / quoted[1]).read_text()
            assert any(textwrap.indent(text, margin) in source for margin in ("", "    ", "\t"))
        else:
            assert language in ("sh", "json") or (language == "python" and page.name != "README.md")
    # Indented blocks are not run: they are for installing, synopses and output.
    prose = BLOCK.sub("", page.read_text())
    assert re.findall(r"^    (?:.*[ (])?moorage [a-z].*", prose, re.MULTILINE) == []


@each_written_page
def test_lines_wrap(page):
    lines = page.read_text().splitlines()
    assert [line for line in lines if len(line) > 100 and not line.startswith("|")] == []


def test_the_readme_shows_each_language():
    assert {language for _, language, _ in blocks(PAGES[0])} == {"sh", "python", "js", "go", "c"}


def test_the_readme_lists_every_page():
    indexes = {"docs": PAGES[0], "guides": PAGES[0], "providers": ROOT / "docs" / "providers.md"}
    for page in PAGES[1:-1]:
        assert f"{page.parent.name}/{page.name}" in indexes[page.parent.name].read_text()


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@each_written_page
def test_links_to_sections_lead_to_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)#([^)]+)\)", page.read_text())
    assert [(to, part) for to, part in links if part not in anchors(page.parent / to)] == []
