"""A Go module outside the checkout that depends on this one."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MOORAGE_BUILD", ROOT / "build" / "dev")).resolve()
MODULE = "moorage.example/moorage"
VERSION = "v0.1.0"


def publish(proxy):
    """Lays the tracked files out as a module proxy would serve them."""
    versions = proxy / MODULE / "@v"
    versions.mkdir(parents=True)
    (versions / "list").write_text(VERSION + "\n")
    (versions / f"{VERSION}.info").write_text(f'{{"Version": "{VERSION}"}}')
    shutil.copy(ROOT / "go.mod", versions / f"{VERSION}.mod")
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    with zipfile.ZipFile(versions / f"{VERSION}.zip", "w") as archive:
        for name in filter(None, names):
            archive.write(ROOT / name, f"{MODULE}@{VERSION}/{name}")


class Dependent:
    """A module whose program is the main job's example."""

    def __init__(self, folder, env):
        self.folder, self.env = folder, env

    def go(self, *args, succeeds=True, under=(), **env):
        done = subprocess.run(
            [*under, "go", *args],
            cwd=self.folder,
            env={**self.env, **env},
            capture_output=True,
            text=True,
        )
        assert (done.returncode == 0) == succeeds, done.stderr
        return done.stderr

    def vendored(self, folder):
        """A copy that has no proxy and no module cache to fall back on."""
        shutil.copytree(self.folder, folder)
        Dependent(folder, self.env).go("mod", "vendor")
        return Dependent(folder, {**self.env, "GOPROXY": "off", "GOMODCACHE": str(folder / "none")})


@pytest.fixture(scope="module")
def dependent(tmp_path_factory):
    base = tmp_path_factory.mktemp("go")
    publish(base / "proxy")
    shutil.copytree(ROOT / "examples" / "go" / "fix", base / "app")
    settings = {
        "GOPROXY": (base / "proxy").as_uri(),
        "GOSUMDB": "off",
        "GOMODCACHE": str(base / "modules"),
        "GOFLAGS": "-modcacherw -buildvcs=false",
    }
    module = Dependent(base / "app", {**os.environ, **settings})
    module.go("mod", "init", "app.example/fix")
    module.go("get", f"{MODULE}/go@{VERSION}")
    return module


def run_main_job(module, folder):
    program, project = folder / "fix", folder / "project"
    module.go("build", "-o", program)
    project.mkdir()
    (project / "answer").write_text("41\n")
    shutil.copy(BUILD / "scripted-agent", project / "agent")
    env = {"PATH": os.environ["PATH"], "MOORAGE_HOME": str(folder / "home")}

    def run(*argv):
        done = subprocess.run(argv, cwd=project, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    try:
        done = run(program, "echo 42 >answer; exec ./agent")
    finally:
        for line in run(BUILD / "moorage", "sandbox", "ls", "--json").stdout.splitlines():
            run(BUILD / "moorage", "sandbox", "rm", json.loads(line)["id"])
    assert done.stderr == "Fix the failing test"
    assert "-41\n+42\n" in done.stdout
    assert b"#include <moorage/" not in program.read_bytes(), "the sources were linked in"


def test_main_job_through_a_proxy(dependent, tmp_path):
    run_main_job(dependent, tmp_path)


def test_main_job_vendored_and_edits_to_the_core_are_noticed(dependent, tmp_path):
    module = dependent.vendored(tmp_path / "app")
    run_main_job(module, tmp_path)
    with (module.folder / "vendor" / MODULE / "core" / "api" / "async.c").open("a") as source:
        source.write("#error edited\n")
    assert "#error edited" in module.go("build", succeeds=False)


def test_without_cgo_the_error_says_what_to_do(dependent):
    assert "build with CGO_ENABLED=1" in dependent.go("build", succeeds=False, CGO_ENABLED="0")


def test_on_another_system_the_error_says_so(dependent):
    said = dependent.go("build", f"{MODULE}/go", succeeds=False, GOOS="darwin")
    assert "runs on Linux only" in said


def test_without_a_library_the_error_names_the_packages(dependent):
    hidden = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/usr/include/yajl"]
    # Go's cache does not know of system headers, so other flags keep it out of this.
    said = dependent.go("build", succeeds=False, under=hidden, CGO_CFLAGS="-O0")
    assert "apt-get install" in said and "libyajl-dev" in said
