"""Naming a session or a key again, with the same options and with others."""

import contextlib
import os
import sqlite3
import subprocess

import pytest
from conftest import wait_until


@pytest.fixture
def folders(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "name").write_text(name)
    return tmp_path / "a", tmp_path / "b"


def say(moorage, *args, **options):
    line = ("run", "--session", "s", *moorage.scripted("--resume --modes"), *args)
    return moorage.json(*line, **options)[-1]["result"]["text"]


def failure(moorage, *args, **options):
    return moorage.run(*args, status=1, **options).stderr.decode()


def refusal(moorage, *args, **options):
    line = ("run", "--session", "s", *moorage.scripted("--resume --modes"), *args)
    error = failure(moorage, *line, **options)
    assert len(moorage.json("sandbox", "ls")) <= 1
    return error


def forget_origins(moorage):
    """As the first release left its sandboxes."""
    with contextlib.closing(sqlite3.connect(moorage.home / "store.db", 60)) as store, store:
        assert store.execute("DELETE FROM records WHERE kind = 'origin'").rowcount


def test_another_folder_is_a_conflict_that_changes_nothing(moorage, folders):
    a, b = folders
    assert say(moorage, "--copy", ".", "--turn", "t1", "sh cat name", cwd=a) == "a"
    other = ("--copy", ".", "--permissions", "allow", "--turn", "t1", "sh cat name")
    error = refusal(moorage, *other, cwd=b)
    assert f"copy of {a}, not of {b}" in error and "moorage rm" in error
    assert moorage.json("sessions")[0]["permissions"] == "ask"

    (b / "link").symlink_to(a)
    assert say(moorage, "--copy", b / "link", "--turn", "t1", "sh cat name") == "a"
    assert moorage.json("run", "--session", "s", "sh cat name")[-1]["result"]["text"] == "a"


def test_a_folder_whose_name_is_not_utf8(moorage, tmp_path):
    one, two = (tmp_path / os.fsdecode(name) for name in (b"\xe9", b"\xe8"))
    one.mkdir(), two.mkdir()
    for _ in range(2):
        say(moorage, "--copy", ".", "--turn", "t", "say hi", cwd=one)
    assert "is a copy of" in refusal(moorage, "--copy", ".", "--turn", "t", "say hi", cwd=two)


def test_racing_runs_in_two_folders_leave_one_sandbox(moorage, folders):
    line = ("run", "--session", "s", *moorage.scripted(), "--turn", "t", "sh cat name", "--copy")
    hosts = [moorage.start(*line, folder) for folder in folders]
    assert sorted(host.wait(60) for host in hosts) == [0, 1]
    assert len(moorage.json("sandbox", "ls")) == 1


def test_what_decides_its_files_and_network_must_be_the_same(moorage, folders):
    say(moorage, "--network", "host", "--turn", "t1", "say hi")
    snapshot = moorage.run("sandbox", "snapshot", "s").stdout.decode().strip()
    for options, cause in [
        (["--network", "none"], "network host, not none"),
        (["--allow-host", "example.com"], "network host, not allow_list"),
        (["--copy", folders[0]], "was not copied from a folder"),
        (["--from-snapshot", snapshot], f"snapshot {snapshot}"),
        (["--image", "debian"], "image debian"),
        (["--mount", f"{folders[0]}:/data"], "without the mount"),
    ]:
        assert cause in refusal(moorage, *options, "--turn", "t1", "say hi")


def test_a_key_remembers_too(moorage, folders):
    mount = f"{folders[0]}:/data"
    box = moorage.sandbox("--key", "k", "--network", "none", "--mount", mount, "--env", "A=1")
    assert moorage.sandbox("--key", "k") == box
    create = ("sandbox", "create", "--key", "k")
    assert "network none, not host" in failure(moorage, *create, "--network", "host")
    assert "/data:rw" in failure(moorage, *create, "--mount", f"{mount}:rw")
    assert b"differs in: env A" in moorage.run(*create, "--env", "A=2").stderr
    assert "env A" in failure(
        moorage, "run", "--key", "k", "--env", "A=2", "--agent-command=x", "hi"
    )
    assert moorage.json("sessions") == []


@pytest.mark.parametrize(
    ("first", "then", "name"),
    [
        (["--setup", "true"], ["--setup", ":"], "setup"),
        (["--env", "A=1"], ["--env", "A=2"], "env A"),
        (["--ttl", "1h"], ["--ttl", "2h"], "ttl"),
        ([], ["--provider", "local"], "provider"),
        ([], ["--toolchains"], "toolchains"),
        ([], ["--cwd", "/tmp"], "cwd"),
        (["--metadata", "a=1"], ["--metadata", "a=2"], "metadata a"),
    ],
)
def test_other_differences_may_join_a_turn_but_not_start_one(moorage, first, then, name):
    say(moorage, *first, "--turn", "t1", "say one")
    assert say(moorage, *then, "--turn", "t1", "say one") == "one"
    for turn in (["--turn", "t2"], []):
        assert f"in: {name};" in refusal(moorage, *then, *turn, "say two")
    assert say(moorage, *first, "--turn", "t2", "say two") == "two"
    assert say(moorage, "say three") == "three"


def test_another_agent_may_join_a_turn_too(moorage):
    say(moorage, "--turn", "t1", "say one")
    line = ("run", "--session", "s", "--agent-command", "false", "say one")
    assert moorage.json(*line, "--turn", "t1")[-1]["result"]["text"] == "one"
    assert "in: agent" in failure(moorage, *line)


def test_a_label_may_be_as_it_was_made_or_as_it_is(moorage):
    say(moorage, "--label", "a=1", "say hi")
    moorage.run("sandbox", "label", "s", "--label", "a=2")
    for value in "12":
        say(moorage, "--label", f"a={value}", "say hi")
    assert "labels a" in refusal(moorage, "--label", "a=3", "say hi")


def test_hosts_are_replaced_but_a_keys_host_stays(moorage):
    def hosts():
        return set(moorage.json("sandbox", "ls")[0]["allow_hosts"])

    key = ("--outside-key", "KEY=api.example.com")
    first = ("--allow-host", "a.example.com", "--allow-host", "api.example.com:443")
    say(moorage, *first, *key, "say hi", env={"KEY": "dummy-value"})
    moorage.run("network", "allow", "s", "later.example.com")
    say(moorage, "--allow-host", "b.example.com", "say hi")
    assert hosts() == {"b.example.com", "api.example.com:443", "later.example.com"}
    say(moorage, "say hi")
    assert "b.example.com" in hosts()


def test_includes_are_replaced(moorage, folders):
    project = folders[0]
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / ".gitignore").write_text("one\ntwo\n")
    for name in ("one", "two"):
        (project / name).touch()
    assert say(moorage, "--copy", project, "sh ls") == "name\n"
    assert say(moorage, "--copy", project, "--include", "one", "sh ls") == "name\none\n"
    assert say(moorage, "--include", "two", "sh ls") == "name\ntwo\n"
    assert say(moorage, "--copy", project, "sh ls") == "name\ntwo\n"


def test_a_turn_that_is_refused_brings_no_edit_in(moorage, folders):
    say(moorage, "--copy", folders[0], "say hi")
    (folders[0] / "name").write_text("edited")
    assert "ttl" in refusal(moorage, "--copy", folders[0], "--ttl", "1h", "say hi")
    assert moorage.sh("s", "cat name") == "a"


def test_a_first_host_is_allowed_as_our_hint_says(moorage):
    say(moorage, "say hi")
    say(moorage, "--allow-host", "example.com", "say hi")
    assert moorage.run("network", "s").stdout == b"example.com\n"
    assert "network allow_list, not none" in refusal(moorage, "--network", "none", "say hi")


def test_the_next_turn_has_the_new_secrets(moorage):
    def lengths(name, value):
        return say(moorage, "--secret", name, 'sh echo "${#A} ${#B}"', env={name: value})

    say(moorage, "remember plum")
    assert lengths("A", "1234567") == "7 0\n"
    assert lengths("A", "12345678") == "8 0\n"
    assert lengths("B", "123456789") == "0 9\n"
    pid = say(moorage, "--secret", "B", "sh echo $PPID", env={"B": "123456789"})
    assert say(moorage, 'recall; sh echo "${#B}" $PPID; sh env | grep -c _OLD_') == (
        f"plum9 {pid}0\n"
    )


def test_a_turn_that_is_joined_with_new_secrets_still_masks_the_old(moorage):
    script = "sh until test -e go\ndo sleep 0.02\ndone && echo $A"
    line = ("--secret", "A", "--turn", "t", script)
    moorage.run(
        "run",
        "--session",
        "s",
        *moorage.scripted("--resume --modes"),
        *line,
        "--detach",
        env={"A": "old-value"},
    )
    moorage.run("drive", "--session", "s", *line, env={"A": "the-new-value"}, status=4)
    moorage.sh("s", "touch go")
    assert say(moorage, *line, env={"A": "the-new-value"}) == "[secret]\n"
    assert say(moorage, 'sh echo "${#A}"') == "13\n"


def test_one_sessions_secret_does_not_reach_another_in_its_sandbox(moorage):
    say(moorage, "say hi")
    moorage.run("run", "--sandbox", "s", "--agent-command", "/opt/agent", "say hi")
    assert say(moorage, "--secret", "A", 'sh echo "${#A}"', env={"A": "1234567"}) == "7\n"
    assert moorage.sh("s", "echo $A") == "\n"


def test_a_dead_agent_keeps_the_options_that_are_left_out(moorage):
    line = ("--sandbox", moorage.sandbox("--provider", "local"), "--session", "s")
    agent = moorage.scripted(provider="local")[2:]
    first = ("--env", "A=1", "--secret", "B", "crash 1")
    moorage.run("run", *line, *agent, *first, env={"B": "1234567"}, status=1)
    done = moorage.json("run", *line, "--env", "C=3", 'sh echo $A "${#B}" $C')
    assert done[-1]["result"]["text"] == "1 7 3\n"


def test_the_same_line_after_its_sandbox_is_removed(moorage, folders):
    line = ("--copy", folders[0], "--turn", "t1", "sh echo work >made")
    say(moorage, *line)
    moorage.run("sandbox", "rm", "s")
    assert "is gone, with the work" in refusal(moorage, *line)
    assert moorage.json("attach", "s")[-1]["result"]["status"] == "completed"
    moorage.run("rm", "s")
    say(moorage, *line)
    assert moorage.sh("s", "cat made") == "work\n"


def test_a_move_keeps_only_the_turns_that_its_snapshot_has(moorage):
    mount = moorage.scripted()[:2]

    def join(turn, **options):
        return moorage.run("run", "--session", "s", "--turn", turn, "say hi", **options)

    say(moorage, "--turn", "t1", "say hi")
    snapshot = moorage.run("sandbox", "snapshot", "s").stdout.decode().strip()
    say(moorage, "--turn", "t2", "say hi")
    for _ in range(2):
        moorage.run("sandbox", "rm", "s")
        rebuilt = moorage.sandbox("--from-snapshot", snapshot, *mount)
        moorage.run("run", "--session", "s", "--sandbox", rebuilt, "--turn", "t1", "say hi")
        assert b"its work is not in this one" in join("t2", status=1).stderr
    join("t3")
    join("t3")


def test_an_old_sandbox_gets_its_folder_only_from_its_key(moorage, folders):
    a, b = folders
    say(moorage, "--copy", a, "--turn", "t1", "say hi")
    forget_origins(moorage)
    line = ("run", "--session", "s", "--turn", "t1", "say hi", "--toolchains", "--copy")
    assert b"nothing shows" in moorage.run(*line, b).stderr
    assert moorage.json("sessions")[0]["folder"] is None
    moorage.run(*line, a)
    moorage.sh("s", "touch made")
    moorage.run("apply", "s")
    assert (a / "made").exists()
    assert moorage.json("sessions")[0]["folder"] == str(a)
    assert f"not of {b}" in failure(moorage, *line, b)


def test_an_old_sandbox_that_was_no_copy(moorage, folders):
    say(moorage, "say hi")
    forget_origins(moorage)
    assert "was not copied" in refusal(moorage, "--copy", folders[0], "say hi")


def test_racing_forks_with_one_key_are_one(moorage):
    source, other = moorage.sandbox("--setup", "touch made"), moorage.sandbox()
    hosts = [moorage.start("sandbox", "fork", source, "--key", key) for key in "aab"]
    a, same, b = (host.communicate()[0] for host in hosts)
    assert a == same != b and len(moorage.json("sandbox", "ls")) == 4
    assert "not a fork of" in failure(moorage, "sandbox", "fork", other, "--key", "a")


def test_a_fork_of_a_session_can_be_killed_and_repeated(moorage):
    say(moorage, "remember plum; sh head -c 20000000 /dev/urandom >big")
    line = ("fork", "s", "--session", "copy")
    host = moorage.start(*line)
    wait_until(lambda: len(list((moorage.home / "sandboxes").iterdir())) == 2)
    host.kill()
    host.wait()
    moorage.run(*line)
    moorage.run("run", "--session", "copy", "sh touch own")
    moorage.run(*line)
    assert moorage.sh("copy", "ls") == "big\nown\n"
    assert len(moorage.json("sandbox", "ls")) == 2

    # Its sandbox now has the work of a session that is gone, so it must not serve again.
    moorage.run("sessions", "rm", "copy")
    moorage.run(*line)
    assert moorage.sh("copy", "ls") == "big\n"
