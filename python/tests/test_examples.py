"""The examples, and the code in the manual."""

import re
import shutil
import subprocess
import sys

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


def test_bot_is_killed_halfway(client, project, tmp_path):
    (project / "gate").write_text("open")
    names = ["api", "web", "docs"]
    for name in names:
        shutil.copytree(project, tmp_path / name)
    (tmp_path / "web/gate").unlink()
    (tmp_path / "docs/gate").unlink()
    prompt = "sh echo once >>work\nuntil test -e gate\ndo sleep 0.1\ndone"
    line = [EXAMPLES / "bot.py", "job", prompt, *names, "--agent-command", "./agent"]

    awaited = {"job-api: see job-api.patch", "job-web: working", "job-docs: working"}
    argv = [sys.executable, *line]
    with subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as first:
        while awaited and (said := first.stdout.readline()):
            awaited.discard(said.strip())
        first.kill()
    assert not awaited
    waiting = list(client.sandboxes())
    assert len(waiting) == 2
    for info in waiting:
        client.sandbox(info.id).write_file("gate", b"open")

    assert "job-api: working" not in python(*line, cwd=tmp_path)
    for name in names:
        assert (tmp_path / f"job-{name}.patch").read_text().count("+once") == 1
    assert list(client.sandboxes()) == list(client.sessions()) == []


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


def test_the_checks_say_when_the_host_ignores_interrupts():
    argv = ["env", "--ignore-signal=INT", sys.executable, EXAMPLES / "provider.py"]
    said = subprocess.run(argv, capture_output=True, text=True, timeout=120).stdout
    assert "this host ignores SIGINT" in said
