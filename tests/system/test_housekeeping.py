"""Names for sandboxes, true listings, `rm`, and the command's hints."""

import contextlib
import json
import shutil
import sqlite3
from datetime import datetime

import pytest
from command import AGENT
from conftest import wait_until
from terminal import Terminal, harmless
from test_network import stop_keeper

GATED = "sh until test -e go\ndo sleep 0.02\ndone; cost 0.5"


def run(moorage, session, *args, **options):
    return moorage.run("run", "--session", session, *moorage.scripted("--resume"), *args, **options)


def listed(moorage, field):
    return {row["id"]: row.get(field) for row in moorage.json("sessions")}


def leftovers(moorage):
    with contextlib.closing(sqlite3.connect(moorage.home / "store.db", 60)) as store:
        kinds = {kind for (kind,) in store.execute("SELECT kind FROM records")}
    shared = ("blank.git", "reserve", "system")
    files = [path for path in moorage.home.glob("*/*") if path.parent.name not in shared]
    cached = {"cache", "lock"}
    for stack in moorage.home.glob("layers/cache/*"):
        cached.update(json.loads(stack.read_bytes().partition(b"\n")[0])["layers"])
    files = [path for path in files if path.parent.name != "layers" or path.name not in cached]
    return sorted(kinds - {"store", "site"}) + files


def test_every_name_of_a_sandbox(moorage, tmp_path):
    run(moorage, "a/b:c", "sh echo hi >f")
    [box] = listed(moorage, "sandbox").values()
    snapshot = moorage.run("sandbox", "snapshot", "a/b:c").stdout.decode().strip()
    for name in ("a/b:c", box[:-3], box.split("/")[1][:6]):
        assert moorage.sh(name, "cat f") == "hi\n"
        moorage.run("cp", f"{name}:f", "out:1", cwd=tmp_path)
        assert (tmp_path / "out:1").read_text() == "hi\n"
        (tmp_path / "out:1").unlink()
        assert len(moorage.json("sessions", "--sandbox", name)) == 1
        assert moorage.json("snapshots", "--sandbox", name)[0]["id"] == snapshot
    for name in ("nope", "bubblewrap/", "bubblewrap"):
        assert b"there is no" in moorage.run("sandbox", "rm", name, status=1).stderr
    assert b'"nope"' in moorage.run("cp", "nope:f", "out", status=1).stderr

    moorage.run("sandbox", "rm", "a/b:c")
    assert b"is gone" in moorage.run("ps", "a/b:c", status=1).stderr
    assert moorage.json("snapshots", "--sandbox", "a/b:c")[0]["id"] == snapshot


def test_a_prefix_must_be_unique(moorage):
    firsts = []
    while len(set(firsts)) == len(firsts):
        firsts.append(moorage.sandbox("--provider", "local").split("/")[1][0])
    assert b"more than one" in moorage.run("sandbox", "rm", firsts[-1], status=2).stderr
    assert len(moorage.json("sandbox", "ls")) == len(firsts)


def test_a_long_id_widens_only_its_own_row(moorage):
    box = moorage.sandbox("--mount", f"{AGENT}:/opt/agent")
    for name in ("short", "x" * 150):
        line = ["--sandbox", box, "--agent-command", "/opt/agent", "--session", name]
        moorage.run("run", *line, "say hi")
    heading, short, long = moorage.run("sessions").stdout.decode().splitlines()
    assert heading.startswith("SESSION  STATUS") and short.startswith("short    idle")
    assert long.startswith("x" * 150 + "  idle")


def test_sessions_shows_the_folder_the_prompt_and_the_cost(moorage, tmp_path):
    (tmp_path / "project").mkdir()
    run(moorage, "s", "--copy", tmp_path / "project", "cost 0.25")
    assert listed(moorage, "cost") == {"s": 0.25}
    run(moorage, "s", "crash 1", status=1)
    run(moorage, "s", "cost 1; say \x1b[2J\n" + "é" * 300)
    [row] = moorage.json("sessions")
    assert (row["cost"], row["currency"]) == (1.25, "USD")
    assert row["folder"] == str(tmp_path / "project")
    assert row["prompt"].startswith("cost 1; say") and len(row["prompt"].encode()) <= 200
    _, line = harmless(moorage.run("sessions").stdout).splitlines()
    assert "$1.25  ~/project  cost 1; say" in line and line.endswith("é…")


def test_statuses_are_true_with_no_host_attached(moorage):
    run(moorage, "removed", "say hi")
    run(moorage, "exited", "sh (until test -e go\ndo sleep 0.02\ndone && kill $PPID) >&- 2>&- &")
    run(moorage, "detached", "--detach", GATED)
    moorage.kill_background_hosts()
    assert listed(moorage, "status") == {"removed": "idle", "exited": "idle", "detached": "running"}
    moorage.run("sandbox", "rm", "removed")
    moorage.sh("exited", "touch go")
    moorage.sh("detached", "touch go")
    wanted = {"removed": "stopped", "exited": "stopped", "detached": "idle"}
    wait_until(lambda: listed(moorage, "status") == wanted)
    assert [row["cost"] for row in moorage.json("sessions", "--status", "idle")] == [0.5]


def test_looking_leaves_a_sandbox_paused(moorage, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/big").write_bytes(b"x" * (8 << 20))
    mount = ("--mount", f"{tmp_path}/data:/workspace/data")
    run(moorage, "s", *mount, "--detach", f"sh head -c 2097152 /dev/urandom >big; {GATED}")
    moorage.kill_background_hosts()
    moorage.sh("s", "touch go; until grep -rqs end_turn /proc/*/fd/5; do sleep 0.02; done")
    moorage.run("sandbox", "pause", "s")
    assert listed(moorage, "status") == {"s": "idle"}
    [usage] = moorage.json("sandbox", "usage", "s")
    assert 2 << 20 <= usage["disk"] < 4 << 20 and usage["memory"] > 0
    assert b"MiB of disk" in moorage.run("sandbox", "usage", "s").stdout
    assert moorage.json("sandbox", "ls")[0]["status"] == "paused"


def test_rm_refuses_during_a_turn_and_leaves_nothing(moorage):
    run(moorage, "s", "--detach", "hang")
    run(moorage, "t", "say hi")
    moorage.kill_background_hosts()
    assert b"--force" in moorage.run("rm", "--all", status=1).stderr
    assert listed(moorage, "status") == {"s": "running"}
    moorage.run("rm", "s", "--force")
    assert leftovers(moorage) == []
    assert b"no session" in moorage.run("rm", "s", status=1).stderr
    moorage.run("rm", "s", "--force")
    moorage.run("rm", "--all")
    moorage.run("rm", status=2)
    moorage.run("rm", "s", "--all", status=2)


def test_rm_refuses_work_that_never_came_out(moorage, tmp_path):
    (tmp_path / "project").mkdir()
    run(moorage, "s", "--copy", tmp_path / "project", "sh echo work >precious")
    assert b"precious" in moorage.run("rm", "s", status=1).stderr
    stop_keeper(moorage, listed(moorage, "sandbox")["s"])
    assert listed(moorage, "status") == {"s": "stopped"}
    assert b"precious" in moorage.run("rm", "s", status=1).stderr
    moorage.run("apply", "s")
    moorage.run("rm", "s")
    assert (tmp_path / "project/precious").read_text() == "work\n"
    assert leftovers(moorage) == []


def test_rm_takes_a_shared_sandbox_with_its_last_session(moorage):
    run(moorage, "a", "say hi")
    for name in "bc":
        moorage.run("run", "--session", name, "--sandbox", "a", "--agent-command=/opt/agent", "hi")
    assert b"stays" in moorage.run("rm", "a").stderr
    moorage.sh("b", "true")
    assert [host.wait(60) for host in [moorage.start("rm", name) for name in "bc"]] == [0, 0]
    assert leftovers(moorage) == []


@pytest.mark.parametrize("lost", ["record", "folder", "life"])
def test_rm_finishes_what_was_partly_removed(moorage, tmp_path, lost):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/file").touch()
    run(moorage, "s", "--copy", tmp_path / "project", "say hi")
    [folder] = (moorage.home / "sandboxes").iterdir()
    if lost == "record":
        moorage.run("sandbox", "rm", "s")
    else:
        stop_keeper(moorage, listed(moorage, "sandbox")["s"])
        target = folder if lost == "folder" else folder / lost
        shutil.rmtree(target) if target.is_dir() else target.unlink()
    moorage.run("rm", "s")
    assert leftovers(moorage) == []


def test_rm_finds_the_sandbox_of_a_run_that_died_early(moorage, tmp_path):
    hang = f"touch {tmp_path}/began; sleep 600"
    line = ["run", "--session", "s", "--setup", hang, *moorage.scripted(provider="local"), "say"]
    host = moorage.start(*line)
    wait_until((tmp_path / "began").exists)
    host.kill()
    moorage.run("rm", "s")
    assert moorage.json("sandbox", "ls") == []

    moorage.run("run", "--session", "s", *moorage.scripted(), "sh touch work")
    moorage.run("sessions", "rm", "s")
    assert b"stays, since it holds work" in moorage.run("rm", "--all").stderr
    moorage.run("rm", "--all", "--force")
    assert moorage.json("sandbox", "ls") == []


def test_rm_can_be_killed_while_it_deletes_the_files(moorage, tmp_path):
    moorage.env["MOORAGE_LAYERS"] = "copy"  # so that the files are the sandbox's own
    (tmp_path / "project").mkdir()
    for name in range(3000):
        (tmp_path / "project" / str(name)).touch()
    run(moorage, "s", "--copy", tmp_path / "project", "say hi")
    [workspace] = moorage.home.glob("sandboxes/*/workspace")
    before = workspace.stat().st_mtime_ns
    host = moorage.start("rm", "s")
    with contextlib.suppress(FileNotFoundError):
        while host.poll() is None and workspace.stat().st_mtime_ns == before:
            pass
    host.kill()
    host.wait()
    moorage.run("rm", "--all")
    wait_until(lambda: leftovers(moorage) == [])  # a large tree is deleted in the background


@pytest.mark.parametrize(
    ("time", "seconds"), [("90", 90), ("90s", 90), ("1.5m", 90), ("1h30m", 5400), ("2d", 172800)]
)
def test_times_take_units(moorage, time, seconds):
    moorage.sandbox("--provider", "local", "--ttl", time)
    [row] = moorage.json("sandbox", "ls")
    created, expires = (datetime.fromisoformat(row[name]) for name in ("created", "expires"))
    assert (expires - created).total_seconds() == pytest.approx(seconds, abs=20)


@pytest.mark.parametrize("time", ["m", "10x", "1h30", "-5m", "0s", "1.2.3s", "1h 30m", ".s"])
def test_bad_times(moorage, time):
    assert b"1h30m" in moorage.run("sandbox", "create", f"--ttl={time}", status=2).stderr


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("rnu hi", "run"),
        ("sesions", "sessions"),
        ("ls", "sessions"),
        ("sandobx ls", "sandbox"),
        ("sandbox craete", "sandbox create"),
        ("sessions rn s", "sessions rm"),
        ("run --sesion s hi", "--session"),
        ("run -copy . hi", "--copy"),
        ("run --allow-hosts=a hi", "--allow-host"),
        ("run --perm allow hi", "--permissions"),
        ("frobnicate", None),
        ("run --frobnicate hi", None),
    ],
)
def test_suggestions(moorage, line, meant):
    said = moorage.run(*line.split(), status=2).stderr.decode()
    assert f"did you mean {meant}?" in said if meant else "did you mean" not in said


def test_hints_lead_into_the_loop(moorage, tmp_path):
    (tmp_path / "project").mkdir()
    empty = run(moorage, "a", "tool edit")
    assert b"--copy ." in empty.stderr and b"apply" not in empty.stdout
    assert b"--copy" not in run(moorage, "a", "say again").stderr
    copied = run(moorage, "b", "--copy", tmp_path / "project", "tool edit")
    assert b"--copy" not in copied.stderr
    assert b"moorage diff b --stat" in copied.stdout and b"moorage apply b" in copied.stdout
    assert b"stay out of this turn" in run(moorage, "b", "say again").stderr
    line = ["run", "--copy", "--session", "c", "hi"]
    assert b"--copy needs DIR" in moorage.run(*line, status=2).stderr


def test_ctrl_c_at_a_question_leaves_clean_text(moorage):
    terminal = Terminal(moorage, "run", *moorage.scripted(), "ask a")
    terminal.expect("Allow?")
    terminal.type("\x03")
    shown = terminal.finish(1)
    assert "Cancelling" in shown and "\ufffd" not in shown


def test_a_timeout_shows_the_cause_alone(moorage):
    run(moorage, "s", "stderr starting up")
    said = run(moorage, "s", "--timeout", "200ms", "hang", status=1).stderr
    assert said == b"moorage: the turn took longer than its limit of 0.2 s\n"
