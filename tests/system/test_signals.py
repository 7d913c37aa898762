"""Ctrl-C and Ctrl-Z, and the store's lock."""

import contextlib
import os
import signal
import sqlite3
import subprocess
import time

import pytest
from conftest import wait_until

AT_ONCE = 2.5  # seconds, on a loaded machine; a wait for the lock takes 15 or more


@contextlib.contextmanager
def locked_store(moorage, patience=10):
    with contextlib.closing(sqlite3.connect(moorage.home / "store.db", timeout=patience)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def interrupt(process):
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=AT_ONCE)
    assert process.returncode
    return err


def run(moorage, prompt, **options):
    return moorage.start("run", *moorage.scripted(), "--session", "s", prompt, **options)


def test_ctrl_c_before_the_prompt_is_stored(moorage):
    assert run(moorage, "say hello").wait() == 0
    with locked_store(moorage):
        process = run(moorage, "say again")
        time.sleep(0.5)
        interrupt(process)


@pytest.mark.parametrize("then", ["hang", "count 6000 10"])
def test_ctrl_c_in_mid_turn_says_why_it_cannot_cancel(moorage, then):
    process = run(moorage, f"say begun\\n; {then}")
    while b"begun" not in process.stdout.readline():
        assert process.poll() is None
    with locked_store(moorage):
        assert b"locked by another program" in interrupt(process)
    moorage.run("cancel", "s")


def test_ctrl_c_during_set_up(moorage, tmp_path):
    setup = f"touch {tmp_path}/begun; sleep 60"
    process = moorage.start("sandbox", "create", "--provider", "local", "--setup", setup)
    wait_until((tmp_path / "begun").exists)
    with locked_store(moorage):
        interrupt(process)


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGTTOU])
def test_it_never_stops_inside_a_commit(moorage, number):
    # The kernel ignores these signals in a group that has no parent in its session.
    process = run(moorage, "burst 1000000", stdout=subprocess.DEVNULL, process_group=0)
    wait_until(lambda: any(info["last_seq"] > 100 for info in moorage.json("sessions")))
    for _ in range(40):
        process.send_signal(number)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        with locked_store(moorage, patience=0):
            pass
        process.send_signal(signal.SIGCONT)
        time.sleep(0.005)
