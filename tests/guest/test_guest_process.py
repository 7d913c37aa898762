import os
import pty
import subprocess
import uuid

import pytest
from guest import guest  # noqa: F401


@pytest.fixture
def files(guest):
    return [guest.folder / f"p.{end}" for end in ("d", "ndjson", "err")]


@pytest.fixture
def spawn(guest, files):
    """Starts a command as spawn.c does, and gives its supervisor and the value of its tree."""
    tree, started = uuid.uuid4().hex, []

    def spawn(text):
        guest.run("process/claim", *files, "open", input=b"{}")
        enter = guest.argv("process/enter", files[0], f"{tree}-command", "", "sh", "-c", text)
        options = {"env": {"MOORAGE_TREE": tree}, "start_new_session": True}
        started.append(
            guest.start("journal/supervisor", *files, "n", "", "setsid", *enter, **options)
        )
        return started[-1], f"{tree}-command"

    yield spawn
    guest.run("tree/kill", tree)
    for supervisor in started:
        supervisor.wait()


def probe(guest):
    listed = guest.run("process/probe", guest.folder).decode().split("\0")[:-1]
    alone = guest.run("process/probe", guest.folder, "p.ndjson").decode().split("\0")[:-1]
    assert listed[:1] + listed[-1:] == alone[:1] + alone[-1:]
    return alone


def test_the_first_claim_stands(guest, files):
    assert guest.run("process/claim", *files, "closed", input=b"{1}") == b"first\n"
    assert guest.run("process/claim", *files, "open", input=b"{2}") == b"{1}"
    assert sorted(os.listdir(files[0])) == "alarm bell eof exit inbox spec stderr".split()
    assert files[1].stat().st_mode & 0o777 == 0o600
    assert probe(guest) == ["p.ndjson", "new", "0", "0", "", "", "{1}"]


def test_another_programs_journal_is_not_claimed(guest, files):
    files[1].write_bytes(b"a\0b")
    assert guest.run("process/claim", *files, "open", input=b"{}") == b""
    assert probe(guest) == ["p.ndjson", "foreign", "3", "-1", "", "", "a b"]
    assert "moorage: not_found:" in guest.failure("process/write", files[0])


def test_input_is_taken_until_it_is_closed(guest, files, spawn):
    supervisor, _ = spawn("echo $$; cat; exit 4")
    guest.run("process/write", files[0], input=b"a\0b")
    guest.run("process/close_input", files[0])
    assert "moorage: conflict:" in guest.failure("process/write", files[0], input=b"late")
    supervisor.wait(10)
    pid, output, _ = files[1].read_text().split("\n", 2)
    assert output == "a\0b"
    assert probe(guest) == ["p.ndjson", "dead", str(files[1].stat().st_size), "0", "4", pid, "{}"]


@pytest.mark.parametrize(("name", "code"), [("TERM", "143"), ("KILL", "137")])
def test_a_signal_ends_the_command_and_spares_its_supervisor(guest, files, spawn, name, code):
    supervisor, tree = spawn("exec sleep 60")
    assert "moorage: invalid:" in guest.failure("process/resize", files[0], 1, 1)
    guest.run("process/signal", files[0], name, tree)
    assert supervisor.wait(10) == 0 and probe(guest)[4] == code


def test_only_the_command_gets_its_path(guest):
    show = ["/bin/sh", "-c", 'echo "$PATH $MOORAGE_TREE"']
    assert guest.run("process/enter", guest.folder, "t", "PATH=/a b", *show) == b"/a b t\n"


def test_a_terminal_is_relayed_with_its_size_and_exit_code(guest):
    master, other = pty.openpty()
    name = os.ttyname(other)
    inner = guest.argv("process/on_terminal", guest.folder, 90, 30, "sh", "-c", "stty size; exit 5")
    argv = [
        "bash",
        "-c",
        f'exec "$@" 7<&{master}',
        "sh",
        *guest.argv("process/relay_terminal", *inner),
    ]
    env = {**guest.env, "MOORAGE_TERMINAL": name}
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "pass_fds": [master]}
    with subprocess.Popen(argv, executable="/bin/bash", env=env, **options) as relay:
        os.close(master)
        assert relay.stdout.readline() == b"30 90\r\n"
        os.close(other)
        assert relay.wait(10) == 5
    assert (guest.folder / "tty").read_text() == f"{name}\n"


def test_an_exit_code_gets_past_script(guest):
    code = guest.folder / "code"
    guest.run("process/keep_code", code, "sh", "-c", "exit 6")
    assert guest.attempt("process/script_terminal", code, "true").returncode == 6


def test_usage_counts_processes_and_their_memory(guest):
    processes, kib, _, uptime, _ = map(float, guest.run("process/usage", "keeper").split())
    assert processes >= 1 and kib > 1000 and uptime > 0
