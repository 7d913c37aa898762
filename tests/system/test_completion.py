"""Completion, by pressing Tab in each real shell."""

import contextlib
import fcntl
import os
import pty
import shutil
import subprocess
import termios

import pytest
from conftest import BUILD, wait_until

SHELLS = {
    "bash": (["--norc", "--noprofile"], "source {0}/moorage"),
    "zsh": (["-f"], "fpath=({0} $fpath); autoload compinit; compinit -uD"),
    "fish": (["--no-config"], "source {0}/moorage.fish"),
}
FILES = {"bash": "moorage", "zsh": "_moorage", "fish": "moorage.fish"}
ODD = "odd $(touch ran):it's"
# It completes as the command does, and notes the words of any other line.
WRAPPER = f"""#!/bin/sh
[ "$1" != complete ] || exec {BUILD}/moorage "$@"
printf '%s\\n' "$@" >words.new && mv words.new words
"""


def words(moorage, *line):
    kind, *rows = moorage.run("complete", "--", *line).stdout.decode().splitlines()
    return [row.split("\t")[0] for row in rows] if kind == "words" else kind


def test_answers_come_from_the_tables(moorage):
    assert words(moorage, "sand") == ["sandbox"]
    assert words(moorage, "sandbox", "fo") == ["forget", "fork"]
    assert words(moorage, "sessions", "") == ["rm"]
    assert words(moorage, "rm", "--") == [
        "--all",
        "--force",
        "--store",
        "--help",
        "--man",
        "--version",
    ]
    assert words(moorage, "run", "--network", "") == ["none", "host", "allow_list"]
    assert words(moorage, "run", "--copy", "") == "folders"
    assert words(moorage, "exec", "box", "--", "--") == []
    moorage.run("completion", "bash")
    moorage.run("completion", "csh", status=2)
    assert not moorage.home.exists()
    assert words(moorage, "run", "--agent=co") == ["--agent=codex"]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(moorage, tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    for session in ("fix-42", ODD):
        moorage.run("run", "--session", session, *moorage.scripted(), "say hi")
    box = moorage.sandbox("--provider", "local")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/moorage").write_text(WRAPPER)
    (tmp_path / "bin/moorage").chmod(0o755)
    (tmp_path / "profile.json").touch()
    (tmp_path / "project").mkdir()

    flags, setup = SHELLS[shell]
    keyboard, side = pty.openpty()
    os.set_blocking(keyboard, False)
    env = {**moorage.env, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TERM": "xterm"}
    process = subprocess.Popen(
        [shell, *flags, "-i"],
        stdin=side,
        stdout=side,
        stderr=side,
        cwd=tmp_path,
        env=env,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    moorage.started.append(process)
    noted = tmp_path / "words"

    def has_run():
        with contextlib.suppress(BlockingIOError):
            os.read(keyboard, 65536)
        return noted.exists()

    def enter(keys):
        os.write(keyboard, f"{keys}\n".encode())
        wait_until(has_run)
        line = noted.read_text().splitlines()
        noted.unlink()
        return line

    scripts = tmp_path / "scripts"
    scripts.mkdir()
    (scripts / FILES[shell]).write_bytes(moorage.run("completion", shell).stdout)
    enter(setup.format(scripts) + "; moorage ready")
    assert enter("moorage hist\tfi\t--js\t") == ["history", "fix-42", "--json"]
    assert enter("moorage sandbox pau\tloc\t") == ["sandbox", "pause", box]
    assert enter("moorage attach od\t") == ["attach", ODD]
    assert enter("moorage run --permissions=al\t") == ["run", "--permissions=allow"]
    assert enter("moorage run --profile prof\t") == ["run", "--profile", "profile.json"]
    assert enter("moorage run --copy pro\t")[2].rstrip("/") == "project"
    assert not (tmp_path / "ran").exists()
    os.close(keyboard)
    os.close(side)
