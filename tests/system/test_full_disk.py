"""A sandbox fills a small disk of the test's own, on which the home and the store are."""

import os
import subprocess

import pytest
from conftest import wait_until
from processes import Sleeper, start_sleeper

MIB = 1 << 20


@pytest.fixture
def moorage(any_user):
    image, home = any_user.home.parent / "disk", any_user.home
    home.mkdir()
    owner = home.parent.stat()
    os.chown(home, owner.st_uid, owner.st_gid)
    image.touch()
    os.truncate(image, 96 * MIB)
    make = ["mkfs.ext4", "-q", "-m", "0", "-N", "4096", image]
    for command in (make, ["mount", "-o", "loop", image, home]):
        done = subprocess.run(["env", *command], capture_output=True, text=True)
        if done.returncode:
            pytest.skip(f"there is no loop device to be had: {done.stderr.strip()}")
    os.chown(home, owner.st_uid, owner.st_gid)
    try:
        yield any_user
        any_user.close()
    finally:
        subprocess.run(["umount", "--lazy", home], check=True)


def room(moorage):
    disk = os.statvfs(moorage.home)
    return disk.f_bavail * disk.f_frsize


def listed(moorage):
    return {info["id"]: info for info in moorage.json("sandbox", "ls")}


def fill_unwatched(moorage, sandbox, script):
    """The script starts once no host is left, and the sandbox's end is seen without one."""
    sleeper = Sleeper()
    later = f"until [ -e /var/lib/moorage/go ]; do sleep 0.02; done; {script}; wait"
    moorage.sh(sandbox, f"setsid sh -c '{sleeper} & {later}' >/dev/null 2>&1 &")
    sleeper.wait_for(1)
    (moorage.home / "sandboxes" / sandbox.partition("/")[2] / "state/go").touch()
    wait_until(lambda: sleeper.count() == 0, 15)


FILLERS = {
    "at once": "while :; do cat /dev/zero >>big; done",
    "file by file": "i=0; while :; do head -c 1M /dev/zero >/tmp/$((i += 1)); sleep 0.01; done",
    "with empty files": "i=0; while :; do true >~/$((i += 1)); done",
    "with a deleted file": "exec 3>big; rm big; while :; do cat /dev/zero >&3; done",
}


@pytest.mark.parametrize("how", FILLERS)
def test_only_the_sandbox_that_fills_the_disk_is_stopped(moorage, how):
    larger, filler = moorage.sandbox(), moorage.sandbox()
    moorage.sh(larger, "head -c 45M /dev/zero >log; sleep 0.6")
    moorage.sh(larger, "setsid sh -c 'while sleep 0.1; do echo >>log; done' >/dev/null 2>&1 &")
    bystander = start_sleeper(moorage, larger)
    fill_unwatched(moorage, filler, FILLERS[how])

    wait_until(lambda: listed(moorage)[filler]["status"] == "stopped")
    assert "filling the disk" in listed(moorage)[filler]["reason"]
    moorage.run("sandbox", "label", larger, "--label", "store=works")
    moorage.run("sandbox", "rm", filler)
    assert [(i["status"], i["reason"]) for i in listed(moorage).values()] == [("running", None)]
    assert bystander.count() == 1


@pytest.mark.parametrize("how", ["echo >>large", FILLERS["with a deleted file"]])
def test_what_a_fork_writes_over_its_layers_counts(moorage, how):
    source = moorage.sandbox()
    moorage.sh(source, "head -c 24M /dev/zero >large")
    fork = moorage.run("sandbox", "fork", source).stdout.decode().strip()
    moorage.run("sandbox", "rm", source)
    (moorage.home / "ballast").write_bytes(bytes(room(moorage) - 26 * MIB))
    moorage.sh(fork, "sleep 0.6")
    fill_unwatched(moorage, fork, how)
    wait_until(lambda: listed(moorage)[fork]["status"] == "stopped")
    assert "filling the disk" in listed(moorage)[fork]["reason"]


def test_a_command_can_make_room_again(moorage, provider):
    sandbox = moorage.sandbox("--provider", provider)
    full_reserve = (moorage.home / "reserve/space").stat().st_blocks
    moorage.sh(sandbox, "echo work >kept")
    for _ in range(2):
        line = ("exec", sandbox, "--", "sh", "-c", "cat /dev/zero >big; sleep 20")
        assert b"filling the disk" in moorage.run(*line, status=125).stderr
        assert moorage.sh(sandbox, "sleep 0.6; rm big; cat kept") == "work\n"
        wait_until(lambda: listed(moorage)[sandbox]["reason"] is None)
    moorage.sandbox()
    assert (moorage.home / "reserve/space").stat().st_blocks >= full_reserve > 0


@pytest.mark.parametrize("any_user", ["root"], indirect=True)
@pytest.mark.parametrize("detach", [[], ["--detach"]], ids=["attached", "detached"])
def test_the_turn_of_an_agent_that_fills_it_fails_and_keeps_its_text(moorage, detach):
    script = "say begun; sh sleep 0.3\ncat /dev/zero >big\nsleep 60"
    moorage.run("run", *moorage.scripted(), "--session", "s", *detach, script, status=None)
    [sandbox] = listed(moorage)
    wait_until(lambda: listed(moorage)[sandbox]["reason"])
    result = moorage.json("attach", "s", status=1)[-1]["result"]
    assert (result["status"], result["text"]) == ("failed", "begun")
    assert "disk" in result["error"]["message"]
    moorage.sh(sandbox, "rm big")
    assert b"again" in moorage.run("run", "--session", "s", "say again").stdout


def test_the_store_works_when_something_else_has_filled_the_disk(moorage):
    sandbox = moorage.sandbox()
    sleeper = start_sleeper(moorage, sandbox)
    for size in ("1M", "1k", "1k"):
        fill = ["dd", "if=/dev/zero", f"of={moorage.home}/other", f"bs={size}", "oflag=append"]
        subprocess.run([*fill, "conv=notrunc,fsync"], capture_output=True)
    assert room(moorage) < 16384
    moorage.run("sandbox", "label", sandbox, "--label", "store=works")
    moorage.sh(sandbox, "sleep 0.6")
    assert (listed(moorage)[sandbox]["status"], sleeper.count()) == ("running", 1)
    moorage.run("sandbox", "rm", sandbox)


def test_a_filler_that_runs_again_says_so(moorage):
    sandbox = moorage.sandbox()
    moorage.run("exec", sandbox, "--", "sh", "-c", "cat /dev/zero >big; sleep 20", status=125)
    moorage.sh(sandbox, "true")
    info = listed(moorage)[sandbox]
    assert info["status"] == "running" and "started it again" in info["reason"]


def test_a_snapshot_that_does_not_fit_says_where(moorage):
    sandbox = moorage.sandbox()
    moorage.sh(sandbox, "head -c 30M /dev/urandom >large; sleep 0.6")
    (moorage.home / "ballast").write_bytes(bytes(room(moorage) - 20 * MIB))
    said = moorage.run("sandbox", "snapshot", sandbox, status=1).stderr.decode()
    assert f"snapshot in {moorage.home}/snapshots" in said and "No space" in said
