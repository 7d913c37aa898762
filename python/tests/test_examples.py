"""The examples, and the code in the manual."""

import re
import shutil

import pytest
from conftest import AGENT, ROOT, python

EXAMPLES = ROOT / "examples" / "python"
MANUAL = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    shutil.copy(AGENT, tmp_path / "project" / "agent")
    return tmp_path / "project"


def test_fix(project):
    output = python(EXAMPLES / "fix.py", "./agent", "say done; sh echo mended >new", cwd=project)
    assert output.startswith("done\n") and "+mended" in output


def test_tool():
    script = 'mcp host price {"item":"tea"}; mcp host price {"item":"rum"}'
    output = python(EXAMPLES / "tool.py", str(AGENT), script)
    assert output.startswith("42 pence[failed]") and "KeyError('rum')" in output


@pytest.mark.parametrize("name", ["provider.py", "store.py"])
def test_plugin_passes_its_checks(name):
    assert python(EXAMPLES / name).startswith("ok")


def test_manual(project):
    program = "\n".join(MANUAL).replace('agent="claude"', 'agent_command="./agent"')
    program = program.replace("Fix the failing test", "say fixed")
    assert python("-c", program, cwd=project).startswith("fixedcompleted")
