"""Runs each page's shell examples as one script, in a small repository and a scratch home.

The scripted agent is installed in Claude Code's place, and the model and the collector are a server
on loopback, so nothing leaves the machine. A JSON block is saved under the name that introduces it.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pages import PAGES, ROOT, blocks

BUILD = Path(os.environ.get("MOORAGE_BUILD", ROOT / "build" / "dev")).resolve()
SECRETS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "ISSUES_TOKEN", "WIKI_AUTH")
SCRIPTS = {
    "Fix the failing test": "sh sed -i 's/ - / + /' add.sh",
    "Now add a test for it": "sh cp test.sh second-test.sh",
}
# The two agents have different names for the mode that never asks.
LAUNCHER = """#!/bin/sh
sed -u s/bypassPermissions/yolo/ | "${0%/*}/scripted-agent" --modes --resume
"""
WITH_EXAMPLES = [page for page in PAGES if {"sh", "json"} & {block[1] for block in blocks(page)}]
# That page needs an engine, so tests/providers/test_docker.py runs it.
RUNNABLE = [page for page in WITH_EXAMPLES if page.name != "docker.md"]


@pytest.fixture(scope="module")
def server():
    argv = [sys.executable, ROOT / "tests/rigs/http_server.py"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}/bytes/0"


@pytest.fixture
def project(tmp_path):
    folder = shutil.copytree(ROOT / "examples/sample", tmp_path / "project")
    shutil.copytree(ROOT / "examples/sample", folder / "examples/sample")
    shutil.copy(ROOT / "examples/profile.json", folder / "examples")
    shutil.copy(BUILD / "scripted-agent", folder / "my-agent")
    return folder


@pytest.fixture
def shell(tmp_path, project, server):
    env = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    env |= {name: f"dummy-{name.lower()}" for name in SECRETS}
    env |= {
        "PATH": f"{BUILD}:{os.defpath}",
        "HOME": str(tmp_path),
        "MOORAGE_HOME": str(tmp_path / "home"),
        "ANTHROPIC_BASE_URL": server,
        "OTEL_EXPORTER_OTLP_ENDPOINT": server,
        "npm_config_offline": "true",  # an example that names another agent must not fetch it
        "NODEJS_ORG_MIRROR": "file:///no-mirror",  # nor a Node for it
    }

    def run(script):
        argv = ["bash", "-euxo", "pipefail", "-c", script]
        done = subprocess.run(
            argv, cwd=project, env=env, input="", capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("git init -qb main; git add .; git -c user.name=A -c user.email=a@b.example commit -qm Add")
    yield run
    for line in run("moorage sandbox ls --json").splitlines():
        run(f"moorage sandbox rm {json.loads(line)['id']}")


@pytest.fixture
def scripted_claude(shell, tmp_path):
    agents = map(json.loads, shell("moorage agents --json").splitlines())
    [version] = [agent["version"] for agent in agents if agent["name"] == "claude"]
    folder = tmp_path / "home/agents" / f"claude-{version}"
    for program in ("bin/node", "node_modules/.bin/claude-agent-acp"):
        (folder / program).parent.mkdir(parents=True)
        (folder / program).write_text(LAUNCHER)
        (folder / program).chmod(0o755)
    shutil.copy(BUILD / "scripted-agent", folder / "node_modules/.bin")


def script_of(page):
    script = "".join(text for _, language, text in blocks(page) if language == "sh")
    for prompt, steps in SCRIPTS.items():
        script = script.replace(prompt, steps)
    return script


def check_outcome(shell, script):
    if re.search("(git|moorage) apply", script):
        assert shell("sh test.sh").startswith("PASS")
    if "--branch fix-42" in script:
        assert shell("git show fix-42:second-test.sh fix-42:add.sh") == shell("cat test.sh add.sh")
        assert shell("moorage sessions --json; moorage sandbox ls --json") == ""


@pytest.mark.usefixtures("scripted_claude")
@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples(page, shell, project):
    script = script_of(page)
    for lead, language, text in blocks(page):
        if language == "json":
            name = re.search(r"`(\w+\.json)`:$", lead)
            assert name and name[1] in script, f"no command uses the file after: {lead}"
            (project / name[1]).write_text(text)
    shell(script)
    check_outcome(shell, script)


@pytest.mark.usefixtures("scripted_claude")
def test_the_readme_on_a_terminal(shell, tmp_path):
    (tmp_path / "readme.sh").write_text(script_of(PAGES[0]))
    shown = shell(f"TERM=xterm script -qec 'sh -e {tmp_path}/readme.sh' /dev/null")
    assert "\033[" in shown
    check_outcome(shell, script_of(PAGES[0]))
