"""The scripts of the provider checks work in the current folder."""

import os
import signal
import subprocess
import uuid

from guest import guest  # noqa: F401


def run_here(guest, *words):
    return subprocess.check_output(guest.argv(*words), env=guest.env, cwd=guest.folder, timeout=30)


def test_an_unruly_tree_grows_and_leaves_no_survivor_once_it_is_killed(guest):
    mark = uuid.uuid4().hex
    options = {"env": {**guest.env, "MOORAGE_TREE": mark}, "cwd": guest.folder, "stdout": -1}
    argv = guest.argv("checks/unruly_tree")
    with subprocess.Popen(argv, start_new_session=True, **options) as tree:
        said = tree.stdout.readline()
        guest.run("tree/kill", mark)
    assert said == b"grown\n" and len((guest.folder / "tree").read_text().split()) == 5
    assert run_here(guest, "checks/survivors") == b""


def test_a_survivor_is_named(guest):
    (guest.folder / "tree").write_text(f"{os.getpid()}\n")
    *shell, text, name = guest.argv("checks/survivors")
    hurried = [*shell, "sleep() { :; }; " + text, name]
    said = subprocess.check_output(hurried, env=guest.env, cwd=guest.folder, text=True)
    assert said == f"{os.getpid()} lives\n"


def test_the_files_for_a_snapshot_are_described_and_spoilt(guest):
    run_here(guest, "checks/snapshot", "make")
    (guest.folder / "sleeper").write_text("0")
    shown = run_here(guest, "checks/snapshot", "show")
    assert shown == b"555 .\n700 empty\n755 run\nrun\n ff 00\nnoted\n"
    (guest.folder / ".moorage-note").touch()
    run_here(guest, "checks/snapshot", "spoil")
    os.kill(int((guest.folder / "sleeper").read_text()), signal.SIGKILL)
    assert os.listdir(guest.folder / "kept") == [".later"]


def test_two_lines_are_echoed(guest):
    done = guest.attempt("checks/echo", input=b"one\ntwo\n")
    assert (done.returncode, done.stdout, done.stderr) == (3, b"ready\none\ntwo", b"trouble\n")
