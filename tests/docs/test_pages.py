"""The manual against the product. python/tests/test_manual.py runs its Python examples."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("MOORAGE_BUILD", ROOT / "build" / "dev"), "moorage")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def help_for(*words):
    return subprocess.run([COMMAND, *words, "--help"], capture_output=True, text=True)


def test_the_readme_quotes_the_examples_that_are_run():
    quotes = re.findall(r"From \[(.*?)\].*?```\w+\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    assert {Path(path).suffix for path, _ in quotes} == {".py", ".mjs", ".go", ".c"}
    for path, quote in quotes:
        source = (ROOT / path).read_text()
        assert any(textwrap.indent(quote, margin) in source for margin in ("", "    ", "\t")), path


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@each_page
def test_command_lines_use_commands_and_options_that_exist(page):
    text = page.read_text().replace("\\\n", " ")
    for line in re.findall(r"^(?:    )?(?:\w+=\$\()?moorage ([a-z].*)", text, re.MULTILINE):
        own = re.split(r" -- | \| | #", line)[0]
        shown = help_for(*re.match(r"[a-z]+(?: [a-z]+\b)?", own)[0].split())
        assert shown.returncode == 0, line
        assert [flag for flag in re.findall(r" (--[a-z-]+)", own) if flag not in shown.stdout] == []
