"""The everyday loop, by an ordinary user, with real agents and projects with real dependencies."""

import fcntl
import os
import re
import shutil
import subprocess
from dataclasses import dataclass

import pytest
from command import AGENTS_HOME, BUILD
from model import APIS, Model, Task, this_turn
from npm_registry import NODE_FOLDER
from test_agents import KEY, VARIABLES, offline
from test_toolchains import hand_over, write

pytestmark = pytest.mark.slow

PACKAGES = BUILD / "loop-packages"
WHEELS = "pytest==8.3.4 iniconfig==2.0.0 packaging==24.2 pluggy==1.5.0 setuptools==75.6.0"
FETCH = f"""rm -rf wheels node_modules venv
/usr/bin/python3 -m venv venv && venv/bin/pip download -q --dest wheels {WHEELS}
npm install --prefix . --no-save --ignore-scripts --no-audit --no-fund mocha@10.8.2"""


@dataclass
class Project:
    files: dict
    install: str
    include: str
    fix: Task
    note: str  # the user's line in the tests, of which the second turn makes a test
    add_test: Task
    outputs: tuple  # in each run of the tests: two in the first turn, and two in the second


MOCHA = "npm test" if os.path.exists("/usr/bin/npm") else "node_modules/.bin/mocha"
PROJECTS = {
    "python": Project(
        files={
            ".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n",
            "pyproject.toml": '[project]\nname = "sums"\nversion = "1"\n'
            '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n',
            "src/sums/__init__.py": "def add(a, b):\n    return a - b  # wrong\n",
            "tests/test_sums.py": "from sums import add\ndef test_add(): assert add(2, 3) == 5\n",
        },
        install=f"/usr/bin/python3 -m venv .venv && .venv/bin/pip install -q --no-index"
        f" --find-links {PACKAGES}/wheels pytest --editable .",
        include=".venv",
        fix=Task("pytest -q", "src/sums/__init__.py", "a - b  # wrong", "a + b"),
        note="# Test zero.\n",
        add_test=Task(
            "pytest -q", "tests/test_sums.py", "# Test zero.", "def test_0(): assert add(0, 1) == 1"
        ),
        outputs=("1 failed in", "1 passed in", "1 passed in", "2 passed in"),
    ),
    "javascript": Project(
        files={
            ".gitignore": "node_modules/\n",
            "package.json": '{"scripts": {"test": "mocha"}}\n',
            "sums.js": "exports.add = (a, b) => a - b\n",
            "test/sums.js": "const { equal } = require('assert'), { add } = require('../sums')\n"
            "it('adds', () => equal(add(2, 3), 5))\n",
        },
        install=f"cp -a {PACKAGES}/node_modules .",
        include="node_modules",
        fix=Task(MOCHA, "sums.js", "a - b", "a + b"),
        note="// Test zero.\n",
        add_test=Task(MOCHA, "test/sums.js", "// Test zero.", "it('0', () => equal(add(0, 1), 1))"),
        outputs=("1 failing", "1 passing", "1 passing", "2 passing"),
    ),
}


@pytest.fixture(scope="module")
def packages():
    """Fetched once, before a test loses its network."""
    PACKAGES.mkdir(exist_ok=True)
    with open(PACKAGES / "fetched", "a+") as fetched:
        fcntl.flock(fetched, fcntl.LOCK_EX)
        fetched.seek(0)
        if fetched.read() != FETCH:
            subprocess.run(["sh", "-ec", FETCH], cwd=PACKAGES, check=True)
            fetched.truncate(0)
            fetched.write(FETCH)


def git(folder, *args):
    argv = ["git", "-c", "safe.directory=*", "-C", folder, *args]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def set_up(user, agent, project):
    folder = user.home.parent / "project"
    for name, text in project.files.items():
        write(folder / name, text)
    start = "git init -qb main; git config user.name A; git config user.email a@example.com"
    script = f"{start}; git add .; git commit -qm Start; {project.install}"
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    (user.home / "agents").mkdir(parents=True)
    hand_over(user)
    # This user may have no way to the installed agents where they are.
    [installed] = (AGENTS_HOME / "agents").glob(f"{agent}-{version_of(user, agent)}")
    copy = 'cp -al "$0" "$1" 2>/dev/null || cp -a "$0" "$1"'
    for part in (installed, AGENTS_HOME / "agents" / NODE_FOLDER):
        subprocess.run(["sh", "-c", copy, part, user.home / "agents"], check=True)
    return folder


def version_of(user, agent):
    return next(each["version"] for each in user.json("agents") if each["name"] == agent)


def outputs_of_the_tests(model):
    """What the agent told its model of the first and last of its four calls in the turn."""
    for request in reversed(model.requests):
        path = request.path.partition("?")[0]
        for api in (api for suffix, api in APIS.items() if path.endswith(suffix)):
            history = this_turn(list(api.history(request.body)))
            if len(results := [text for role, text in history if role == "tool"]) == 4:
                return [results[0], results[3]]
    raise AssertionError("the agent did not make its calls")


@pytest.mark.usefixtures("packages")
@pytest.mark.parametrize("language", PROJECTS)
@pytest.mark.parametrize("agent", ["claude", "codex"])
@pytest.mark.parametrize("any_user", ["user"], indirect=True)
@offline
def test_the_loop(any_user, agent, language, tmp_path):
    if language == "javascript" and not shutil.which("node", path="/usr/local/bin:/usr/bin"):
        pytest.skip("the project needs a Node in /usr, since the agent's own is hidden from it")
    project = PROJECTS[language]
    folder = set_up(any_user, agent, project)
    source, tests = folder / project.fix.file, folder / project.add_test.file

    def moorage(*args):
        return any_user.run(*args, cwd=folder, timeout=180).stdout.decode()

    def take_turn(task, *args):
        model.task, model.requests = task, []
        assert "Completed" in moorage("run", "--copy", ".", "--session", "fix", *args)
        return outputs_of_the_tests(model)

    with Model() as model:
        key, url, suffix = VARIABLES[agent]
        any_user.env.update({key: KEY, url: model.url + suffix})
        first = ("--agent", agent, "--permissions", "allow", "--include", project.include)
        outputs = take_turn(project.fix, *first, "Fix the failing test")
        assert project.fix.bug in source.read_text()
        stat = moorage("diff", "fix", "--stat")
        assert project.fix.file in stat and "1 file" in stat

        moorage("apply", "fix")
        assert project.fix.fix in source.read_text()
        assert git(folder, "status", "--porcelain") == f" M {project.fix.file}\n"
        tests.write_text(tests.read_text() + project.note)
        outputs += take_turn(project.add_test, "Now add a test for it")

    for output, expected in zip(outputs, project.outputs, strict=True):
        assert expected in output
    assert [bool(re.search(r"\d fail", output)) for output in outputs] == [True, *[False] * 3]

    moorage("apply", "fix", "--branch", "fix-42")
    assert project.add_test.fix in git(folder, "show", f"fix-42:{project.add_test.file}")
    changed = git(folder, "diff", "--name-only", "main", "fix-42").split()
    assert changed == [project.fix.file, project.add_test.file]
    assert tests.read_text().endswith(project.note)

    moorage("rm", "fix")
    assert any_user.json("sessions") == any_user.json("sandbox", "ls") == []
    assert list((any_user.home / "sandboxes").iterdir()) == []
