import os
import subprocess
import sys
import textwrap
from pathlib import Path

import moorage
import pytest

ROOT = Path(__file__).resolve().parents[2]
AGENT = Path(os.environ["MOORAGE_BUILD"], "scripted-agent")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MOORAGE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("MOORAGE_STORE", raising=False)
    yield
    with moorage.Client() as client:
        for info in client.sandboxes():
            if info.id.startswith(("local/", "bubblewrap/")):
                client.sandbox(info.id).destroy()


@pytest.fixture
def client():
    with moorage.Client() as client:
        yield client


@pytest.fixture
def sandbox(client):
    return client.create_sandbox(provider="local")


@pytest.fixture
def session(sandbox):
    return sandbox.create_session(agent_command=AGENT)


def python(*arguments, **options):
    """Runs another interpreter, which must succeed and say nothing on stderr."""
    argv = [sys.executable, "-W", "ignore::DeprecationWarning", *arguments]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=120, **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def script(text, *arguments, **options):
    return python("-c", textwrap.dedent(text), *arguments, **options)
