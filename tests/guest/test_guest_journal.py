import os
import signal
import subprocess
import uuid
from pathlib import Path

import pytest
from command import wait_until
from guest import SCRIPTS, guest  # noqa: F401


def record(code):
    return b'\n{"__exit":%d,"__nonce":"n"}\n' % code


class Run:
    def __init__(self, guest):
        self.guest, self.tree, self.started = guest, uuid.uuid4().hex, []
        self.files = [guest.folder / f"r.{end}" for end in ("d", "ndjson", "err")]
        self.control, self.journal, self.errors = self.files

    def start(self, name, *args, **options):
        env = {"MOORAGE_TREE": self.tree}
        self.started.append(
            self.guest.start(name, *args, env=env, start_new_session=True, **options)
        )
        return self.started[-1]

    def launch(self, text, watched=False):
        self.guest.run("journal/prepare", *self.files)
        watcher = SCRIPTS["mr_sh_journal_agent_watchdog"] if watched else ""
        return self.start("journal/supervisor", *self.files, "n", watcher, "sh", "-c", text)

    def write(self, offset, data, alarm="", ring=""):
        return int(self.guest.run("journal/write", self.control, offset, alarm, ring, input=data))

    def read(self, offset, limit=100):
        return self.guest.run("journal/read", self.journal, self.control, offset, limit)

    def await_output(self, data):
        wait_until(lambda: self.journal.read_bytes() == data, 10)


@pytest.fixture
def run(guest):
    run = Run(guest)
    yield run
    guest.run("tree/kill", run.tree)
    for process in run.started:
        process.communicate()


def test_a_command_runs_once_and_its_record_comes_last(run):
    launches = [run.launch("printf out; echo err >&2; exit 3") for _ in range(3)]
    assert [launch.wait(10) for launch in launches] == [0, 0, 0]
    assert (run.journal.read_bytes(), run.errors.read_bytes()) == (b"out" + record(3), b"err\n")
    assert (run.control / "exit").read_text() == "3\n"
    assert run.read(1, 2) == b"%d dead\nut" % len(b"out" + record(3))
    assert int(run.guest.run("journal/age", run.journal)) in range(30)


def test_the_command_is_fed_each_byte_once_however_the_bell_rings(run):
    run.launch("echo up; exec cat")
    line = b' \\n "%s" $x\\ \n'
    assert run.write(0, line, ring=0) == 0
    assert run.write(0, line, ring=0) == len(line)
    run.await_output(b"up\n" + line)
    with open(run.control / "inbox", "ab") as inbox:  # as a host that died before it rang
        inbox.write(b"\0\x81")
    assert run.write(len(line) + 2, line, ring=len(line) + 2) == len(line) + 2
    run.await_output(b"up\n" + line + b"\0\x81" + line)
    assert run.write(1000, b"gap") == 2 * len(line) + 2
    assert (run.control / "inbox").read_bytes() == line + b"\0\x81" + line


def test_a_short_line_is_fed_without_starting_a_process(run):
    def faults_of_children():
        return (feeder / "stat").read_text().rsplit(")")[-1].split()[8]

    run.launch("exec cat")
    pid_file = run.control / "feeder"
    feeder = Path("/proc", wait_until(lambda: pid_file.exists() and pid_file.read_text()).strip())
    wait_until(lambda: os.path.realpath(feeder / "fd/0").endswith("bell"))
    before = faults_of_children()
    for offset in 0, 2:
        run.write(offset, b"a\n", ring=offset)
    run.await_output(b"a\na\n")
    assert faults_of_children() == before
    run.write(4, b"b\n")
    wait_until(lambda: faults_of_children() != before)


def test_a_journal_that_was_replaced_or_deleted_has_no_size(run):
    run.launch("echo up; exec cat")
    run.await_output(b"up\n")
    assert run.read(3) == b"3 alive\n"
    run.journal.unlink()
    assert run.read(0) == b"-1 alive\n"
    run.journal.write_text("other")
    assert run.read(0) == b"-1 alive\n"


@pytest.mark.parametrize("killed", [False, True])
def test_a_waiter_sleeps_until_the_end(run, killed):
    supervisor = run.launch("sleep 60 & echo up; read -r line")
    run.await_output(b"up\n")
    waiter = run.guest.start("journal/await_exit", run.control)
    with pytest.raises(subprocess.TimeoutExpired):
        waiter.wait(0.05)
    if killed:
        os.killpg(supervisor.pid, signal.SIGKILL)
    else:
        run.write(0, b"\n")
    assert waiter.wait(10) == 0
    assert (run.control / "exit").read_text() == ("" if killed else "0\n")
    assert run.guest.run("journal/await_exit", run.control) == b""


def test_a_follower_streams_from_its_offset_until_the_supervisor_has_gone(run):
    run.launch("echo up; exec cat")
    run.await_output(b"up\n")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    follower = run.start("journal/follow", run.journal, run.control, 1, **pipes)
    assert (follower.stdout.readline(), follower.stderr.readline()) == (b"p\n", b"\n")
    run.write(0, b"more\n")
    assert follower.stdout.readline() == b"more\n"
    os.killpg(run.started[0].pid, signal.SIGKILL)
    assert follower.wait(10) != 0


def test_the_watcher_ends_a_run_at_its_deadline(run):
    supervisor = run.launch("echo up; exec sleep 60", watched=True)
    run.await_output(b"up\n")
    assert run.guest.run("journal/why_ended", run.control) == b""
    run.write(0, b"", alarm="1 1 0 late voided never\n")
    assert supervisor.wait(10) == -signal.SIGKILL
    assert run.guest.run("journal/why_ended", run.control) == b"expired=late\n"


def test_a_killed_run_never_starts_and_can_be_removed(run):
    run.guest.run("journal/prepare", *run.files)
    run.guest.run("journal/kill", run.control, run.tree)
    assert run.launch("echo up").wait(10) == 0 and run.read(0) == b"0 dead\n"
    run.guest.run("journal/kill", run.control, run.tree, *run.files)
    assert not any(file.exists() for file in run.files)
