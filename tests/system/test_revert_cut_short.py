"""A revert stays all or nothing, whatever happens to its host and its snapshot meanwhile."""

import contextlib
import signal
import sqlite3
import time

import pytest

pytestmark = pytest.mark.slow

FILES = 600


def count_records(moorage, condition):
    with contextlib.closing(sqlite3.connect(moorage.home / "store.db")) as store:
        return store.execute(f"select count(*) from records where {condition}").fetchone()[0]


def is_reverting(moorage):
    return count_records(moorage, """kind = 'sandbox' and data like '%"reverting":"%'""")


@pytest.fixture
def saved(moorage):
    fill = f"mkdir d; for n in $(seq {FILES}); do echo $n >d/$n; done"
    box = moorage.sandbox("--setup", fill)
    return box, moorage.run("sandbox", "snapshot", box).stdout.decode().strip()


def signal_a_revert(moorage, box, id, number):
    """Tries again if the revert is over before the signal reaches it."""
    for _ in range(20):
        moorage.sh(box, "rm -r d")
        host = moorage.start("sandbox", "revert", box, id)
        while host.poll() is None and not is_reverting(moorage):
            time.sleep(0.001)
        host.send_signal(number)
        if number != signal.SIGSTOP:
            host.wait(30)
        if host.returncode != 0 and (number == signal.SIGSTOP or is_reverting(moorage)):
            return host
    pytest.fail("no revert was caught half-way")


def check_reverted_and_deleted(moorage, box):
    assert not moorage.json("snapshots")
    assert int(moorage.sh(box, "ls d | wc -l")) == FILES
    assert not count_records(moorage, "kind = 'revert'")


def test_deleting_its_snapshot_finishes_it_or_says_why_not(moorage, saved):
    box, id = saved
    signal_a_revert(moorage, box, id, signal.SIGKILL)
    pieces, away = moorage.home / "snapshots" / "pieces", moorage.home / "away"
    pieces.rename(away)
    assert box.encode() in moorage.run("snapshots", "rm", id, status=1).stderr
    away.rename(pieces)
    moorage.run("snapshots", "rm", id)
    check_reverted_and_deleted(moorage, box)


def test_deleting_its_snapshot_waits_for_it(moorage, saved):
    box, id = saved
    host = signal_a_revert(moorage, box, id, signal.SIGSTOP)
    deletion = moorage.start("snapshots", "rm", id)
    time.sleep(0.3)
    host.send_signal(signal.SIGCONT)
    assert (host.wait(30), deletion.wait(30)) == (0, 0)
    check_reverted_and_deleted(moorage, box)


def test_a_removed_sandbox_keeps_no_snapshot(moorage, saved):
    box, id = saved
    signal_a_revert(moorage, box, id, signal.SIGKILL)
    moorage.run("sandbox", "rm", box)
    moorage.run("snapshots", "rm", id)
    moorage.run("sandbox", "revert", moorage.sandbox(), id, status=1)
    assert not moorage.json("snapshots") and not count_records(moorage, "kind = 'revert'")


def test_ctrl_c_says_that_it_will_be_finished(moorage, saved):
    box, id = saved
    host = signal_a_revert(moorage, box, id, signal.SIGINT)
    assert b"the next call" in host.stderr.read()
    assert int(moorage.sh(box, "ls d | wc -l")) == FILES
    assert not count_records(moorage, "kind = 'revert'")
