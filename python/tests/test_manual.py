"""Runs each page's Python examples in order, with a session on the scripted agent at hand."""

import re
import shutil

import moorage
import pytest
from conftest import AGENT, ROOT

# A block after "From [file](...):" quotes a program that test_examples.py runs.
EXAMPLE = re.compile(r"(?<!\.py\):\n\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [page for page in sorted((ROOT / "docs").rglob("*.md")) if EXAMPLE.search(page.read_text())]
PAGES.remove(ROOT / "docs" / "python.md")  # test_examples.py runs it as a program


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, client, sandbox, session, tmp_path, monkeypatch):
    project = tmp_path / "project"
    project.mkdir()
    shutil.copy(AGENT, project / "agent")
    monkeypatch.chdir(project)
    names = {"moorage": moorage, "client": client, "sandbox": sandbox, "session": session}
    for example in EXAMPLE.findall(page.read_text()):
        example = example.replace('agent="claude"', 'agent_command="./agent"')
        exec(compile(example, page.name, "exec"), names)
