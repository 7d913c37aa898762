"""`moorage reap`, and hosts on several machines that share a store."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time

import pytest
from command import Moorage, json_lines, python_package, wait_until
from processes import Sleeper, start_sleeper


def reap(moorage, *flags, **options):
    """What it did, apart from the leases that killed hosts happened to hold."""
    done = moorage.json("reap", *flags, **options)
    return [tuple(item.values()) for item in done if "a lease" not in item["detail"]]


def actions(moorage, *flags):
    return [(action, subject) for action, subject, _ in reap(moorage, *flags)]


def sql(moorage, text, *values):
    with contextlib.closing(sqlite3.connect(moorage.home / "store.db", timeout=60)) as store, store:
        return store.execute(text, values).fetchall()


def records(moorage):
    return sql(moorage, "SELECT * FROM records")


def amend(moorage, kind, change):
    [(name, data)] = sql(moorage, "SELECT id, data FROM records WHERE kind = ?", kind)
    change(value := json.loads(data))
    update = "UPDATE records SET data = ?, version = version + 1 WHERE kind = ? AND id = ?"
    sql(moorage, update, json.dumps(value), kind, name)


def folder_of(moorage, sandbox):
    return moorage.home / "sandboxes" / sandbox.split("/")[1]


def journals(moorage):
    return list(moorage.home.glob("sandboxes/*/state/sessions/*/*.ndjson"))


def detach(moorage, script, *options, session="s"):
    """Starts a turn that waits until release(), so that no host sees any more of it."""
    gate = "sh until [ -e ~/go ]\ndo sleep 0.02\ndone"
    line = ["--session", session, "--turn", "t", *options, f"{gate}; {script}"]
    moorage.run("drive", *moorage.scripted(), *line, status=4)


def release(moorage, awaited):
    for home in moorage.home.glob("sandboxes/*/home"):
        (home / "go").touch()
    wait_until(lambda: all(awaited in path.read_bytes() for path in journals(moorage)))


def begin_creation(moorage, *options):
    """A host that is in a new sandbox's set-up, and what that runs."""
    sleeper = Sleeper()
    host = moorage.start("sandbox", "create", "--setup", sleeper, *options)
    sleeper.wait_for(1)
    [sandbox] = [info["id"] for info in moorage.json("sandbox", "ls")]
    return host, sandbox, sleeper


def test_a_turn_that_finished_unseen_is_stored(moorage):
    detach(moorage, "say done")
    release(moorage, b"end_turn")
    before = records(moorage)
    assert actions(moorage, "--dry-run") == [("stored", "s")]
    assert records(moorage) == before

    assert moorage.run("reap").stdout == b"stored s: turn t completed\n"
    assert reap(moorage) == []
    moorage.run("sandbox", "rm", moorage.json("sessions")[0]["sandbox"])
    assert b"done" in moorage.run("history", "s").stdout


def test_a_turn_that_waits_for_an_answer_goes_on(moorage):
    detach(moorage, "ask Edit")
    release(moorage, b"request_permission")
    assert actions(moorage) == [("stored", "s")]
    assert reap(moorage) == []
    assert moorage.json("attach", "s", "--permissions", "allow")[-1]["result"]["text"] == "[yes]"


def make_overdue(state):
    state["run"]["turn_began"] -= 3600_000
    state["run"]["last_heard"] -= 3600_000


@pytest.mark.parametrize("script", ["hang", pytest.param("deaf 600000", marks=pytest.mark.slow)])
def test_a_turn_past_its_limit_is_ended(moorage, script):
    detach(moorage, f"say begun; {script}", "--timeout", 3000)
    release(moorage, b"begun")
    assert actions(moorage) == [("stored", "s")]
    amend(moorage, "session", make_overdue)
    assert actions(moorage, "--dry-run") == [("ended", "s")]
    assert reap(moorage)[0][:2] == ("ended", "s")
    assert moorage.json("sessions")[0]["status"] in ("idle", "stopped")
    assert reap(moorage) == []


def test_a_turn_that_finished_in_time_is_not_failed_for_being_found_late(moorage):
    detach(moorage, "say done", "--timeout", 3000)
    release(moorage, b"end_turn")
    amend(moorage, "session", make_overdue)
    [journal] = moorage.home.glob("sandboxes/*/state/sessions/*/*.ndjson")
    os.utime(journal, (0, journal.stat().st_mtime - 3600))
    assert reap(moorage) == [("stored", "s", "turn t completed")]


def test_a_turn_whose_sandbox_was_destroyed_is_ended(moorage):
    detach(moorage, "hang")
    moorage.run("sandbox", "rm", moorage.json("sessions")[0]["sandbox"])
    assert actions(moorage, "--dry-run") == [("ended", "s")]
    [(action, _, detail)] = reap(moorage)
    assert (action, "sandbox is gone" in detail) == ("ended", True)


def test_an_agent_whose_host_died_before_killing_it_is_killed(moorage):
    sleeper = Sleeper()
    script = f"sh setsid {sleeper} >/dev/null 2>&1 &"
    moorage.run("run", *moorage.scripted(), "--session", "s", script)
    sleeper.wait_for(1)
    assert reap(moorage) == []
    amend(moorage, "session", lambda state: state["run"].update(phase="stopped"))
    assert actions(moorage, "--dry-run") == [("killed", "s"), ("pruned", "s")]
    assert sleeper.count() == 1
    assert actions(moorage) == [("killed", "s"), ("pruned", "s")]
    sleeper.wait_for(0)
    assert (journals(moorage), reap(moorage)) == ([], [])
    assert b"again" in moorage.run("run", "--session", "s", "again").stdout


def test_only_the_journals_of_ended_runs_are_pruned(moorage):
    moorage.run("run", *moorage.scripted("--resume"), "--session", "s", "remember word")
    moorage.run("restart", "s")
    moorage.run("restart", "s")
    sandbox = moorage.json("sessions")[0]["sandbox"]
    moorage.run("journal", "start", sandbox, "--id", "mine", "echo", "kept")
    moorage.run("sandbox", "pause", sandbox)
    assert reap(moorage) == []
    assert moorage.json("sandbox", "ls")[0]["status"] == "paused"

    moorage.run("sandbox", "resume", sandbox)
    assert reap(moorage) == [("pruned", "s", "the journals of ended runs: 2")]
    assert len(journals(moorage)) == 1
    assert b"word" in moorage.run("run", "--session", "s", "recall").stdout
    assert moorage.run("journal", "follow", sandbox, "--id", "mine").stdout == b"kept\n"


def test_the_stopped_sessions_of_a_sandbox_are_each_pruned_once(moorage):
    mount, agent = moorage.scripted()[:2], moorage.scripted()[2:]
    start = ["run", *agent, "--sandbox", moorage.sandbox(*mount), "--session"]
    for name in ("a", "b", "c"):
        moorage.run(*start, name, "crash 1", status=1)
    moorage.run("run", "--session", "b", "crash 1", status=1)
    moorage.run(*start, "live", "say hello")
    assert sorted(reap(moorage)) == [
        ("pruned", name, f"the journals of ended runs: {count}")
        for name, count in {"a": 1, "b": 2, "c": 1}.items()
    ]
    assert (len(journals(moorage)), reap(moorage)) == (1, [])
    assert b"again" in moorage.run("run", "--session", "a", "again").stdout


def test_an_expired_sandbox_is_destroyed(moorage):
    lasting = moorage.sandbox("--ttl", 600)
    brief = moorage.sandbox("--ttl", 1)
    assert wait_until(lambda: actions(moorage, "--dry-run")) == [("destroyed", brief)]
    assert folder_of(moorage, brief).exists()
    assert actions(moorage) == [("destroyed", brief)]
    assert list(moorage.home.glob("sandboxes/*")) == [folder_of(moorage, lasting)]


def test_a_half_made_sandbox_goes_only_once_its_creator_is_dead(moorage):
    host, sandbox, _ = begin_creation(moorage)
    assert reap(moorage) == []
    host.kill()
    host.wait()
    done = moorage.json("reap")
    assert [(item["action"], item["subject"]) for item in done] == [
        ("destroyed", sandbox),
        ("pruned", f"create/{sandbox}"),
    ]
    assert not folder_of(moorage, sandbox).exists()


def test_a_frozen_creator_that_lost_its_sandbox_fails(moorage):
    host, sandbox, sleeper = begin_creation(moorage)
    host.send_signal(signal.SIGSTOP)
    amend(moorage, "lease", lambda lease: lease.update(expires=1))
    assert actions(moorage) == [("destroyed", sandbox)]
    sleeper.wait_for(0)
    host.send_signal(signal.SIGCONT)
    assert host.wait(60) == 1
    assert moorage.json("sandbox", "ls") == []


def test_orphans_are_destroyed_but_not_another_stores_sandboxes(moorage, provider, tmp_path):
    other_store = ["--store", f"sqlite:{tmp_path}/other.db"]
    theirs = moorage.sandbox("--provider", provider, *other_store)
    try:
        ours = moorage.sandbox("--provider", provider)
        sleeper = start_sleeper(moorage, ours)
        moorage.run("sandbox", "forget", ours)
        (moorage.home / "sandboxes/copy").mkdir()
        shutil.copy(folder_of(moorage, ours) / "owner", moorage.home / "sandboxes/copy")
        assert actions(moorage) == [("destroyed", ours)]
        sleeper.wait_for(0)
        moorage.run("exec", theirs, *other_store, "true")
    finally:
        moorage.run("sandbox", "rm", theirs, *other_store)


def copy_store(moorage, tmp_path):
    sql(moorage, "VACUUM INTO ?", str(tmp_path / "copy.db"))
    return ["--store", f"sqlite:{tmp_path}/copy.db"]


def test_a_store_and_its_copy_leave_each_others_newer_sandboxes(moorage, provider, tmp_path):
    moorage.sandbox("--provider", provider)
    copy = copy_store(moorage, tmp_path)
    ours, theirs = (moorage.sandbox("--provider", provider, *store) for store in ([], copy))
    try:
        assert actions(moorage, *copy) == [("skipped", ours)]
        assert actions(moorage) == [("skipped", theirs)]
        moorage.run("exec", ours, "true")
        moorage.run("exec", theirs, *copy, "true")
    finally:
        moorage.run("sandbox", "forget", theirs, *copy)
    assert ("destroyed", theirs) in actions(moorage, *copy)


def test_a_copy_leaves_a_sandbox_that_was_being_set_up(moorage, tmp_path):
    host, sandbox, sleeper = begin_creation(moorage, "--provider", "local")
    copy = copy_store(moorage, tmp_path)
    host.kill()  # so that the copy's lease lapses at once, as it would when the set-up ends
    host.wait()
    assert actions(moorage, *copy) == [("skipped", sandbox)]
    assert folder_of(moorage, sandbox).exists()
    assert actions(moorage) == [("destroyed", sandbox)]


def test_a_copy_leaves_the_agent_that_the_original_has_since_started(moorage, tmp_path):
    moorage.run("run", *moorage.scripted(), "--session", "s", "crash", status=1)
    copy = copy_store(moorage, tmp_path)
    moorage.run("run", "--session", "s", "say one")
    before = journals(moorage)
    assert actions(moorage, *copy) == [("skipped", "s")]
    assert journals(moorage) == before


def test_a_moved_store_reaps_a_session_once_it_has_been_used_there(moorage, tmp_path):
    moorage.run("run", *moorage.scripted(), "--session", "s", "crash", status=1)
    moved = copy_store(moorage, tmp_path)
    moorage.run("run", "--session", "s", *moved, "crash", status=1)
    assert actions(moorage, *moved) == [("pruned", "s")]


def test_the_note_of_a_forgotten_sandbox_goes_after_a_while(moorage):
    sandbox = moorage.sandbox()
    moorage.run("sandbox", "forget", sandbox)
    assert actions(moorage) == [("destroyed", sandbox)]
    assert sql(moorage, "SELECT id FROM records WHERE kind = 'orphan'") == []
    sql(moorage, "INSERT INTO records VALUES ('orphan', 'local/lost', 1, '{\"time\": 1}')")
    assert actions(moorage) == [("pruned", "local/lost")]


def test_a_site_is_forgotten_once_it_is_old_and_empty(moorage):
    sandbox = moorage.sandbox()
    amend(moorage, "site", lambda site: site.update(used=1))
    assert reap(moorage) == []
    moorage.run("sandbox", "rm", sandbox)
    assert [action for action, _ in actions(moorage)] == ["pruned"]
    assert reap(moorage) == []


def test_only_old_drafts_are_pruned(moorage):
    (shelf := moorage.home / "snapshots").mkdir(parents=True)
    old, fresh, other = (shelf / name for name in (".moorage-0a", ".moorage-0b", ".moorage-notes"))
    for path in old, fresh, other:
        path.touch()
    for path in old, other:
        os.utime(path, (0, time.time() - 2 * 86400))
    assert actions(moorage, "--dry-run") == actions(moorage) == [("pruned", str(old))]
    assert set(shelf.iterdir()) == {fresh, other}


def test_a_damaged_record_stops_nothing_else(moorage):
    moorage.run("sandbox", "forget", orphan := moorage.sandbox())
    sql(moorage, "INSERT INTO records VALUES ('session', 'bad', 1, '{')")
    done = reap(moorage, status=1)
    assert [item[:2] for item in done] == [("destroyed", orphan), ("failed", "bad")]


def test_several_reapers_do_each_thing_once(moorage):
    names = ["a", "b", "c"]
    for name in names:
        detach(moorage, "count 500", session=name)
    release(moorage, b"end_turn")
    moorage.run("sandbox", "forget", orphan := moorage.sandbox())
    reapers = [moorage.start("reap", "--json") for _ in range(4)]
    done = [item for reaper in reapers for item in json_lines(reaper.communicate(timeout=120)[0])]
    assert [reaper.returncode for reaper in reapers] == [0] * 4
    assert sorted(item["subject"] for item in done) == sorted([*names, orphan])
    for name in names:
        log = moorage.json("events", name)
        assert sum("agent_message_chunk" in json.dumps(event) for event in log) in (500, 501)


@pytest.fixture
def neighbour(moorage, tmp_path):
    """A host with the same store, whose home has the same path but is another folder."""
    (tmp_path / "neighbour").mkdir()
    moorage.env["MOORAGE_STORE"] = f"sqlite:{tmp_path}/shared.db"
    moorage.run("sessions")
    other = Moorage(moorage.home)
    other.env = moorage.env
    other.prefix = ["bwrap", "--dev-bind", "/", "/", "--bind", tmp_path / "neighbour", moorage.home]
    other.run("sandbox", "rm", other.sandbox("--provider", "local"))
    return other


def test_another_machines_sandbox_is_left_alone(moorage, neighbour):
    detach(moorage, "say done")
    sandbox = moorage.json("sessions")[0]["sandbox"]
    orphan = moorage.sandbox()
    moorage.run("sandbox", "forget", orphan)
    assert b"not on this machine" in neighbour.run("sandbox", "rm", sandbox, status=1).stderr
    assert reap(neighbour) == []
    release(moorage, b"end_turn")
    assert actions(moorage) == [("destroyed", orphan), ("stored", "s")]


def test_a_key_passes_on_from_a_creator_that_died_on_another_machine(moorage, neighbour):
    setup = Sleeper()
    line = [
        "--provider",
        "local",
        "--key",
        "k",
        "--setup",
        f"[ -e {moorage.home}/ready ] || {setup}",
    ]
    host = moorage.start("sandbox", "create", *line)
    setup.wait_for(1)
    [half_made] = [info["id"] for info in moorage.json("sandbox", "ls")]
    host.kill()
    host.wait()
    assert reap(neighbour) == []
    (moorage.home.parent / "neighbour/ready").touch()
    neighbour.run("sandbox", "rm", neighbour.sandbox(*line))
    assert actions(moorage) == [("destroyed", half_made)]


@pytest.mark.slow
def test_a_folder_that_was_deleted_on_its_own_machine_can_be_destroyed(moorage):
    sandbox = moorage.sandbox()
    aside = folder_of(moorage, sandbox).rename(moorage.home / "aside")
    moorage.run("sandbox", "rm", sandbox)
    assert moorage.json("sandbox", "ls") == []
    aside.rename(folder_of(moorage, sandbox))
    assert actions(moorage) == [("skipped", sandbox)]  # the store cannot tell whose it is
    program = "import moorage; print(*[r.subject for r in moorage.Client().reap(force=True)])"
    env = {**moorage.env, **python_package()}
    assert subprocess.check_output([sys.executable, "-c", program], env=env).split() == [
        sandbox.encode()
    ]
    assert not folder_of(moorage, sandbox).exists()
