"""Runs the scripts of core/guest alone, as they are sent, on dash and on BusyBox."""

import os
import shutil
import subprocess

import pytest
from generator.c_embedded import scripts

SCRIPTS = scripts()


class Guest:
    """A shell with only its own kind of utilities, and git, which is no part of either."""

    def __init__(self, shell, path, folder):
        self.shell, self.folder = shell, folder
        self.env = {"PATH": path, "HOME": str(folder)}

    def argv(self, name, *args):
        """`name` is the file's, as in "files/pack"."""
        text = SCRIPTS["mr_sh_" + name.replace("/", "_")]
        return [self.shell, "-c", text, "sh", *map(str, args)]

    def start(self, name, *args, env=None, **options):
        env = {**self.env, **(env or {})}
        return subprocess.Popen(self.argv(name, *args), env=env, cwd="/", **options)

    def attempt(self, name, *args, input=b"", env=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.start(name, *args, env=env, **pipes) as process:
            try:
                out, err = process.communicate(input, 30)
            finally:
                process.kill()
        return subprocess.CompletedProcess(name, process.returncode, out, err)

    def run(self, name, *args, **options):
        """Gives what it printed."""
        done = self.attempt(name, *args, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def failure(self, name, *args, **options):
        """Gives what it said on stderr."""
        done = self.attempt(name, *args, **options)
        assert done.returncode != 0, done.stdout
        return done.stderr.decode()


@pytest.fixture(params=["dash", "busybox"])
def guest(request, tmp_path, tmp_path_factory):
    if request.param == "dash":
        return Guest(shutil.which("dash"), os.defpath, tmp_path)
    programs = tmp_path_factory.getbasetemp() / "busybox"
    if not programs.exists():
        programs.mkdir()
        subprocess.run([shutil.which("busybox"), "--install", "-s", programs], check=True)
        (programs / "git").symlink_to(shutil.which("git"))
    return Guest(programs / "sh", str(programs), tmp_path)
