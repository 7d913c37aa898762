"""`moorage exec`, which behaves alike on every provider."""

import random
import signal
import subprocess

import pytest
from processes import Sleeper


@pytest.fixture
def sandbox(moorage, provider):
    return moorage.sandbox("--provider", provider)


def test_bytes_are_exact_both_ways(moorage, sandbox):
    data = b"\xff\x00\xfe\r\n" + random.Random(1).randbytes(5_000_000)
    assert moorage.run("exec", sandbox, "cat", input=data).stdout == data
    done = moorage.run("exec", sandbox, "--", "sh", "-c", "cat >&2; printf out", input=data)
    assert (done.stdout, done.stderr) == (b"out", data)


def test_arguments_reach_the_command_untouched(moorage, sandbox):
    words = ["", "a b", "$(id)", "'\"", "*", "--json", "é\n"]
    done = moorage.run("exec", sandbox, "--", "printf", "%s|", *words)
    assert done.stdout.decode() == "|".join(words) + "|"


def test_stdin_ends(moorage, sandbox, tmp_path):
    assert moorage.sh(sandbox, "cat") == ""
    (tmp_path / "input").write_bytes(b"x" * 200_000)
    with open(tmp_path / "input", "rb") as file:
        assert moorage.sh(sandbox, "wc -c", stdin=file).strip() == "200000"
    assert moorage.sh(sandbox, "head -c 3", input=b"y" * 2_000_000) == "yyy"


def test_input_and_output_are_streamed(moorage, sandbox):
    process = moorage.start("exec", sandbox, "--", "head", "-qn1", stdin=subprocess.PIPE)
    process.stdin.write(b"one\n")
    process.stdin.flush()
    assert process.wait(30) == 0, "it waited for the end of its input"

    process = moorage.start("exec", sandbox, "cat", stdin=subprocess.PIPE, bufsize=0)
    for line in (b"one\n", b"two\n"):
        process.stdin.write(line)
        assert process.stdout.readline() == line


def test_exit_codes(moorage, sandbox):
    moorage.sh(sandbox, "exit 7", status=7)
    moorage.sh(sandbox, "kill -TERM $$", status=128 + signal.SIGTERM)
    moorage.sh(sandbox, "kill -KILL $$", status=128 + signal.SIGKILL)
    assert b"no-such-program" in moorage.run("exec", sandbox, "no-such-program", status=127).stderr


def test_its_own_failures_are_125(moorage):
    assert b"local/gone" in moorage.run("exec", "local/gone", "true", status=125).stderr
    assert b"put --" in moorage.run("exec", "local/gone", "ls", "-l", status=125).stderr


def test_commands_start_with_signals_and_descriptors_as_usual(moorage, sandbox):
    masks = moorage.run("exec", sandbox, "grep", "^Sig[BI]", "/proc/self/status").stdout.split()
    libc_own = 0b11 << 31  # glibc's posix_spawn leaves its two internal signals ignored
    assert [int(mask, 16) & ~libc_own for mask in masks[1::2]] == [0, 0]
    assert moorage.sh(sandbox, "ls /proc/$$/fd; :").split() == ["0", "1", "2"]


def test_a_timeout_ends_the_whole_tree_and_keeps_the_output(moorage, sandbox):
    sleeper = Sleeper()
    script = f"trap '' TERM; (setsid env -i {sleeper} &); echo begun; {sleeper}"
    done = moorage.run("exec", sandbox, "--timeout", 2, "--", "sh", "-c", script, status=124)
    assert done.stdout == b"begun\n"
    sleeper.wait_for(0)


def test_a_timeout_ends_a_command_that_has_stopped_its_parent(moorage, sandbox):
    script = "sleep 0.2; kill -STOP $PPID; sleep 600"
    moorage.run("exec", sandbox, "--timeout", 1, "--", "sh", "-c", script, status=124, timeout=20)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_tree_ends_with_the_host(moorage, sandbox, number, status):
    sleeper = Sleeper()
    process = moorage.start("exec", sandbox, "--", "sh", "-c", f"(setsid {sleeper} &); {sleeper}")
    sleeper.wait_for(2)
    process.send_signal(number)
    assert process.wait(30) == status
    sleeper.wait_for(0)


def test_a_reader_that_leaves_ends_the_command(moorage, sandbox):
    process = moorage.start("exec", sandbox, "yes")
    assert process.stdout.readline() == b"y\n"
    process.stdout.close()
    assert process.wait(30) == 128 + signal.SIGPIPE


def test_a_background_child_lives_until_the_sandbox_is_removed(moorage, sandbox):
    sleeper = Sleeper()
    assert moorage.sh(sandbox, f"{sleeper} & echo done", timeout=30) == "done\n"
    sleeper.wait_for(1)
    moorage.run("sandbox", "rm", sandbox)
    sleeper.wait_for(0)
    moorage.sh(sandbox, "true", status=125)


def test_a_stale_folder_is_named_and_spoils_nothing_else(moorage, sandbox):
    workspace = moorage.sh(sandbox, "mkdir brief; pwd").strip()
    there = ("exec", sandbox, "--cwd", "brief", "pwd")
    assert moorage.run(*there).stdout.decode() == f"{workspace}/brief\n"
    moorage.sh(sandbox, "rmdir brief")
    assert b"brief" in moorage.run(*there, status=125).stderr
    assert moorage.sh(sandbox, "pwd").strip() == workspace


def test_variables_and_setup(moorage, provider):
    sandbox = moorage.sandbox(
        *("--provider", provider, "--env", "A=1", "--env", "B=x=y", "--secret", "C"),
        *("--setup", "echo $A >order", "--setup", "echo 2 >>order"),
        env={"C": "line one\nit's two"},
    )
    script = 'cat order; echo "$A $B $C"'
    done = moorage.run("exec", sandbox, "--env", "A=3", "--", "sh", "-c", script)
    assert done.stdout == b"1\n2\n3 x=y line one\nit's two\n"
