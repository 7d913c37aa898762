import os
import shlex
import subprocess
import uuid

import pytest
from command import wait_until
from guest import SCRIPTS, guest  # noqa: F401

PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


def arguments(*words):
    return f"set -- {shlex.join(map(str, words))}"


def marked(output, code):
    return b"\2tokenstarted\3%s\1token%03d" % (output, code)


def test_arguments_come_on_a_line_before_the_input(guest):
    text = SCRIPTS["mr_sh_remote_call"] + 'printf %s "$1"; cat'
    for given, said in [(b'set -- a"$moor_nl"\nrest', b"a\nrest"), (b"", b"moorage-got-no-input")]:
        assert subprocess.check_output([guest.shell, "-c", text], input=given) == said


def test_a_command_runs_in_its_folder_or_is_refused(guest):
    line = arguments("sh", "-c", "pwd; echo $A; cat") + "; export A=b"
    here, missing = guest.folder, guest.folder / "missing"
    assert guest.run("remote/run", here, here, line, input=b"c") == f".{here}\nb\nc".encode()
    for name in ("remote/run", "remote/detach"):
        assert "moorage: not_found: the sandbox is gone" in guest.failure(name, missing, here, line)
        said = guest.failure(name, here, missing, line)
        assert f"moorage: invalid: cwd: cannot enter {missing}: No such file" in said


def serve_script(guest, text, *args, input=""):
    """As a provider runs one. `input` is a format for printf."""
    line = arguments("sh", "-c", text, "sh", *args)
    request = shlex.join(["serve", "token", input, SCRIPTS["mr_sh_remote_run"], "/", "/", line])
    said = f"{SCRIPTS['mr_sh_remote_resident']}{request}\n".encode()
    with subprocess.Popen([guest.shell], env=guest.env, bufsize=0, **PIPES) as shell:
        shell.stdin.write(said)
        return shell.stdout.read(100) + shell.communicate(b"\n", 10)[0]


def test_a_script_in_the_resident_shell_behaves_as_in_its_own(guest):
    strict = 'set -e; trap "printf end" EXIT; printf %s "$#$1"; cat; false; printf never'
    assert serve_script(guest, strict, "a", input="b") == marked(b".1abend", 1)
    own = 'read -r pid _ </proc/self/stat; [ "$pid" = $$ ]'
    assert serve_script(guest, own) == marked(b".", 0)


def test_the_resident_shell_writes_a_usual_file_without_cat_or_chmod(guest):
    (file := guest.folder / "file").write_text("old")
    file.chmod(0o644)
    text = "cat() { exit 9; }; chmod() { exit 9; }\n" + SCRIPTS["mr_sh_files_write"]
    said = serve_script(guest, text, file, "id", 4, "", "", input=r"\055\000\045\377")
    assert said == marked(b".%s/.moorage-id\0" % bytes(guest.folder), 0)
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"-\0%\xff", 0o644)


def test_a_detached_command_outlives_its_start(guest):
    os.mkfifo(guest.folder / "fifo")
    guest.run(
        "remote/detach", guest.folder, guest.folder, arguments("sh", "-c", "echo alive >fifo")
    )
    assert (guest.folder / "fifo").read_text() == "alive\n"


def test_a_sandbox_is_prepared_listed_and_cleared(guest):
    name = uuid.uuid4().hex
    root, given = guest.folder / "all" / name, f"~/all/{name}"
    folders = guest.run("remote/prepare", given, "", "", "").decode().split("\0")[:-1]
    assert folders == [f"{root}/workspace", f"{root}/home", f"{root}/state"]
    guest.run("remote/probe", *folders)
    (root / "state/owner").write_text("me\n")
    assert guest.run("remote/owned", "~/all", "me") == f"{name}\n".encode()
    assert guest.run("remote/owned", "~/all", "you") == guest.run("remote/look", given) == b""
    with subprocess.Popen(["sleep", "30"], env={"MOORAGE_TREE": name}, start_new_session=True) as p:
        guest.run("remote/clear", given, name)
        assert p.wait(5) == -9
    assert not root.exists() and guest.run("remote/look", given) == b"gone"
    assert "does not exist" in guest.failure("remote/probe", *folders)


def test_an_unfit_sandbox_is_refused(guest):
    (guest.folder / "file").touch()
    said = guest.failure("remote/prepare", guest.folder, guest.folder / "file/below", "", "")
    assert "moorage: invalid: the sandbox's user cannot write to" in said


def stream(guest, cwd, text):
    shell = guest.start("remote/streamed", **PIPES, bufsize=0)
    line = arguments(guest.folder, cwd, "token", uuid.uuid4().hex, arguments("sh", "-c", text))
    shell.stdin.write(f"{line}\n".encode())
    return shell


def test_a_streamed_command_has_frames_for_input_and_marks_around_output(guest):
    with stream(guest, "/", "cat; printf e >&2; exit 7") as shell:
        shell.stdin.write(b"2\nab1\nc0\n")
        shell.wait(10)
        assert shell.communicate() == (marked(b"abc", 7), marked(b"e", 7))
    with stream(guest, guest.folder / "missing", "true") as shell:
        assert shell.communicate()[0].startswith(b"\2token\nmoorage: invalid: cwd: cannot enter")


def test_a_streamed_command_dies_with_its_connection_before_its_input_ends(guest):
    with stream(guest, guest.folder, ": >begun; cat; : >whole") as shell:
        wait_until((guest.folder / "begun").exists)
        shell.communicate(b"9\nhalf", 10)
    assert not (guest.folder / "whole").exists()


@pytest.mark.parametrize("go", [b"\n", b""])
def test_the_resident_shell_runs_a_script_only_when_told_to(guest, go):
    request = shlex.join(
        ["serve", "token", r"a\000\377\0450", 'tee "$1"; exit 3', f"{guest.folder}/ran"]
    )
    with subprocess.Popen([guest.shell], env=guest.env, bufsize=0, **PIPES) as shell:
        shell.stdin.write(f"{SCRIPTS['mr_sh_remote_resident']}{request}\n".encode())
        started = shell.stdout.read(100)
        said = started + shell.communicate(go, 10)[0]
    assert said == (marked(b"a\0\xff%0", 3) if go else b"\2tokenstarted\3")
    assert (guest.folder / "ran").exists() == bool(go)
