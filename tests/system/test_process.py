"""`moorage shell`, `ps` and `journal`, and journals that another program's shell command wrote."""

import fcntl
import hashlib
import shutil
import signal
import struct
import termios

import pytest
from conftest import wait_until
from terminal import Terminal, harmless

LINES = "".join(f"{n}\n" for n in range(1, 50001)).encode()


def foreign_command(run, text, folder="/tmp/tanstack-runs"):
    """What TanStack AI runs for a plain run id."""
    domain = "tanstack-ai-sandbox/journal-exit-sentinel/v1"
    nonce = hashlib.sha256(f"{domain}:{run}".encode()).hexdigest()[:32]
    record = f'{{"__exit":%d,"__nonce":"{nonce}"}}\\n'
    files = f">> '{folder}/{run}.ndjson' 2>> '{folder}/{run}.err'"
    return f"mkdir -p '{folder}' && {{ ( {text} ); printf '{record}' \"$?\"; }} {files}"


@pytest.fixture
def box(moorage):
    return moorage.sandbox()


def test_a_terminal_loses_nothing(moorage, provider):
    box = moorage.sandbox("--provider", provider)
    shown = moorage.run("shell", box, "--", "seq", 1, 50000).stdout
    assert shown == LINES.replace(b"\n", b"\r\n")
    assert moorage.json("ps", box) == []


def test_shell_passes_keys_window_changes_and_the_exit_code(moorage, box):
    terminal = Terminal(moorage, "shell", box, "--env", "PS1=ready:", "--", "sh")
    cooked = termios.tcgetattr(terminal.fd)[3] | termios.ICANON | termios.ECHO | termios.ISIG
    terminal.expect("ready:")
    terminal.type("sh -c 'echo as$0; exec sleep 600' leep\r")
    terminal.expect("asleep")
    terminal.type("\x03")
    terminal.expect("ready:", times=2)
    fcntl.ioctl(terminal.fd, termios.TIOCSWINSZ, struct.pack("4H", 41, 133, 0, 0))
    terminal.type("until [ \"$(stty size)\" = '41 133' ]; do sleep 0.1; done; exit 9\r")
    wait_until(lambda: (terminal.read(), terminal.process.poll())[1] is not None)
    assert termios.tcgetattr(terminal.fd)[3] == cooked
    terminal.finish(9)


def test_a_terminal_outlives_the_command(moorage, box):
    first = Terminal(moorage, "shell", box, "--", "sh")
    first.type("kept=$((6 * 7)); echo is$kept\r")
    first.expect("is42")
    first.process.terminate()
    first.finish(128 + signal.SIGTERM)
    [process] = moorage.json("ps", box)
    assert (process["status"], process["terminal"]) == ("running", True)
    second = Terminal(moorage, "shell", box, "--id", process["id"])
    second.type("exit $kept\r")
    assert "is42" in second.finish(42)


def test_a_run_starts_once_and_follow_removes_it(moorage, box):
    run = [box, "--id", "a/b", "--dir", "runs"]
    text = "echo >>count; seq 1 50000; printf end; echo why >&2; exit 3"
    racing = [moorage.start("journal", "start", *run, "--", "sh", "-c", text) for _ in range(3)]
    assert [start.wait() for start in racing] == [0, 0, 0]
    kept = moorage.run("journal", "follow", *run, "--keep", status=3)
    assert (kept.stdout, kept.stderr) == (LINES + b"end", b"why\n")
    assert moorage.run("journal", "status", *run).stdout == b"exited 3\n"
    rest = moorage.run("journal", "follow", *run, "--offset", len(LINES), status=3)
    assert rest.stdout == b"end"
    assert moorage.sh(box, "cat count; ls -A runs") == "\n"
    assert b"a/b" in moorage.run("journal", "follow", *run, status=125).stderr


@pytest.mark.parametrize("size", [262144 - 30, 262144 - 1, 262144])
def test_the_record_is_hidden_across_two_reads(moorage, box, size):
    text = f"head -c {size} /dev/zero"
    moorage.run("journal", "start", box, "--id", "own", "--", "sh", "-c", text)
    wait_until(lambda: moorage.json("ps", box)[0]["status"] == "exited")
    moorage.sh(box, foreign_command("other", text, "runs"))
    for run in ["--id", "own"], ["--id", "other", "--dir", "runs"]:
        assert moorage.run("journal", "follow", box, *run).stdout == bytes(size)


def test_a_foreign_run_is_followed_live(moorage, box):
    run = [box, "--id", "run-1", "--dir", "/tmp/tanstack-runs"]
    text = """echo '{"__exit":0}'; until [ -e go ]; do sleep 0.05; done
              printf '{"a"'; echo no >&2; exit 7"""
    moorage.start("exec", box, "--", "sh", "-c", foreign_command("run-1", text))
    wait_until(lambda: moorage.run("journal", "status", *run, status=None).stdout == b"running\n")
    moorage.run("journal", "start", *run, "--", "echo", "again")
    follower = moorage.start("journal", "follow", *run, bufsize=0)
    assert follower.stdout.readline() == b'{"__exit":0}\n'
    moorage.sh(box, ": >go")
    assert follower.communicate(timeout=60) == (b'{"a"', b"no\n")
    assert follower.returncode == 7
    assert moorage.sh(box, "ls -A /tmp/tanstack-runs") == ""


def test_prune_deletes_only_what_is_proven_finished(moorage, box):
    for run in "done", ".hidden":
        moorage.sh(box, foreign_command(run, "echo hello", "runs"))
    moorage.sh(
        box,
        """cd runs; cp done.ndjson copied.ndjson; cp done.ndjson 'a b.ndjson'
           echo '{"__exit":0}' >busy.ndjson; : >alone.err; : >notes.txt""",
    )
    long = "é" * 100
    moorage.run("journal", "start", box, "--id", long, "--dir", "runs", "--", "true")
    moorage.run("journal", "follow", box, "--id", long, "--dir", "runs", "--keep")
    [pruned] = moorage.json("journal", "prune", box, "--dir", "runs")
    assert (sorted(pruned["removed"]), pruned["kept"]) == ([".hidden", "done", long], 3)
    left = moorage.sh(box, "ls -A runs").splitlines()
    assert left == ["a b.ndjson", "alone.err", "busy.ndjson", "copied.ndjson", "notes.txt"]


def test_a_killed_supervisor_is_noticed(moorage, box):
    run = [box, "--id", "x", "--dir", "runs"]
    moorage.run("journal", "start", *run, "--", "sh", "-c", "echo some; exec sleep 600")
    follower = moorage.start("journal", "follow", *run, bufsize=0)
    assert follower.stdout.readline() == b"some\n"
    moorage.sh(box, "read -r pid rest <runs/x.d/pid; kill -KILL -$pid")
    assert b"no exit code" in follower.communicate(timeout=60)[1]
    assert follower.returncode == 125
    assert moorage.json("journal", "prune", box, "--dir", "runs") == [{"removed": [], "kept": 1}]


def test_a_background_child_holds_nothing_up_and_is_removed(moorage, box):
    text = "sleep 601 & echo \x1b[2J; kill -TERM $$"
    moorage.run("journal", "start", box, "--id", "x", "--", "sh", "-c", text)
    assert not moorage.run("journal", "follow", box, "--id", "x", "--keep", status=143).stderr
    assert "exited 143" in harmless(moorage.run("ps", box).stdout)
    moorage.run("ps", "rm", box, "x")
    assert moorage.sh(box, "grep -l sleep /proc/*/comm; :") == ""


def test_the_keeper_records_a_run_as_the_script_does(moorage, tmp_path):
    """The script makes the folder for the first. It could not make the second, without mkfifo."""
    moorage.env["PATH"] = f"{tmp_path}:{moorage.env['PATH']}"
    box = moorage.sandbox("--provider", "local")
    folder = tmp_path / "runs"

    def files_of(run):
        where = [box, "--id", run, "--dir", folder]
        moorage.run("journal", "start", *where, "--", "echo", "hello")
        assert moorage.run("journal", "follow", *where, "--keep").stdout == b"hello\n"
        paths = [*folder.glob(f"{run}.*"), *folder.glob(f"{run}.d/*")]
        return {path.name.removeprefix(run): path.stat().st_mode for path in paths}

    by_script = files_of("one")
    (tmp_path / "mkfifo").symlink_to(shutil.which("false"))
    assert files_of("two") == by_script and {"spec", "eof", ".err"} <= by_script.keys()
    other = moorage.run("journal", "start", box, "--id", "two", "--dir", folder, "ls", status=None)
    assert b"is taken by another command" in other.stderr
