"""Things go wrong under a turn. tests/unit/store.c has the files that are not our store at all."""

import contextlib
import errno
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from adversity import query
from command import json_lines, wait_until
from fixtures import moorage  # noqa: F401
from ordeal import AGENT_FLAGS, check_numbering, check_received, text_of
from processes import kill_keeper, start_sleeper


class Turn:
    """One that has said something, and goes on with `rest` once the test lets it."""

    def __init__(self, moorage, rest="say after", provider="bubblewrap"):
        self.moorage = moorage
        script = f"say before; sh flock -s gate true; {rest}"
        options = [*moorage.scripted(AGENT_FLAGS, provider), "--permissions", "allow"]
        moorage.run("run", *options, "--session", "s", "say hello")
        [self.sandbox] = [info["id"] for info in moorage.json("sandbox", "ls")]
        self.gate = moorage.start("exec", self.sandbox, "--", "flock", "gate", "cat", stdin=-1)
        self.gate.stdin.write(b"\n")
        self.gate.stdin.flush()
        self.gate.stdout.readline()
        moorage.abandon("--session", "s", "--turn", "t", script)
        wait_until(lambda: "before" in text_of(self.log()))
        self.stored = self.log()

    def log(self):
        return self.moorage.json("events", "s")

    def go_on(self):
        self.gate.communicate(timeout=60)

    def attach(self, status):
        return self.moorage.run("attach", "s", "--turn", "t", "--json", status=status)

    def check_log(self):
        log = self.log()
        check_numbering(log)
        assert log[: len(self.stored)] == self.stored
        return log

    def check_failed(self, cause):
        result = json_lines(self.attach(status=1).stdout)[-1]["result"]
        assert result["status"] == "failed"
        assert cause in result["error"]["message"]
        self.check_log()

    def check_completed(self, text):
        assert json_lines(self.attach(status=0).stdout)[-1]["result"]["text"] == text
        log = self.check_log()
        assert text_of(log) == f"hello{text}"
        received = json_lines(self.moorage.sh(self.sandbox, "cat received"))
        check_received(log, received, turns=2, answers=0)

    def check_the_session_goes_on(self):
        result = self.moorage.json("run", "--session", "s", "say again")[-1]["result"]
        assert result["text"].endswith("again")


class Disk:
    """A small file system that only the command sees."""

    def __init__(self, holder, path):
        self.path = Path(f"/proc/{holder.pid}/root{path}")

    @contextlib.contextmanager
    def full(self):
        filler = self.path / "filler"
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
            filler.write_bytes(bytes(16 << 20))
        try:
            yield
        finally:
            filler.unlink()


@contextlib.contextmanager
def small_disk(moorage, path):
    path.mkdir(parents=True)
    script = 'mount -t tmpfs -o size=8m small "$0" && echo mounted && read -r _'
    argv = ["unshare", "--mount", "sh", "-c", script, path]
    with subprocess.Popen(argv, stdin=-1, stdout=-1) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a tmpfs in a mount namespace")
        moorage.prefix = ["nsenter", "--mount", "--no-fork", "--target", str(holder.pid)]
        try:
            yield Disk(holder, path)
        finally:
            moorage.close()
            moorage.prefix = []


def test_a_full_disk_under_the_store_only_delays_the_turn(moorage, tmp_path):
    moorage.env["MOORAGE_STORE"] = f"sqlite:{tmp_path}/disk/store.db"
    with small_disk(moorage, tmp_path / "disk") as disk:
        turn = Turn(moorage, "big 500000")
        follower = moorage.start("attach", "s", "--json")
        follower.stdout.readline()
        with disk.full():
            turn.go_on()
            assert b"disk is full" in follower.communicate(timeout=60)[1]
        with disk.full():  # now even opening it fails
            assert b"No space left" in turn.attach(status=1).stderr
        turn.check_completed("before" + "x" * 500000)


def test_a_full_disk_under_the_journal_fails_the_turn(moorage):
    with small_disk(moorage, moorage.home / "sandboxes") as disk:
        turn = Turn(moorage, "big 20000; hang")
        with disk.full():
            turn.go_on()
            turn.check_failed("disk is full")
        turn.check_the_session_goes_on()


def test_a_full_disk_under_the_inbox_only_delays_the_prompt(moorage):
    with small_disk(moorage, moorage.home / "sandboxes") as disk:
        turn = Turn(moorage)
        turn.go_on()
        turn.check_completed("beforeafter")
        line = ["run", "--session", "s", "--turn", "long", "x" * 20000]
        with disk.full():
            assert b"No space left" in moorage.run(*line, status=1).stderr
        assert moorage.json(*line)[-1]["result"]["text"] == line[-1]
        received = json_lines(moorage.sh(turn.sandbox, "cat received"))
        check_received(turn.check_log(), received, turns=3, answers=0)


def test_a_full_disk_leaves_no_half_made_sandbox(moorage):
    with small_disk(moorage, moorage.home / "sandboxes") as disk:
        with disk.full():
            assert b"No space left" in moorage.run("sandbox", "create", status=1).stderr
        assert (moorage.json("sandbox", "ls"), list(disk.path.iterdir())) == ([], [])


def replace_by_a_copy(path):
    copy = shutil.copy(path, path.with_name("copy"))
    shutil.chown(copy, path.stat().st_uid)
    copy.replace(path)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("*.ndjson", lambda path: path.write_text(""), "journal was cut short"),
        ("*.ndjson", Path.unlink, "journal was deleted or replaced"),
        ("*.ndjson", replace_by_a_copy, "journal was deleted or replaced"),
        ("inbox", lambda path: path.write_text(""), "inbox was deleted or cut short"),
        ("inbox", lambda path: path.write_text(" " * 9000), "inbox holds more than was sent"),
    ],
    ids=["truncated", "deleted", "replaced", "inbox-truncated", "inbox-overfull"],
)
def test_a_damaged_journal_fails_the_turn(moorage, file, damage, cause):
    turn = Turn(moorage)
    [path] = moorage.home.glob(f"sandboxes/*/state/sessions/**/{file}")
    damage(path)
    turn.check_failed(cause)
    turn.check_the_session_goes_on()


@pytest.mark.parametrize("provider", ["bubblewrap", "local"])
def test_a_killed_keeper_fails_the_turn(moorage, provider):
    turn = Turn(moorage, "hang", provider)
    turn.go_on()
    sleeper = start_sleeper(moorage, turn.sandbox)
    kill_keeper(moorage, sleeper)
    turn.check_failed("the sandbox was restarted")
    turn.check_the_session_goes_on()
    sleeper.wait_for(0)


@pytest.mark.slow
def test_a_locked_store_only_delays_the_turn(moorage):
    turn = Turn(moorage)
    store = moorage.home / "store.db"
    with contextlib.closing(sqlite3.connect(store)) as other:
        other.execute("BEGIN IMMEDIATE")
        turn.go_on()
        follower = moorage.start("attach", "s", "--turn", "t")
        assert b"locked by another program" in moorage.run("sandbox", "create", status=1).stderr
    follower.communicate(timeout=120)
    assert follower.returncode == 0
    turn.check_completed("beforeafter")
    assert query(store, "PRAGMA integrity_check") == ["ok"]
