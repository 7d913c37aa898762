"""A user's project on the host, for the tests of what goes into a sandbox and comes out."""

import os
import random
import subprocess

import pytest

# Each file's name, owner's permissions and checksum, and each link's target.
LISTING = r"""
find . -name .git -prune -o -type f -exec sh -c \
    'for f; do printf "%s %.4s %s\0" "$f" "$(stat -c %A "$f")" "$(cksum <"$f")"; done' sh {} + \
    -o -type l -printf '%p -> %l\0'
"""
LINES = "seq 20 >a; echo b >b"
COMMIT = "git add -A; git commit -qm change"
ODD_NAMES = [b"caf\xc3\xa9", b"latin\xe9", b"new\nline", b'-a "b" \\c*', b"d/" * 90 + b"n" * 255]


@pytest.fixture
def project(tmp_path):
    (tmp_path / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def sh(tmp_path, project):
    """Runs shell text on the host, as the user whose home the command has."""

    def run(text, cwd=project, input=None):
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        argv = ["sh", "-ec", text]
        return subprocess.run(argv, cwd=cwd, env=env, input=input, stdout=-1, check=True).stdout

    return run


@pytest.fixture
def listing(moorage, sh):
    def take(place):
        if isinstance(place, str):
            output = moorage.run("exec", place, "--", "sh", "-c", LISTING).stdout
        else:
            output = sh(LISTING, cwd=place)
        return sorted(output.split(b"\0"))

    return take


@pytest.fixture
def copy(moorage, sh, project):
    """Commits what the shell text makes, and copies the project."""

    def make(text=LINES, *options, then=":", folder=project):
        sh(f"git init -q -b main; {text}; {COMMIT}; {then}")
        return moorage.sandbox("--copy", folder, *options)

    return make


def refusal(moorage, *args):
    return moorage.run(*args, status=1).stderr.decode()


def turn(moorage, project, script, *options, **how):
    """The scripted agent's reply."""
    line = ["run", "--session", "s", *moorage.scripted(), *options, script]
    return moorage.json(*line, cwd=project, **how)[-1]["result"]["text"]


def write_odd_files(folder):
    for name in ODD_NAMES:
        path = folder / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(name)
    (folder / "large").write_bytes(random.Random(1).randbytes(1_500_001))
    (folder / "script").touch(0o755)
    (folder / "far").symlink_to("/" + "long/" * 60)
