"""Fixtures for the tests that drive the built `moorage` command."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MOORAGE_BUILD", ROOT / "build" / "dev")).resolve()
AGENT = BUILD / "scripted-agent"
NOBODY = 65534


def json_lines(output):
    return [json.loads(line) for line in output.splitlines()]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Moorage:
    """The command, with a home of its own and nothing else of the caller's environment."""

    def __init__(self, home):
        self.home = home
        self.started = []
        self.env = {k: v for k, v in os.environ.items() if k == "PATH" or k.endswith("SAN_OPTIONS")}
        self.env.update(MOORAGE_HOME=str(home), HOME=str(home.parent))

    def start(self, *args, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": -1, "stderr": -1, **options}
        argv = [BUILD / "moorage", *map(str, args)]
        self.started.append(subprocess.Popen(argv, env={**self.env, **(env or {})}, **options))
        return self.started[-1]

    def run(self, *args, status=0, input=None, timeout=120, **options):
        """Runs to the end and checks the exit status, unless that is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*args, **options)
        out, err = process.communicate(input, timeout)
        assert status in (None, process.returncode), f"exit {process.returncode}: {err!r}"
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def json(self, *args, **options):
        return json_lines(self.run(*args, "--json", **options).stdout)

    def sandbox(self, *args, **options):
        return self.run("sandbox", "create", *args, **options).stdout.decode().strip()

    def sh(self, sandbox, text, **options):
        return self.run("exec", sandbox, "--", "sh", "-c", text, **options).stdout.decode()

    @staticmethod
    def scripted(flags="", provider="bubblewrap"):
        """The options of `run` that put the scripted agent in a new sandbox."""
        if provider == "local":
            return ["--provider", "local", "--agent-command", f"{AGENT} {flags}"]
        return ["--mount", f"{AGENT}:/opt/agent", "--agent-command", f"/opt/agent {flags}"]

    def close(self):
        for process in self.started:
            with process, contextlib.suppress(ProcessLookupError):
                process.kill()
        for sandbox in self.json("sandbox", "ls"):
            self.run("sandbox", "rm", sandbox["id"])


class AsNobody(Moorage):
    """A copy of the command, alone in a folder, run by a user who owns nothing else."""

    def __init__(self, folder):
        super().__init__(folder / "home")
        os.chown(folder, NOBODY, NOBODY)
        self.program = shutil.copy(BUILD / "moorage", folder)

    def start(self, *args, **options):
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        return super().start(*args, executable=self.program, cwd="/", **user, **options)


@pytest.fixture(params=["root", "user"])
def any_user(request):
    is_root = os.geteuid() == 0
    if request.param == "root" and not is_root:
        pytest.skip("the tests are not run by root")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = (
            AsNobody(folder) if request.param == "user" and is_root else Moorage(folder / "home")
        )
        yield command
        command.close()


@pytest.fixture
def moorage(tmp_path):
    command = Moorage(tmp_path / "home")
    yield command
    command.close()


@pytest.fixture(params=["bubblewrap", "local"])
def provider(request):
    return request.param
