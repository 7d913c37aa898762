"""The script that clears the journals of many stopped sessions at once."""

import os
import subprocess
import uuid
from pathlib import Path

from command import wait_until
from guest import guest  # noqa: F401

DEAD = "0 0"


def add_run(guest, key, pid=DEAD, tree="unused"):
    """Makes its files, and gives its line."""
    folder = guest.folder / "sessions" / key
    (folder / "run.d").mkdir(parents=True)
    for name in ("run.ndjson", "run.err", "run.d/inbox"):
        (folder / name).touch()
    if pid:
        (folder / "run.d/pid").write_text(f"{pid}\n")
    return f"{key} sessions/{key}/run runs/{key}.d {tree}\n"


def clear(guest, *lines):
    keys = guest.run("reaper/clear_dead_runs", guest.folder, input="".join(lines).encode())
    return keys.decode().split()


def files(guest, key):
    return sorted(path.name for path in (guest.folder / "sessions" / key).rglob("*.*"))


def test_only_a_dead_run_that_is_alone_is_cleared(guest):
    started = Path("/proc/self/stat").read_text().rpartition(") ")[2].split()[19]
    lines = [add_run(guest, key) for key in ("dead", "restarted", "tools")]
    lines += [add_run(guest, "alive", f"{os.getpid()} {started}"), add_run(guest, "new", None)]
    (guest.folder / "sessions/restarted/earlier.ndjson").touch()
    (guest.folder / "runs/tools.d").mkdir(parents=True)
    assert clear(guest, *lines) == ["dead"]
    assert files(guest, "dead") == ["run.d"]
    assert os.listdir(guest.folder / "sessions/dead/run.d") == ["pid"]
    for key in ("restarted", "tools", "alive", "new"):
        assert "run.ndjson" in files(guest, key)


def test_a_run_that_left_a_process_is_not_cleared(guest):
    tree = uuid.uuid4().hex
    line = add_run(guest, "orphaned", tree=tree)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"MOORAGE_TREE": tree}):
        assert clear(guest, line) == []
    assert clear(guest, line) == ["orphaned"]


def test_the_trash_is_emptied_after_the_script_has_ended(guest):
    locked = guest.folder / "trash" / "locked"
    locked.mkdir(parents=True)
    (locked / "file").touch()
    locked.chmod(0o500)
    guest.run("reaper/empty_trash", locked.parent)
    wait_until(lambda: not locked.parent.exists())
