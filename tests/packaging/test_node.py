"""The npm package, installed in a project outside the checkout."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from standin.https import check_https

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MOORAGE_BUILD", ROOT / "build" / "dev")).resolve()
LOAD = ("node", "-e", "require('moorage')")

# Node's own TLS is loaded first, since its OpenSSL must not take the place of libcurl's.
ASK = """
require("node:tls").createSecureContext();
require("moorage").Client.open().then((client) => client.callProvider("tangle", "sandboxes")).then(
  (reply) => console.log(JSON.stringify(reply.data)),
  (error) => console.log(error.code, error.message));
"""


class Project:
    def __init__(self, folder):
        self.folder = folder / "app"
        self.folder.mkdir()
        (self.folder / "package.json").write_text('{"private": true}')
        self.command = self.folder / "node_modules" / ".bin" / "moorage"
        self.env = {**os.environ, "MOORAGE_HOME": str(folder / "home")}

    def run(self, *argv, succeeds=True, cwd=None, **env):
        done = subprocess.run(
            argv, cwd=cwd or self.folder, env={**self.env, **env}, capture_output=True, text=True
        )
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done

    def install(self, *args, **options):
        return self.run("npm", "install", "--no-audit", "--no-fund", *args, **options).stderr

    def run_main_job(self):
        program = shutil.copy(ROOT / "examples" / "node" / "fix.mjs", self.folder)
        work = self.folder / "work"
        work.mkdir()
        (work / "answer").write_text("41\n")
        shutil.copy(BUILD / "scripted-agent", work / "agent")
        try:
            done = self.run("node", program, "echo 42 >answer; exec ./agent", cwd=work)
        finally:
            sandboxes = self.run(self.command, "sandbox", "ls", "--json").stdout.splitlines()
            for line in sandboxes:
                self.run(self.command, "sandbox", "rm", json.loads(line)["id"])
        assert done.stderr == "Fix the failing test"
        assert "-41\n+42\n" in done.stdout
        assert len(sandboxes) == 1


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    subprocess.run(["npm", "pack", "--silent", "--pack-destination", folder], cwd=ROOT, check=True)
    return next(folder.iterdir())


def test_main_job_from_git(project):
    project.install(f"git+{ROOT.as_uri()}")
    project.run_main_job()
    check_https(project.folder, lambda **env: project.run("node", "-e", ASK, **env).stdout)


def test_main_job_from_a_tarball_whose_script_was_blocked(project, tarball):
    project.install("--ignore-scripts", tarball)
    remedy = f'node "{project.folder}/node_modules/moorage/node/build.js"'
    assert remedy in project.run(*LOAD, succeeds=False).stderr
    assert remedy in project.run(project.command, "doctor", succeeds=False).stderr
    project.run("sh", "-c", remedy)
    project.run_main_job()


def test_without_a_library_the_error_names_the_packages(project, tarball, tmp_path):
    said = project.install(tarball, succeeds=False, PKG_CONFIG_LIBDIR=str(tmp_path))
    assert "apt-get install" in said and "libyajl-dev" in said


def test_without_cmake_the_error_says_what_to_install(project, tarball, tmp_path):
    project.install("--ignore-scripts", tarball)
    build = shutil.which("node"), "node_modules/moorage/node/build.js"
    assert "apt-get install cmake" in project.run(*build, succeeds=False, PATH=str(tmp_path)).stderr


def test_on_another_system_the_error_says_so(project, tarball, tmp_path):
    disguise = tmp_path / "darwin.cjs"
    disguise.write_text('Object.defineProperty(process, "platform", { value: "darwin" });')
    darwin = {"NODE_OPTIONS": f"--require {disguise}", "succeeds": False}
    assert '"os":"linux"' in project.install(tarball, **darwin)
    assert "runs on Linux only" in project.install("--force", tarball, **darwin)
    project.install("--ignore-scripts", tarball)
    assert "runs on Linux only" in project.run(*LOAD, **darwin).stderr
