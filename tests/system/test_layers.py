"""Forks on layers, the plain copies that stand in for them, and what the store of layers keeps."""

import json
import subprocess

import pytest
from conftest import wait_until

LIST = """cd /workspace
find . -mindepth 1 ! -type d -printf '%y %m %s %l %p\\n' -o -printf '%y %m %p\\n' | sort
find . -type f -exec cksum {} + | sort"""


@pytest.fixture(params=["overlay", "copy"])
def command(request, any_user):
    any_user.env["MOORAGE_LAYERS"] = request.param
    return any_user


def fork(moorage, sandbox):
    return moorage.run("sandbox", "fork", sandbox).stdout.decode().strip()


def folder_of(moorage, sandbox):
    return moorage.home / "sandboxes" / sandbox.split("/")[1]


def stack_of(moorage, sandbox):
    return json.loads((folder_of(moorage, sandbox) / "layers").read_text())["layers"]


def layers_in(moorage):
    return {path.parent.name for path in moorage.home.glob("layers/*/size")}


def files_in(moorage, layer):
    top = moorage.home / "layers" / layer
    return sorted(str(path.relative_to(top)) for path in top.glob("*/**/*") if not path.is_dir())


def test_each_fork_has_what_its_source_has_by_then(command):
    root = command.sandbox()
    command.sh(root, "mkdir -p a/b c d; for f in a/b/1 a/2 c/3 d/4 e; do echo $f >$f; done")
    source = fork(command, root)
    for change in (
        "echo more >>a/2; rm e; ln -s /etc/passwd link; mkdir -p new/x; echo y >new/x/y",
        "rm -r a; mkdir a; echo again >a/5; rm -r new/x; chmod 500 c",
        "rm a/5; echo 6 >a/6; rm -r d; echo file >d; rm link; mkdir link; mkfifo link/pipe",
        "mv new old; mkdir new; rm d; mkdir d; ln a/6 d/same; truncate -s 9M old/sparse",
        "echo 7 >>a/6; rm -r a; mv old a",
    ):
        command.sh(source, change)
        assert command.sh(fork(command, source), LIST) == command.sh(source, LIST), change
    assert command.sh(root, "cat a/2 e") == "a/2\ne\n"


def test_a_file_that_its_owner_may_not_read_is_forked_and_stays_locked(command):
    source = command.sandbox()
    command.sh(source, "mkdir shut; echo in >shut/file; chmod 0 shut/file shut")
    assert command.sh(fork(command, source), "cat shut/file") == "in\n"
    assert command.sh(source, "stat -c %a shut; chmod 700 shut; stat -c %a shut/file") == "0\n0\n"


def test_a_hole_takes_no_room_in_a_fork(command):
    source = command.sandbox()
    command.sh(source, "truncate -s 20G sparse; echo end >>sparse")
    copy = command.sh(fork(command, source), "tail -c 4 sparse; du -k sparse").split()
    assert copy[0] == "end" and int(copy[1]) < 1000


def test_a_further_fork_adds_only_what_has_changed(moorage):
    source = moorage.sandbox()
    moorage.sh(source, "mkdir lib; for n in 1 2 3; do echo $n >lib/$n; done")
    first, second = fork(moorage, source), fork(moorage, source)
    assert stack_of(moorage, first) == stack_of(moorage, second)
    moorage.sh(source, "echo two >lib/2")
    shared, thin = stack_of(moorage, fork(moorage, source))
    assert [shared] == stack_of(moorage, first)
    assert files_in(moorage, thin) == ["workspace/lib/2"]
    assert moorage.sh(first, "cat lib/2") == "2\n"


def test_a_change_through_a_mapping_reaches_the_next_fork(moorage):
    source = moorage.sandbox()
    writer = """import mmap, sys
with open("db", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
    for line in sys.stdin:
        mapped[:] = line[0].encode()
        print(flush=True)"""
    moorage.sh(source, "printf 0 >db")
    process = moorage.start("exec", source, "--", "python3", "-c", writer, stdin=subprocess.PIPE)
    for digit in "12":
        process.stdin.write(f"{digit}\n".encode())
        process.stdin.flush()
        process.stdout.readline()
        assert moorage.sh(fork(moorage, source), "cat db") == digit


def test_a_layer_goes_with_the_last_sandbox_that_needs_it(moorage):
    source = moorage.sandbox()
    moorage.sh(source, "echo kept >file")
    forks = [fork(moorage, source) for _ in range(2)]
    for sandbox in (source, forks[0]):
        moorage.run("sandbox", "rm", sandbox)
        assert moorage.sh(forks[1], "cat file") == "kept\n"
    moorage.run("sandbox", "rm", forks[1])
    assert layers_in(moorage) == set()
    assert list(moorage.home.glob("trash/*")) == []


def test_another_stores_sandbox_keeps_its_layers(moorage, tmp_path):
    other = {"MOORAGE_STORE": f"sqlite:{tmp_path}/other.db"}
    source = moorage.sandbox(env=other)
    moorage.sh(source, "echo kept >file", env=other)
    theirs = moorage.run("sandbox", "fork", source, env=other).stdout.decode().strip()
    moorage.run("sandbox", "rm", source, env=other)
    moorage.run("sandbox", "rm", moorage.sandbox("--copy", tmp_path))
    assert moorage.sh(theirs, "cat file", env=other) == "kept\n"
    moorage.run("sandbox", "rm", theirs, env=other)


def test_a_large_sandbox_is_deleted_after_destroy_has_returned(any_user):
    sandbox = any_user.sandbox("--secret", "TOKEN", env={"TOKEN": "not-for-the-trash"})
    any_user.sh(sandbox, "mkdir many; cd many; seq 3000 | xargs touch; chmod 500 .")
    any_user.run("sandbox", "rm", sandbox)
    assert not folder_of(any_user, sandbox).exists()
    wait_until(lambda: not list(any_user.home.glob("trash/*")))


@pytest.mark.slow
def test_a_long_line_of_forks_is_flattened(moorage):
    sandbox = moorage.sandbox()
    for generation in range(55):
        moorage.sh(sandbox, f"rm -rf d{generation - 2}; mkdir d{generation}; echo >d{generation}/f")
        sandbox, source = fork(moorage, sandbox), sandbox
        moorage.run("sandbox", "rm", source)
    assert moorage.sh(sandbox, "find . | sort").split() == ". ./d53 ./d53/f ./d54 ./d54/f".split()
    assert layers_in(moorage) == set(stack_of(moorage, sandbox))
    assert len(layers_in(moorage)) < 10


def test_a_link_in_a_layer_does_not_lead_a_mount_elsewhere(any_user, tmp_path):
    shared = any_user.home.parent / "shared"
    shared.mkdir()
    (shared / "file").write_text("shared\n")
    source = any_user.sandbox("--mount", f"{shared}:/workspace/a/b")
    any_user.sh(source, "mv a moved; mkdir a; ln -s /tmp a/b")
    assert any_user.sh(fork(any_user, source), "cat a/b/file; ls /tmp") == "shared\n"


def test_a_sandbox_on_overlays_is_forked_by_a_host_that_has_none(moorage):
    root = moorage.sandbox()
    moorage.sh(root, "mkdir a; echo 1 >a/1; echo 2 >2")
    source = fork(moorage, root)
    moorage.sh(source, "rm -r a 2; mkdir a; echo 3 >a/3")
    plain = moorage.run("sandbox", "fork", source, env={"MOORAGE_LAYERS": "copy"})
    copy = plain.stdout.decode().strip()
    assert moorage.sh(copy, LIST) == moorage.sh(source, LIST)
    assert not (folder_of(moorage, copy) / "layers").exists()


def test_doctor_says_which_is_in_use(command):
    (check,) = [check for check in command.json("doctor", status=None) if check["name"] == "layers"]
    wanted = {"overlay": "overlayfs", "copy": "plain copies"}[command.env["MOORAGE_LAYERS"]]
    assert check["ok"] and check["detail"].startswith(wanted)


def test_the_reaper_clears_what_a_killed_host_left(moorage):
    source = moorage.sandbox()
    moorage.sh(source, "echo kept >file")
    kept = fork(moorage, source)
    for left in ("layers/0123456789abcdef/workspace", "trash/0123456789abcdef/folder"):
        (moorage.home / left).mkdir(parents=True)
    assert [reaping["action"] for reaping in moorage.json("reap")] == ["pruned"]
    assert list(moorage.home.glob("*/0123456789abcdef")) == []
    assert moorage.sh(kept, "cat file") == "kept\n"


def test_a_tree_that_is_too_deep_is_not_forked(moorage):
    source = moorage.sandbox()
    descend = "import os\nfor _ in range(2050): os.mkdir('d'); os.chdir('d')"
    moorage.run("exec", source, "--", "python3", "-c", descend)
    assert b"more than 2048 deep" in moorage.run("sandbox", "fork", source, status=1).stderr
    assert len(moorage.json("sandbox", "ls")) == 1
