"""All that any release stored opens whole, and what a newer one stored is never damaged."""

import contextlib
import json
import sqlite3
import struct

import pytest
import stored
from command import Moorage, json_lines
from engines import postgres

RELEASES = sorted(stored.STORED.iterdir())
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.fixture
def moorage(tmp_path):
    with contextlib.closing(Moorage(tmp_path / "home")) as command:
        yield command


def as_known_to(old, new):
    """Leaves out the members that objects have gained."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_known_to(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list):
        return [*map(as_known_to, old, new), *new[len(old) :]]
    return new


def check_shown(moorage, old):
    new = stored.show(moorage, old["sandbox"])
    for session, events in old["shown"]["events"].items():
        del new["events"][session][len(events) :]  # its turn has ended since
    # That release listed what it had last seen, though no agent outlives a reboot.
    assert {session["status"] for session in moorage.json("sessions")} == {"stopped"}
    for session in old["shown"]["sessions"]:
        session.pop("status", None)
    assert as_known_to(old["shown"], new) == old["shown"]


def check_sessions(moorage):
    def result(*args, status=0):
        return moorage.json(*args, status=status)[-1]["result"]

    assert result("attach", "running")["text"] == "firstsecond"
    assert result("attach", "asking", "--turn", "open", status=1)["status"] == "failed"
    crashed = result("attach", "talk", "--turn", "crashed", status=1)
    assert "last words" in crashed["error"]["stderr"]
    assert result("run", "--session", "talk", "--turn", "resumed", "recall")["text"] == "plum"
    again = result("run", "--session", "talk", "recall; sh echo $MOOD $SESSION_TOKEN $(cat ~/n*)")
    assert again["text"].strip() == "plumcalm [secret] from the profile"


def check_sandboxes(moorage, old):
    sandbox = old["sandbox"]
    assert stored.keyed_sandbox(moorage) == old["keyed"]
    variables = "test $TOKEN = not-a-real-secret && echo $COLOUR"
    assert moorage.sh(sandbox, variables) == "green\n"
    job = moorage.run("journal", "follow", sandbox, "--id", "job/1", status=3)
    assert job.stdout == b"out\n" and b"err" in job.stderr

    restored = moorage.sandbox("--from-snapshot", old["snapshot"])
    assert moorage.sh(restored, "readlink link; cat link ~/own") == "story.txt\nonce\nupon\nmine\n"
    assert moorage.run("diff", restored).stdout.decode() == old["shown"]["diff"]

    new = moorage.run("run", "--sandbox", sandbox, "--agent", "scripted", "--json", "mode")
    assert json_lines(new.stdout)[-1]["result"]["text"] == "default"
    assert [row for row in moorage.json("reap") if row["action"] in ("failed", "destroyed")] == []


def check_whole(moorage, old):
    check_shown(moorage, old)
    check_sessions(moorage)
    check_sandboxes(moorage, old)


@each_release
def test_what_a_release_left_with_sqlite_is_whole(moorage, release):
    check_whole(moorage, stored.unpack(release / "sqlite", moorage))


@each_release
@pytest.mark.slow
@pytest.mark.skipif(not postgres.programs(), reason="PostgreSQL is not installed")
def test_what_a_release_left_with_postgresql_is_whole(tmp_path, release):
    with (
        postgres.Postgres(fsync="off") as server,
        contextlib.closing(Moorage(tmp_path / "home")) as moorage,
    ):
        check_whole(moorage, stored.unpack(release / "postgresql", moorage, server))


@each_release
def test_no_stored_member_has_gone_or_changed_its_type(release):
    assert set((release / "fields.txt").read_text().splitlines()) - stored.current_fields() == set()


@pytest.fixture
def old(moorage):
    return stored.unpack(RELEASES[-1] / "sqlite", moorage)


@contextlib.contextmanager
def amended(moorage, kind, name, path, value):
    """While a record has this member. Gives a function that tells whether it still has."""
    with contextlib.closing(sqlite3.connect(moorage.home / "store.db", 60)) as store:
        store.isolation_level = None

        def run(sql, *args):
            return store.execute(f"{sql} WHERE kind = ? AND id = ?", [*args, kind, name]).fetchone()

        before = run("SELECT data FROM records")[0]
        run("UPDATE records SET data = json_set(data, ?, json(?))", path, json.dumps(value))
        try:
            yield lambda: run("SELECT json_type(data, ?) FROM records", path)[0] is not None
        finally:
            run("UPDATE records SET data = ?", before)


@pytest.mark.parametrize("path", ["$.later", "$.layout.later", "$.mounts[0].later"])
def test_a_record_with_more_in_it_is_listed_but_not_rewritten(moorage, old, path):
    label = ["sandbox", "label", old["sandbox"], "--label", "a=b"]
    with amended(moorage, "sandbox", old["sandbox"], path, "set") as is_kept:
        assert b'does not know "later"' in moorage.run(*label, status=1).stderr
        assert len(moorage.json("sandbox", "ls")) == 2
        assert is_kept()
    with amended(moorage, "sandbox", old["sandbox"], path, False):
        moorage.run(*label)


def test_a_session_with_more_in_it_is_left_to_newer_hosts(moorage, old):
    with amended(moorage, "session", "running", "$.run.later", 1) as is_kept:
        assert b"upgrade Moorage" in moorage.run("attach", "running", status=1).stderr
        assert len(moorage.json("sessions")) == len(stored.SESSIONS)
        moorage.run("reap", status=None)
        assert is_kept()


def test_a_newer_format_is_refused(moorage, old):
    def refusal(*args):
        done = moorage.run(*args, status=None)
        return done.returncode and b"from a newer Moorage" in done.stderr

    for kind, name, command in [
        ("session", "talk", ["sessions"]),
        ("sandbox", old["sandbox"], ["sandbox", "rm", old["sandbox"]]),
        ("sandbox", old["sandbox"], ["sandbox", "forget", old["sandbox"]]),
    ]:
        with amended(moorage, kind, name, "$.format", 99):
            assert refusal(*command)

    folder = moorage.home / "sandboxes" / old["sandbox"].split("/")[1]
    snapshot = moorage.home / "snapshots" / f"{old['snapshot']}.json"
    use = ["exec", old["sandbox"], "--", "true"]
    for file, newer, command in [
        (folder / "spec.json", b'{"format":99}', use),
        (folder / "life", struct.pack("=q", 99), use),
        (snapshot, b'{"format":99}', ["sandbox", "create", "--from-snapshot", old["snapshot"]]),
    ]:
        before = file.read_bytes()
        file.write_bytes(newer)
        refused = refusal(*command)
        file.write_bytes(before)
        assert refused, file.name
