"""The adapters for the OpenAI Agents SDK, with the real SDKs, which `ci/setup all` installs.

Each language's checks run in a process of their own, since the SDKs are not among the test tools.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
BUILD = Path(os.environ.get("MOORAGE_BUILD", ROOT / "build" / "dev")).resolve()
SDKS = ROOT / "build" / "openai-agents"
PYTHON = SDKS / "venv" / "bin" / "python"
NODE = ROOT / "build" / "tools" / "node22" / "bin" / "node"
TOOLS = ROOT / "node_modules" / ".bin"


def run(*argv, cwd=ROOT, **env):
    done = subprocess.run(
        argv, cwd=cwd, env={**os.environ, **env}, capture_output=True, text=True, timeout=1200
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def bindings():
    run("python/ci", "build")
    run("node/ci", "build")


@pytest.fixture
def enclosed():
    """Runs a command with a home of its own, and checks that it leaves no sandbox there."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)  # for the users that the checks add
        scratch = Path(folder, "scratch")
        scratch.mkdir()
        env = {"MOORAGE_HOME": f"{folder}/home", "XDG_STATE_HOME": folder, "TMPDIR": folder}
        wrapper = ["unshare", "--mount", "--net", HERE / "enclose", scratch]
        if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
            wrapper = []  # the checks that add accounts skip themselves

        yield lambda *argv, **more: print(run(*wrapper, "env", *argv, **env, **more))

        listing = run(BUILD / "moorage", "sandbox", "ls", **env).split()
        left = [word for word in listing if word.startswith(("local/", "bubblewrap/"))]
        for sandbox in left:
            run(BUILD / "moorage", "sandbox", "rm", sandbox, **env)
        assert left == []


@pytest.fixture
def project(tmp_path):
    """A project that has installed Moorage, with the checks and examples in it."""
    package = tmp_path / "node_modules" / "moorage"
    shutil.copytree(ROOT / "node", package / "node")
    shutil.copy(ROOT / "package.json", package)
    (package / "build").symlink_to(ROOT / "build")
    examples = ROOT / "examples"
    for file in (*HERE.glob("*.mjs"), examples / "openai-agents/agent.mjs"):
        shutil.copy(file, tmp_path)
    shutil.copy(examples / "node/provider.mjs", tmp_path)
    return tmp_path


def test_python(enclosed):
    path = f"{BUILD}/python:{ROOT}/examples/python:{ROOT}/examples/openai-agents"
    enclosed(PYTHON, "-m", "pytest", "-q", "--noconftest", HERE / "checks.py", PYTHONPATH=path)


def test_node(enclosed, project):
    if not NODE.exists():
        pytest.skip("the SDK wants Node 22, which ci/setup installs only with micromamba")
    for name in ("@openai", "zod"):
        (project / "node_modules" / name).symlink_to(SDKS / "node_modules" / name)
    enclosed(NODE, "--test-reporter=spec", "checks.mjs", cwd=project)


def test_python_needs_the_sdk_only_for_the_adapter():
    program = """
import importlib.util, moorage, pytest
assert importlib.util.find_spec("agents") is None
with pytest.raises(ImportError, match=r"moorage\\[openai-agents\\]"):
    import moorage.openai_agents
print(moorage.__version__)"""
    assert run(sys.executable, "-c", program, PYTHONPATH=f"{BUILD}/python")


def test_node_needs_the_sdk_only_for_the_adapter(project):
    program = "require('moorage'); import('moorage/openai-agents').catch((e) => console.log(e))"
    assert "Cannot find package '@openai/agents-core'" in run("node", "-e", program, cwd=project)


def test_python_types():
    sources = ("python/moorage", "examples/openai-agents")
    run("mypy", "--strict", "--config-file", HERE / "mypy.ini", *sources)


def test_node_types():
    run(TOOLS / "tsc", "-p", "node/openai-agents")
