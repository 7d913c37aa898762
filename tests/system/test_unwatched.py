"""Turns and agents that no host watches."""

import contextlib
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from command import BUILD, json_lines, python_package
from conftest import wait_until
from processes import Sleeper
from test_network import stop_keeper

GATE = "sh until test -e go\ndo sleep 0.02\ndone"


def new(moorage, *args, flags="--resume", session="s"):
    return ["--session", session, *moorage.scripted(f"{flags} --log received"), *args]


def result(moorage, *args, **options):
    return moorage.json(*args, **options)[-1]["result"]


def sandbox_folder(moorage):
    [folder] = moorage.home.glob("sandboxes/*")
    return folder


def processes(moorage, program):
    """Those of the sandbox that run it. Looking from outside, this takes up no session."""
    mark, found = f"={sandbox_folder(moorage).name}-commands".encode(), []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_ours = mark in (process / "environ").read_bytes()
            if is_ours and (process / "cmdline").read_bytes().startswith(program.encode()):
                found.append(int(process.name))
    return found


def agents(moorage):
    return processes(moorage, "/opt/agent")


def prompts_received(moorage):
    return (sandbox_folder(moorage) / "workspace/received").read_text().count("session/prompt")


def shadow(moorage, program, text, sandbox="s"):
    """Puts a script in place of a program, for Moorage's own commands in the sandbox."""
    install = f"mkdir -p ~/.local/bin; cd ~/.local/bin; cat >{program}; chmod +x {program}"
    moorage.sh(sandbox, install, input=f"#!/bin/sh\n{text}\n".encode())


def release(moorage):
    """Lets the turn past its GATE, and waits for its end without storing that."""
    (sandbox_folder(moorage) / "workspace/go").touch()
    [journal] = moorage.home.glob("sandboxes/*/state/sessions/*/*.ndjson")
    wait_until(lambda: b"end_turn" in journal.read_bytes())


@pytest.mark.slow
def test_a_timeout_holds_with_no_host(moorage):
    sleeper = Sleeper()
    moorage.abandon(*new(moorage, "--turn", 1, "--timeout", 1, f"remember plum; sh {sleeper}"))
    moorage.abandon("--session", "s", "--turn", 2, "recall")
    sleeper.wait_for(1)
    wait_until(lambda: not processes(moorage, "") and not sleeper.count(), 20)
    failed = result(moorage, "attach", "s", "--turn", 1, status=1)
    assert failed["error"]["code"] == "deadline" and "limit of 1 s" in failed["error"]["message"]
    assert failed["duration"] < 11.01  # its limit and a cancel's grace, however late it is read
    assert result(moorage, "attach", "s", "--turn", 2)["text"] == "plum"


@pytest.mark.slow
def test_a_timeout_holds_while_the_store_is_locked(moorage):
    sleeper = Sleeper()
    moorage.run("run", *new(moorage, "remember plum"))
    host = moorage.start("run", "--session", "s", "--timeout", 5, "--json", f"say a; sh {sleeper}")
    sleeper.wait_for(1)
    with contextlib.closing(sqlite3.connect(moorage.home / "store.db", 60)) as other:
        other.execute("BEGIN IMMEDIATE")
        wait_until(lambda: not sleeper.count(), 30)
        assert b"Waiting for the store" in host.stderr.readline()
    failed = json_lines(host.communicate(timeout=60)[0])[-1]["result"]
    assert (failed["error"]["code"], failed["text"]) == ("deadline", "a")
    assert failed["duration"] < 14  # it is 15 if the supervisor has waited out a cancel's grace
    assert "session/cancel" not in (sandbox_folder(moorage) / "workspace/received").read_text()
    assert result(moorage, "run", "--session", "s", "recall")["text"] == "plum"


@pytest.mark.slow
def test_a_turn_that_ended_in_time_is_not_failed_by_its_deadline(moorage):
    moorage.abandon(*new(moorage, "--turn", 1, "--timeout", 2, f"{GATE}; remember plum; say done"))
    moorage.abandon("--session", "s", "--turn", 2, "recall")
    release(moorage)
    wait_until(lambda: not agents(moorage), 20)
    assert result(moorage, "attach", "s", "--turn", 1)["text"] == "done"
    assert result(moorage, "attach", "s", "--turn", 2)["text"] == "plum"
    assert prompts_received(moorage) == 2


@pytest.mark.slow
def test_a_deadline_ends_with_its_turn(moorage):
    moorage.run("run", *new(moorage, "--timeout", 0.5, "say one", flags=""))
    first = agents(moorage)
    time.sleep(11.5)
    assert agents(moorage) == first


def test_an_idle_agent_ends_and_the_next_prompt_restores_it(moorage):
    line = ["run", *new(moorage, "--keep-alive", 0.3)]
    moorage.run(*line, "remember plum")
    wait_until(lambda: not processes(moorage, ""), 10)
    moorage.run("sandbox", "pause", "s")
    assert moorage.json("sessions")[0]["status"] == "stopped"
    assert moorage.json("sandbox", "ls")[0]["status"] == "paused"
    assert b"differs" in moorage.run(*line, "--cwd", "/tmp", "recall", status=1).stderr
    again = result(moorage, *line, "recall")
    assert (again["text"], again["restored"]) == ("plum", "resumed")


def test_an_agent_whose_turn_ended_unseen_ends_too(moorage):
    moorage.abandon(*new(moorage, "--keep-alive", 0.3, f"remember plum; {GATE}; sleep 1500; say a"))
    release(moorage)
    wait_until(lambda: not agents(moorage), 10)
    assert result(moorage, "attach", "s")["text"] == "a"
    assert result(moorage, "run", "--session", "s", "recall")["text"] == "plum"


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--idle-pause", 1]], ids=["running", "paused"])
def test_a_turn_that_overran_unseen_fails_as_it_would_have(moorage, options):
    moorage.abandon(*new(moorage, "--timeout", 1, *options, "sleep 4000; say late"))
    time.sleep(5)
    assert result(moorage, "attach", "s", status=1)["error"]["code"] == "deadline"


@pytest.mark.slow
def test_a_turn_is_not_dated_by_its_reader(moorage):
    moorage.abandon(*new(moorage, f"{GATE}; say done"))
    began = time.monotonic()
    release(moorage)
    worked = time.monotonic() - began
    time.sleep(6)
    assert result(moorage, "attach", "s")["duration"] < worked + 4


def test_a_background_host_stays_for_the_timeout_of_a_turn_that_waits(moorage):
    moorage.run("run", *new(moorage, "--detach", "--timeout", 1, "ask one"))
    moorage.run("run", "--session", "s", "--detach", "say two")
    wait_until(lambda: stored(moorage, "turn_end") == 2, 8)


def test_attach_says_that_a_turn_waits_for_its_paused_sandbox(moorage):
    moorage.abandon(*new(moorage, "hang"))
    moorage.run("sandbox", "pause", "s")
    assert b"sandbox resume s" in moorage.start("attach", "s").stderr.readline()


def test_a_store_in_memory_cannot_be_detached_from(moorage):
    line = ["run", "--store", "memory:", *new(moorage, "--detach", "say hi")]
    assert b"in memory" in moorage.run(*line, status=2).stderr


@pytest.mark.skipif(BUILD.name == "tsan", reason="it holds a signal back until a write returns")
def test_ctrl_c_cancels_while_nobody_reads_the_output(moorage):
    host = moorage.start("run", *new(moorage, "big 300000; hang"))
    wait_until(lambda: Path(f"/proc/{host.pid}/wchan").read_text().endswith("pipe_write"))
    host.send_signal(signal.SIGINT)
    wait_until(lambda: stored(moorage, "turn_end"), 8)
    host.communicate()


def test_the_reaper_of_a_copy_leaves_an_expired_sandbox_to_the_original(moorage):
    moorage.abandon(*new(moorage, "--ttl", 2, f"{GATE}; say precious"))
    release(moorage)
    copy = moorage.home / "copy.db"
    with contextlib.closing(sqlite3.connect(moorage.home / "store.db")) as database:
        database.execute("VACUUM INTO ?", [str(copy)])
    wait_until(lambda: not agents(moorage), 30)
    done = moorage.json("reap", "--store", f"sqlite:{copy}")
    assert {line["action"] for line in done} - {"pruned"} == {"skipped"}
    moorage.run("reap")
    assert result(moorage, "attach", "s")["text"] == "precious"


def test_keep_alive_leaves_a_turn_alone(moorage):
    done = result(moorage, "run", *new(moorage, "--keep-alive", 0.3, "sleep 1500; say done"))
    assert (done["status"], done["text"]) == ("completed", "done")


def test_keep_alive_spares_an_agent_that_cannot_be_restored(moorage):
    moorage.run("run", *new(moorage, "--keep-alive", 0.1, "say hi", flags=""))
    time.sleep(1.5)
    assert agents(moorage)


@pytest.mark.parametrize("start", ["", "setsid"])
def test_keep_alive_waits_for_the_agents_commands(moorage, start):
    server = Sleeper()
    moorage.run("run", *new(moorage, "--keep-alive", 0.3, f"sh {start} {server} >&- 2>&- &"))
    time.sleep(1.8)
    assert agents(moorage)
    os.kill(*server.pids(), signal.SIGKILL)
    wait_until(lambda: not agents(moorage), 10)


def test_a_prompt_that_loses_to_keep_alive_goes_to_the_next_run(moorage):
    """The `setsid` that the supervisor finds holds it up between its decision and the kill."""
    moorage.run("run", *new(moorage, "remember plum"))
    slow = ': >~/ending; until [ -e ~/go ]; do sleep 0.02; done; exec /usr/bin/setsid "$@"'
    shadow(moorage, "setsid", slow)
    moorage.run("run", *new(moorage, "--keep-alive", 0.1, "say hi"))
    home = sandbox_folder(moorage) / "home"
    wait_until((home / "ending").exists)
    moorage.abandon("--session", "s", "recall")
    (home / "go").touch()
    again = result(moorage, "attach", "s")
    assert (again["text"], again["restored"]) == ("plum", "resumed")
    assert prompts_received(moorage) == 3
    said = [message["text"] for message in moorage.json("history", "s")[0]["messages"]]
    assert said[-2:] == ["recall", "plum"]


def stored(moorage, text, store="store.db"):
    """How many events have it. No host is involved in looking."""
    with contextlib.closing(sqlite3.connect(moorage.home / store, 60)) as database:
        query = "SELECT count(*) FROM entries WHERE instr(message, ?)"
        return database.execute(query, [text]).fetchone()[0]


def test_detached_turns_run_in_order_under_their_rules(moorage):
    moorage.run("run", *new(moorage, "--detach", "--rule", "execute=allow", f"{GATE}; ask one"))
    for prompt in ("say two", "say three"):
        moorage.run("run", "--session", "s", "--detach", prompt)
    wait_until(lambda: len(moorage.background_hosts()) == 1, 10)
    (sandbox_folder(moorage) / "workspace/go").touch()
    wait_until(lambda: stored(moorage, "turn_end") == 3, 10)
    wait_until(lambda: not moorage.background_hosts(), 10)
    said = moorage.json("history", "s")[0]["messages"]
    assert [each["text"] for each in said if each["role"] == "agent"] == ["[yes]", "two", "three"]


@pytest.mark.parametrize(
    "how", [("answer", "s", "allow"), ("attach", "s", "--turn", 1, "--permissions", "allow")]
)
def test_an_answer_starts_another_background_host(moorage, how):
    moorage.run("run", *new(moorage, "--detach", "--turn", 1, "ask one"))
    for prompt in (GATE, "say three"):
        moorage.run("run", "--session", "s", "--detach", prompt)
    wait_until(lambda: stored(moorage, "request_permission") and not moorage.background_hosts(), 10)
    moorage.run(*how)
    (sandbox_folder(moorage) / "workspace/go").touch()
    wait_until(lambda: stored(moorage, "turn_end") == 3, 10)


def test_a_host_attends_in_place_of_one_that_has_just_died_elsewhere(moorage):
    moorage.run("run", *new(moorage, "--detach", GATE))
    moorage.run("run", "--session", "s", "--detach", "say two")
    wait_until(lambda: len(moorage.background_hosts()) == 1, 10)
    moorage.kill_background_hosts()
    with contextlib.closing(sqlite3.connect(moorage.home / "store.db")) as database, database:
        elsewhere = "json_set(data, '$.machine', 'other', '$.expires', ?)"
        lapses = int(time.time() * 1000) + 1000
        query = f"UPDATE records SET data = {elsewhere} WHERE kind = 'lease'"
        assert database.execute(query, [lapses]).rowcount == 1
    (sandbox_folder(moorage) / "workspace/go").touch()
    moorage.run("attend", "s")
    assert stored(moorage, "turn_end") == 2


def test_a_background_host_stays_for_an_answer_timeout(moorage):
    moorage.run("run", *new(moorage, "--detach", "--answer-timeout", 0.5, "ask one"))
    wait_until(lambda: stored(moorage, "turn_end"), 10)


def test_a_background_host_holds_nothing_and_ends_with_its_session(moorage, tmp_path):
    store = ["--store", "sqlite:home/other.db"]
    with open(tmp_path / "inherited", "w") as file:
        line = ["run", *store, *new(moorage, "--detach", "sleep 300; say later; hang")]
        moorage.run(*line, cwd=tmp_path, pass_fds=[file.fileno()])
    try:
        wait_until(lambda: stored(moorage, '"later"', "other.db"), 10)
        [pid] = moorage.background_hosts()
        host = Path(f"/proc/{pid}")
        assert (host / "cwd").readlink() == Path("/") and os.getsid(pid) == pid
        assert b"other.db" not in (host / "cmdline").read_bytes()
        assert tmp_path / "inherited" not in [fd.resolve() for fd in (host / "fd").iterdir()]
    finally:
        moorage.run("rm", "s", "--force", *store, cwd=tmp_path)
    wait_until(lambda: not moorage.background_hosts(), 10)


def finish_unseen(moorage, *options):
    script = f"{GATE}; say the reply; sh printenv TOKEN"
    moorage.abandon(
        *new(moorage, "--turn", "t", "--secret", "TOKEN", *options, script),
        env={"TOKEN": "not-a-real-secret"},
    )
    moorage.abandon("--session", "s", "--turn", "queued", "say more")
    release(moorage)


def check_salvaged(moorage):
    assert not list(moorage.home.glob("sandboxes/*"))
    done = result(moorage, "attach", "s", "--turn", "t")
    assert (done["status"], done["text"]) == ("completed", "the reply[secret]\n")
    queued = result(moorage, "attach", "s", "--turn", "queued", status=1)
    assert queued["error"]["code"] == "not_found" and stored(moorage, "session/prompt") == 1


@pytest.mark.parametrize("state", ["running", "paused", "stopped"])
def test_removing_a_sandbox_stores_its_journals_first(moorage, state):
    finish_unseen(moorage)
    [sandbox] = moorage.json("sandbox", "ls")
    if state == "paused":
        moorage.run("sandbox", "pause", sandbox["id"])
    if state == "stopped":
        stop_keeper(moorage, sandbox["id"])
    moorage.run("sandbox", "rm", sandbox["id"])
    check_salvaged(moorage)


@pytest.mark.slow
@pytest.mark.parametrize("finder", [["sandbox", "ls"], ["sessions"], ["reap"], ["attach", "s"]])
def test_an_expired_sandboxs_journals_are_stored(moorage, finder):
    finish_unseen(moorage, "--ttl", 8)
    wait_until(lambda: not agents(moorage))
    moorage.run(*finder, status=None)
    check_salvaged(moorage)


def test_what_an_ended_sandbox_left_leads_nowhere_else(moorage, tmp_path):
    finish_unseen(moorage)
    [sandbox] = moorage.json("sandbox", "ls")
    stop_keeper(moorage, sandbox["id"])
    sessions = sandbox_folder(moorage) / "state/sessions"
    sessions.symlink_to(sessions.rename(tmp_path / "outside"))
    moorage.run("sandbox", "rm", sandbox["id"])
    assert not stored(moorage, "end_turn")


def test_a_prompt_that_only_queues_wakes_the_sandbox(moorage):
    moorage.abandon(*new(moorage, "sleep 1000"))
    moorage.run("sandbox", "pause", "s")
    assert result(moorage, "run", "--session", "s", "say next", timeout=15)["text"] == "next"


def test_deleting_a_session_while_its_agent_is_launched(moorage):
    """The `mkdir` that the launch finds holds it up until the session has been deleted."""
    moorage.run("run", *new(moorage, "crash 1"), status=1)
    slow = ': >~/launching; until [ -e ~/go ]; do sleep 0.02; done; exec /usr/bin/mkdir "$@"'
    shadow(moorage, "mkdir", slow)
    home = sandbox_folder(moorage) / "home"
    prompt = moorage.start("run", "--session", "s", "hang")
    wait_until((home / "launching").exists)
    (home / ".local/bin/mkdir").unlink()
    moorage.run("sessions", "rm", "s")
    (home / "go").touch()
    assert prompt.wait(30) == 1
    assert not processes(moorage, "")
    assert not list(sandbox_folder(moorage).glob("state/sessions/*"))


@pytest.mark.slow
def test_deletions_race_prompts(moorage):
    sandbox, chance = moorage.sandbox("--mount", moorage.scripted()[1]), random.Random(0)
    for number in range(100):
        line = ["run", "--session", number, "--sandbox", sandbox, "--agent-command", "/opt/agent"]
        moorage.run(*line, "crash 1" if number % 2 else "hi", status=None)
        prompts = [moorage.start("attach", number), moorage.start("restart", number)]
        time.sleep(chance.uniform(0, 0.02))
        moorage.run("sessions", "rm", number)
        for prompt in prompts:
            prompt.communicate(timeout=30)
    assert not processes(moorage, "") and not moorage.json("sessions")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["cancel", "attend", "reap"])
def test_a_turn_is_stopped_without_reading_its_backlog(moorage, command):
    moorage.abandon(*new(moorage, "--timeout", 600 if command == "cancel" else 1, "hang"))
    [journal] = moorage.home.glob("sandboxes/*/state/sessions/*/*.ndjson")
    os.truncate(journal, 1 << 40)
    host = moorage.start(command, *([] if command == "reap" else ["s"]))
    received = sandbox_folder(moorage) / "workspace/received"
    wait_until(lambda: "session/cancel" in received.read_text(), 8)
    assert host.wait(20) == 0
    done = result(moorage, "attach", "s", status=1)
    ending = done["status"] if command == "cancel" else done["error"]["code"]
    assert ending == ("cancelled" if command == "cancel" else "deadline")


@pytest.mark.slow
def test_a_short_backlog_outlasts_a_cancels_grace(moorage):
    moorage.abandon(*new(moorage, f"{GATE}; burst 5000; say last"))
    host = moorage.start("cancel", "s")
    wait_until(lambda: stored(moorage, "session/cancel"))
    time.sleep(0.5)
    host.send_signal(signal.SIGSTOP)
    (sandbox_folder(moorage) / "workspace/go").touch()
    time.sleep(10.5)
    host.send_signal(signal.SIGCONT)
    assert host.wait(20) == 0
    assert result(moorage, "attach", "s", status=None)["text"].endswith("last")


def test_a_kill_that_fails_is_reported(moorage):
    sandbox = moorage.sandbox()
    moorage.run("journal", "start", sandbox, "--id", "p", "--", "sleep", 600)
    shadow(moorage, "awk", "echo 4000000", sandbox)  # a process that no signal ends
    moorage.run("ps", "rm", sandbox, "p", status=1)
    assert [process["id"] for process in moorage.json("ps", sandbox)] == ["p"]


def test_the_store_is_read_while_the_sandbox_hangs(moorage):
    moorage.run("run", *new(moorage, "--turn", "done", "say first"))
    shadow(moorage, "tail", ": >~/hanging; exec sleep 600")  # which reads a dead agent's stderr
    moorage.abandon("--session", "s", f"{GATE}; crash 1")
    env = {**moorage.env, **python_package()}
    host = [
        sys.executable,
        Path(__file__).with_name("hung_host.py"),
        sandbox_folder(moorage),
        BUILD / "moorage",
    ]
    said = subprocess.run(host, env=env, stdout=subprocess.PIPE, check=True, timeout=60).stdout
    assert said.split() == [b"first"] * 4
