"""The kill test (tests/rigs/ordeal.py) on the providers of this machine."""

import contextlib
import os
import random
import signal
import sqlite3

import pytest
from conftest import wait_until
from ordeal import AGENT_FLAGS, Ordeal, survive
from processes import processes_of


@pytest.mark.parametrize("hosts", [1, 3])
@pytest.mark.parametrize(
    ("wanted", "in_creation"), [(10, 0), pytest.param(100, 3, marks=pytest.mark.slow)]
)
def test_turns_outlive_their_hosts(moorage, provider, hosts, wanted, in_creation):
    chance = random.Random(f"{provider} {hosts} {wanted}")
    sessions = kills = rebuilt = 0
    while kills < wanted or rebuilt < in_creation:
        sessions += 1
        assert sessions <= wanted, "too few kills hit the creation of a sandbox"
        ordeal = Ordeal(moorage, moorage.scripted(AGENT_FLAGS, provider), f"session-{sessions}")
        sandbox = survive(ordeal, hosts, chance)
        assert ordeal.folders() == {sandbox.split("/")[1]}
        moorage.run("sandbox", "rm", sandbox)
        wait_until(lambda: not processes_of(moorage.home))
        kills += len(ordeal.kills)
        rebuilt += len(ordeal.sandboxes) - 1
    print(f"{kills} kills in {sessions} sessions, {rebuilt} of them while a sandbox was half-made")


@pytest.mark.slow
def test_a_creator_that_was_frozen_takes_its_successors_sandbox(moorage, tmp_path):
    begun = tmp_path / "begun"
    options = ["--provider", "local", "--key", "k", "--setup", f"! mkdir {begun} || sleep 600"]
    first = moorage.start("sandbox", "create", *options)
    wait_until(begun.exists)
    # Not in the middle of a commit, whose lock on the file would hold up the successor too.
    with contextlib.closing(sqlite3.connect(next(moorage.home.glob("*.db")), 60)) as store:
        store.execute("begin immediate")
        first.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, first.pid, os.WSTOPPED)
    sandbox = moorage.sandbox(*options)
    first.send_signal(signal.SIGCONT)
    assert first.communicate(timeout=120)[0].decode().strip() == sandbox
    assert [info["id"] for info in moorage.json("sandbox", "ls")] == [sandbox]
