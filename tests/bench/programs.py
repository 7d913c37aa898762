"""Builds and installs the contenders' programs, each when it is first needed."""

import filecmp
import os
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PEERS = ROOT / "build/peers"
NPM_CI = ("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error")


def make(*command: str | Path, cwd: Path = ROOT, **variables: str) -> None:
    subprocess.run(command, cwd=cwd, env=os.environ | variables, stdout=sys.stderr, check=True)


def node_program() -> Path:
    found = subprocess.run(["node", "-p", "process.execPath"], capture_output=True, check=True)
    return Path(os.fsdecode(found.stdout.strip()))


def install_peers() -> None:
    """better-sqlite3 is linked with the system's SQLite, which Moorage uses too."""
    lock, addon = "package-lock.json", PEERS / "better_sqlite3.node"
    installed = addon.exists() and filecmp.cmp(HERE / "node" / lock, PEERS / lock, shallow=False)
    shutil.copytree(HERE / "node", PEERS, dirs_exist_ok=True)
    if installed:
        return
    addon.unlink(missing_ok=True)
    make(*NPM_CI, cwd=PEERS)
    for server in PEERS.glob("node_modules/@sandbox-agent/cli-linux-*/bin/sandbox-agent"):
        server.chmod(0o755)  # as its install script would
    package = PEERS / "node_modules/better-sqlite3"
    headers = [f"-I{node_program().parents[1]}/include/node", f"-I{package}/deps/sqlite3"]
    flags = ["-std=c++20", "-O2", "-DNDEBUG", "-w", "-shared", "-fPIC", *headers]
    make("c++", *flags, package / "src/better_sqlite3.cpp", "-lsqlite3", "-o", addon)


class Programs:
    """Most properties are the start of a command."""

    def __init__(self, build: Path) -> None:
        self.build = build
        self.agent = build / "scripted-agent"
        if not (build / "build.ninja").exists():
            make("cmake", "-B", build, "-GNinja", "--log-level=WARNING", "-DBUILD_TESTING=ON")
        self.make_target("scripted-agent")

    def make_target(self, name: str) -> None:
        make("cmake", "--build", self.build, "--target", name)

    @cached_property
    def c(self) -> list[str | Path]:
        self.make_target("bench-c")
        return [self.build / "bench-c"]

    @cached_property
    def moorage(self) -> Path:
        self.make_target("moorage-cli")
        return self.build / "moorage"

    def script(self, name: str) -> list[str | Path]:
        """One that is given the command to run."""
        return [sys.executable, HERE / f"{name}.py", self.moorage]

    @cached_property
    def python(self) -> list[str | Path]:
        self.make_target("libmoorage.so")
        make("python/ci", "build", MOORAGE_BUILD=str(self.build), PYTHON=sys.executable)
        return ["env", f"PYTHONPATH={self.build}/python", sys.executable, HERE / "host.py"]

    @cached_property
    def go(self) -> list[str | Path]:
        make("go", "build", "-buildvcs=false", "-o", self.build / "bench-go", "./tests/bench/go")
        return [self.build / "bench-go"]

    @cached_property
    def node(self) -> list[str | Path]:
        """The package as npm would install it, but with the addon of this build."""
        headers = ROOT / "node_modules/node-api-headers/include"
        if not headers.exists():
            make(*NPM_CI)
        make("cmake", "-B", self.build, "--log-level=WARNING", f"-DMOORAGE_NODE_HEADERS={headers}")
        self.make_target("moorage-node")
        project = self.build / "bench-node"
        package = project / "node_modules/moorage"
        shutil.copytree(HERE / "node", project, dirs_exist_ok=True)
        shutil.copytree(ROOT / "node", package / "node", dirs_exist_ok=True)
        shutil.copy(ROOT / "package.json", package)
        make(
            "cmake", "--install", self.build, "--component=node", "--prefix", package / "build/node"
        )
        return [node_program(), project / "moorage.js"]

    @cached_property
    def peers(self) -> list[str | Path]:
        """It reaches no network, and nothing that it starts outlives it."""
        install_peers()
        walls = "--dev-bind / / --unshare-net --unshare-pid --proc /proc --die-with-parent"
        return ["bwrap", *walls.split(), node_program()]

    def peer(self, name: str) -> list[str | Path]:
        return [*self.peers, PEERS / f"{name}.js"]
