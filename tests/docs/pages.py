"""The pages of the manual, and their fenced examples."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "CONTRIBUTING.md"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    """The last line before each block, its language and its text."""
    text = page.read_text()
    return [
        (text[: block.start()].rstrip().splitlines()[-1], *block.groups())
        for block in BLOCK.finditer(text)
    ]
