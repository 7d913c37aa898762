"""Status, pauses and the time to live of sandboxes on this machine."""

import os
import signal
import time

import pytest
from conftest import json_lines, wait_until
from processes import Sleeper, kill_keeper, start_sleeper, stat_of


def status(moorage):
    (info,) = moorage.json("sandbox", "ls")
    return info["status"]


def folder_of(moorage, sandbox):
    return moorage.home / "sandboxes" / sandbox.split("/")[1]


def is_stopped(sleeper):
    return stat_of(sleeper.pids()[0])[0] == "T"


def test_a_pause_holds_processes_until_a_call_needs_them(any_user, provider):
    sandbox = any_user.sandbox("--provider", provider)
    sleeper, halted = start_sleeper(any_user, sandbox), start_sleeper(any_user, sandbox)
    os.kill(halted.pids()[0], signal.SIGSTOP)
    wait_until(lambda: is_stopped(halted))
    for wake in (["sandbox", "resume", sandbox], ["exec", sandbox, "true"]):
        any_user.run("sandbox", "pause", sandbox)
        assert (status(any_user), is_stopped(sleeper)) == ("paused", True)
        any_user.run(*wake)
        assert (status(any_user), is_stopped(sleeper)) == ("running", False)
    assert is_stopped(halted)

    any_user.run("sandbox", "pause", sandbox)
    any_user.run("sandbox", "rm", sandbox)
    assert sleeper.count() == 0


def test_a_shell_does_not_see_its_job_pause(moorage):
    sandbox, sleeper = moorage.sandbox(), Sleeper()
    job = moorage.start("exec", sandbox, "--", "bash", "-c", f"set -m; {sleeper}; echo $?")
    sleeper.wait_for(1)
    for verb in ["pause", "resume"] * 3:
        moorage.run("sandbox", verb, sandbox)
    os.kill(sleeper.pids()[0], signal.SIGTERM)
    assert job.communicate(timeout=30)[0] == b"143\n"


def test_a_server_can_be_killed_after_a_pause_and_frees_its_port(moorage):
    sandbox = moorage.sandbox()
    bind = "import socket, time; s = socket.create_server(('127.0.0.1', 8000))"
    serve = f"{bind}; open('up', 'w'); time.sleep(600)"
    moorage.sh(sandbox, f'python3 -c "{serve}" & echo $! >pid; until [ -e up ]; do sleep .1; done')
    moorage.run("sandbox", "pause", sandbox)
    assert b"in use" in moorage.run("exec", sandbox, "--", "python3", "-c", bind, status=1).stderr
    moorage.sh(sandbox, "while kill $(cat pid); do sleep .1; done")
    moorage.run("exec", sandbox, "--", "python3", "-c", bind)


def test_looking_at_a_session_wakes_nothing_but_a_prompt_does(moorage):
    options = [*moorage.scripted(), "--secret", "TOKEN", "--session", "s"]
    moorage.run("run", *options, "remember tea", env={"TOKEN": "a-secret-value"})
    (info,) = moorage.json("sandbox", "ls")
    moorage.run("sandbox", "pause", info["id"])
    follower = moorage.start("events", "s", "--follow", "--json")
    follower.stdout.readline()
    for look in (["sessions"], ["attach", "s"], ["history", "s"]):
        moorage.run(*look)
    assert status(moorage) == "paused"
    assert moorage.json("run", "--session", "s", "recall")[-1]["result"]["text"] == "tea"


@pytest.mark.slow
def test_a_watched_turn_stays_paused_and_then_goes_on(moorage):
    sleeper = Sleeper()
    options = [*moorage.scripted(), "--idle-pause", 2, "--json"]
    turn = moorage.start("run", *options, f"sh {sleeper} || true; say done")
    sleeper.wait_for(1)
    (info,) = moorage.json("sandbox", "ls")
    moorage.run("sandbox", "pause", info["id"])
    time.sleep(1.2)  # for the host to poll
    assert status(moorage) == "paused"
    moorage.run("sandbox", "resume", info["id"])
    os.kill(sleeper.pids()[0], signal.SIGTERM)
    assert json_lines(turn.communicate(timeout=30)[0])[-1]["result"]["text"] == "done"


@pytest.mark.slow
def test_only_an_idle_sandbox_is_paused(moorage):
    sandbox = moorage.sandbox("--idle-pause", 1)
    sleeper = start_sleeper(moorage, sandbox)
    assert moorage.sh(sandbox, "sleep 2; echo awake", timeout=30) == "awake\n"
    wait_until(lambda: is_stopped(sleeper))
    wait_until(lambda: status(moorage) == "paused")


@pytest.mark.slow
def test_work_with_no_host_is_not_idleness(moorage):
    sandbox = moorage.sandbox("--idle-pause", 2)
    moorage.sh(sandbox, "(timeout 5 sh -c 'while :; do :; done'; : >finished) >/dev/null 2>&1 &")
    wait_until((folder_of(moorage, sandbox) / "workspace/finished").exists)
    wait_until(lambda: status(moorage) == "paused")


@pytest.mark.slow
def test_a_silent_turn_is_not_idleness(moorage):
    lines = moorage.json("run", *moorage.scripted(), "--idle-pause", 1, "sleep 3000; say done")
    assert lines[-1]["result"]["text"] == "done"
    wait_until(lambda: status(moorage) == "paused")


def test_the_keeper_ends_an_expired_sandbox_and_the_next_host_removes_it(moorage, provider):
    sleeper = Sleeper()
    options = ["--provider", provider, "--key", "k", "--setup", f"setsid {sleeper} >&- 2>&- &"]
    sandbox = moorage.sandbox(*options, "--ttl", 2)
    sleeper.wait_for(1)
    sleeper.wait_for(0)
    assert folder_of(moorage, sandbox).exists()
    if provider == "local":
        assert b"time to live" in moorage.run("exec", sandbox, "true", status=125).stderr
    successor = moorage.sandbox(*options)
    assert not folder_of(moorage, sandbox).exists()
    assert [info["id"] for info in moorage.json("sandbox", "ls")] == [successor] != [sandbox]


@pytest.mark.slow
def test_a_command_that_a_host_waits_for_outlasts_the_time_to_live(moorage):
    sandbox = moorage.sandbox("--ttl", 2)
    assert moorage.sh(sandbox, "sleep 5; echo finished") == "finished\n"
    wait_until(lambda: not moorage.json("sandbox", "ls"))


@pytest.mark.slow
def test_an_extension_holds(moorage):
    sandbox = moorage.sandbox("--ttl", 3)
    moorage.run("sandbox", "extend", sandbox, "--ttl", 600)
    time.sleep(3.2)
    assert status(moorage) == "running"


@pytest.mark.slow
def test_a_turn_in_an_expired_sandbox_fails(moorage):
    result = moorage.json("run", *moorage.scripted(), "--ttl", 3, "hang", status=1)[-1]["result"]
    assert result["error"]["code"] == "not_found"
    assert "time to live" in result["error"]["message"]


def test_reconnecting_keeps_the_policy_to_pause_on_expiry(moorage):
    sandbox = moorage.sandbox("--key", "k", "--ttl", 2, "--on-expiry", "pause")
    sleeper = start_sleeper(moorage, sandbox)
    assert moorage.sandbox("--key", "k") == sandbox
    wait_until(lambda: status(moorage) == "paused")
    assert is_stopped(sleeper)
    (before,) = moorage.json("sandbox", "ls")
    moorage.run("exec", sandbox, "true")
    assert moorage.json("sandbox", "ls")[0]["expires"] > before["expires"]


def test_a_killed_keeper_leaves_a_stopped_sandbox(any_user, provider):
    sandbox = any_user.sandbox("--provider", provider)
    for then in ("resume", "rm"):
        sleeper = start_sleeper(any_user, sandbox)
        any_user.run("sandbox", "pause", sandbox)
        kill_keeper(any_user, sleeper)
        any_user.run("sandbox", then, sandbox)
        sleeper.wait_for(0)
        statuses = [info["status"] for info in any_user.json("sandbox", "ls")]
        assert statuses == (["running"] if then == "resume" else [])


def test_a_sandbox_whose_folder_is_elsewhere_is_gone_but_not_forgotten(moorage):
    sandbox = moorage.sandbox("--ttl", 600)
    folder = folder_of(moorage, sandbox)
    moved = folder.rename(folder.with_name("moved"))
    try:
        assert [status(moorage), status(moorage)] == ["gone", "gone"]
    finally:
        moved.rename(folder)


def test_labels(moorage):
    first, _ = moorage.sandbox("--label", "a=1", "--label", "b=2"), moorage.sandbox()
    assert (
        moorage.run("sandbox", "label", first, "--label=c=3", "--remove=a").stdout == b"b=2\nc=3\n"
    )
    assert [info["id"] for info in moorage.json("sandbox", "ls", "--label", "c=3")] == [first]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--memory", "lots"], "512M"),
        (["--memory", "512"], "at least 8 MiB"),
        (["--cpus", "0"], "cores"),
        (["--max-processes", "2"], "from 8"),
        (["--on-expiry", "pause"], "needs a ttl"),
        (["--ttl", "999999999"], "at most"),
        (["--provider", "local", "--image", "debian"], "image: the provider local lacks"),
    ],
)
def test_bad_options_are_refused(moorage, options, cause):
    refusal = moorage.run("sandbox", "create", *options, status=None)
    assert refusal.returncode != 0
    assert cause in refusal.stderr.decode()
    assert moorage.json("sandbox", "ls") == []


def test_providers_are_listed(moorage):
    rows = [line.split() for line in moorage.run("providers").stdout.decode().splitlines()]
    can = {name: set(capabilities) for name, *capabilities in rows}
    assert {"pause", "ttl", "terminals", "ports"} <= can["local"]
    assert can["bubblewrap"] - can["local"] == {"allow_list", "image"}
