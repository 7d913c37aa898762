"""The examples, and the code in the manual."""

import contextlib
import random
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


def test_best_of_is_killed_again_and_again(client, project):
    shutil.copytree(ROOT / "examples/sample", project, dirs_exist_ok=True)
    fix, note = "sed -i 's/ - / + /' add.sh", "echo >>notes"
    works = ["true", f"{fix}; {note}", note, "rm add.sh", fix, f"seq 9 >>add.sh; {fix}", note, note]
    line = [EXAMPLES / "best_of.py", "job", "sh echo >>$HOME/turns\neval $WORK"]
    line += ["echo >>$HOME/tests; touch report; sh test.sh", "--setup", "mktemp >>$HOME/made"]
    for number, work in enumerate(works):
        client.register_agent(f"a{number}", "exit 1" if number == 7 else f'WORK="{work}" ./agent')
        line += ["--agent", f"a{number}"]

    # Each run lives a little longer, so that the kills fall all through the job.
    draw, seconds = random.Random(1), 0.1
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            argv, seconds = [sys.executable, *line], seconds * draw.uniform(1, 1.3)
            subprocess.run(argv, cwd=project, timeout=seconds, check=True, capture_output=True)
            break
        assert seconds < 120

    said = python(*line, cwd=project)
    assert sorted(re.findall(r"job-(.) \S+ passes", said)) == ["2", "5", "6"]
    assert "job-8 (a7) did not finish" in said and "Changed no file: job-5," in said
    assert sorted(path.name for path in project.iterdir()) == ["add.sh", "agent", "test.sh"]
    assert (project / "add.sh").read_text().endswith("echo $(($1 + $2))\n")
    judges = [each for each in client.sandboxes() if each.key.endswith("-tests")]
    logs = [
        client.sandbox(each.id).exec(["sh", "-c", "cd; cat made turns tests"]) for each in judges
    ]
    assert len(logs) == 7 and len({log.stdout for log in logs}) == 1
    assert logs[0].stdout.count(b"\n") == 3


def test_best_of_judges_again_by_another_test_and_says_what_it_applied(client, project):
    client.register_agent("scripted", "./agent")

    def run(test):
        line = [EXAMPLES / "best_of.py", "job", "sh touch fixed", test, "--agent", "scripted"]
        return subprocess.run([sys.executable, *line], cwd=project, capture_output=True, text=True)

    assert "No try passes" in run("touch litter; test -e mistyped").stderr
    corrected = "test -e fixed -a ! -e litter"
    assert "Applied job-1," in run(corrected).stdout
    (project / "fixed").unlink()
    assert "Changed no file: job-1," in run(corrected).stdout
    assert not (project / "fixed").exists()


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
