"""The official MCP and ACP clients, and TanStack AI, against the command and the Node package."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from command import AGENT, BUILD, ROOT, Moorage

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
APP = ROOT / "build" / "adapter-clients"


@pytest.fixture(scope="module")
def app():
    """A program's folder, with these tests, their packages and ours."""
    lock = (HERE / "package-lock.json").read_text()
    installed = APP / "node_modules/.installed"
    sources = shutil.ignore_patterns("*.py", "__pycache__")
    shutil.copytree(HERE, APP, ignore=sources, dirs_exist_ok=True)
    if not installed.exists() or installed.read_text() != lock:
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit"], cwd=APP, check=True)
        installed.write_text(lock)
    return APP


@pytest.fixture(scope="module")
def app_with_package(app):
    subprocess.run([ROOT / "node/ci", "build"], check=True)
    package = app / "node_modules/moorage"
    shutil.rmtree(package, ignore_errors=True)
    for part in ("node", "build/node"):
        shutil.copytree(ROOT / part, package / part)
    shutil.copy(ROOT / "package.json", package)
    shutil.copy(ROOT / "examples/tanstack/workspace.mjs", app)
    shutil.copy(ROOT / "node/tanstack.mjs", app)
    return app


@pytest.fixture
def node(tmp_path):
    moorage = Moorage(tmp_path / "home")
    given = {"MOORAGE": BUILD / "moorage", "AGENT": AGENT, "SCRATCH": tmp_path}
    env = moorage.env | {name: os.fspath(path) for name, path in given.items()}

    def run(*args, cwd=tmp_path):
        argv = ["node", *args]
        done = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    yield run
    moorage.close()


@pytest.mark.parametrize("protocol", ["mcp", "acp"])
def test_official_client(app, node, protocol):
    node(app / f"{protocol}.test.mjs")


def test_tanstack(app_with_package, node):
    node(app_with_package / "tanstack.test.mjs")


def test_tanstack_example(app_with_package, node):
    assert node(app_with_package / "workspace.mjs", cwd=ROOT / "examples/sample").strip() == "ready"


def test_tanstack_types(app_with_package, node):
    checks = "--strict --checkJs --noEmit --skipLibCheck --module node16 --target es2022".split()
    types = ["--typeRoots", ROOT / "node_modules/@types", "--types", "node"]
    tsc = ROOT / "node_modules/typescript/bin/tsc"
    node(tsc, *checks, *types, "tanstack.mjs", "workspace.mjs", cwd=app_with_package)
