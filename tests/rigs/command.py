"""The built `moorage` command, as tests drive it."""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

from npm_registry import NODE_FOLDER

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MOORAGE_BUILD", ROOT / "build" / "dev")).resolve()
AGENT = BUILD / "scripted-agent"
AGENTS_HOME = ROOT / "build" / "agents-home"  # shared with ci/demo
NO_MIRROR = "file:///no-mirror"  # comes before every other source of Node, so none is fetched


def json_lines(output):
    return [json.loads(line) for line in output.splitlines()]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


@functools.cache
def callers_registry():
    line = ["npm", "config", "get", "registry", "--no-update-notifier"]
    registry = subprocess.check_output(line, cwd="/", text=True).strip()
    assert registry.startswith("http")
    return registry


def install_agent(agent, scratch):
    """With the caller's own settings for npm, but with neither Node nor npm on PATH."""
    if not (AGENTS_HOME / "agents" / NODE_FOLDER).exists():  # it was made with another Node
        for stale in AGENTS_HOME.glob(f"agents/{agent}-*"):
            shutil.rmtree(stale, ignore_errors=True)
    (utilities := Path(scratch, "utilities")).mkdir(exist_ok=True)
    for name in "sh cat chmod ln mkdir mv rm".split():
        if not (utilities / name).exists():
            (utilities / name).symlink_to(shutil.which(name))
    env = {
        **os.environ,
        "PATH": str(utilities),
        "npm_config_registry": callers_registry(),
        "NODEJS_ORG_MIRROR": "",
        "MOORAGE_HOME": str(AGENTS_HOME),
        "MOORAGE_STORE": f"sqlite:{scratch}/install.db",
    }
    subprocess.run(
        [BUILD / "moorage", "agents", "install", agent], env=env, check=True, timeout=900
    )


def share_agents(home):
    """Gives a test's home what `install_agent` has installed."""
    home.mkdir(exist_ok=True)
    for name in ("agents", "installing"):
        (home / name).symlink_to(AGENTS_HOME / name)


def python_package():
    """Builds it, and returns the variables that find it."""
    if BUILD.name in ("asan", "tsan"):
        raise unittest.SkipTest("Python cannot load a library that was built with a sanitizer")
    build = ["env", f"PYTHON={sys.executable}", f"MOORAGE_BUILD={BUILD}", "python/ci", "build"]
    subprocess.run(build, cwd=ROOT, check=True)
    return {"PYTHONPATH": str(BUILD / "python")}


class Moorage:
    """The command, with a home of its own and nothing else of the caller's environment."""

    def __init__(self, home):
        self.home = home
        self.started = []
        self.prefix = []  # a command that replaces itself by this one, as `nsenter -F` does
        self.env = {k: v for k, v in os.environ.items() if k == "PATH" or k.endswith("SAN_OPTIONS")}
        self.env.update(MOORAGE_HOME=str(home), HOME=str(home.parent), NODEJS_ORG_MIRROR=NO_MIRROR)

    def start(self, *args, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": -1, "stderr": -1, **options}
        argv = [*self.prefix, BUILD / "moorage", *map(str, args)]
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

    def background_hosts(self):
        """The pids of those that this home's commands have left behind."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cmdline").read_bytes().split(b"\0")[1:2] != [b"attend"]:
                    continue
                variables = (process / "environ").read_bytes().split(b"\0")
                if b"MOORAGE_HOME=" + bytes(self.home) in variables:
                    found.append(int(process.name))
        return found

    def kill_background_hosts(self):
        for pid in self.background_hosts():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not self.background_hosts())

    def abandon(self, *args, **options):
        """Starts a turn with these options of `run`, and leaves it with no host alive."""
        done = self.run("run", "--detach", *args, **options)
        self.kill_background_hosts()
        return done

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
        self.kill_background_hosts()
        for sandbox in self.json("sandbox", "ls"):
            self.run("sandbox", "rm", sandbox["id"])
