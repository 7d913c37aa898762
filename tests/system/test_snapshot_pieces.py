"""Snapshots that share what has not changed, and reverts that touch only what has."""

import fcntl
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import wait_until
from engines.oci import layer
from pieces import pieces_of, stored_bytes
from sample_images import image_of

TOKEN = "sk-test-Zq7Lw9Xv2Rb8Nc4Yd6Hf3Jg5Kp1Mt0"
GIVEN = {"env": {"TOKEN": TOKEN}}
COMMIT = "git add -A && git -c user.name=a -c user.email=a commit -qm a"
FILL = "mkdir d; for n in $(seq 80); do head -c 9000 /dev/urandom >d/$n; done; echo one >a"
SURVEY = r"""find . -mindepth 1 \( -type l -printf '%p %l\n' \) -o -type d -printf '%p %m %Ts\n' \
    -o -printf '%p %m %Ts %n ' -exec cksum {} \; | sort"""


def snapshot(moorage, box):
    time.sleep(0.03)  # a file that has only just been written is read again next time
    return moorage.run("sandbox", "snapshot", box).stdout.decode().strip()


def info_of(moorage, id):
    return next(info for info in moorage.json("snapshots") if info["id"] == id)


def left_in_storage(moorage):
    return [path for path in (moorage.home / "snapshots").rglob("*") if path.is_file()]


def test_only_changes_are_stored_and_any_snapshot_can_be_deleted(moorage, provider):
    box = moorage.sandbox("--provider", provider, "--setup", FILL)
    moorage.sh(box, "head -c 1200000 /dev/urandom >large; cp large twin")
    first = snapshot(moorage, box)
    assert 1_900_000 < info_of(moorage, first)["added"] < 2_000_000
    moorage.sh(box, "echo two >a; mv twin moved; touch d/1")
    second, tree = snapshot(moorage, box), moorage.sh(box, SURVEY)
    info = info_of(moorage, second)
    assert info["added"] < 3000 and info["size"] > 1_900_000

    moorage.run("snapshots", "rm", first)
    for _ in range(2):
        restored = moorage.sandbox("--provider", provider, "--from-snapshot", second)
        assert moorage.sh(restored, SURVEY) == tree
    moorage.sh(restored, "echo three >a")
    third = snapshot(moorage, restored)
    assert info_of(moorage, third)["added"] < 3000
    moorage.run("snapshots", "rm", second, third)
    assert left_in_storage(moorage) == []
    assert moorage.sh(restored, "cat a") == "three\n"


def test_a_removed_file_goes_with_the_last_snapshot_that_had_it(moorage):
    box = moorage.sandbox()
    moorage.sh(box, f"{FILL}; echo confidential >note")
    first = snapshot(moorage, box)
    moorage.sh(box, "rm note")
    second = snapshot(moorage, box)
    assert b"confidential" in stored_bytes(moorage, first)
    moorage.run("snapshots", "rm", first)
    assert b"confidential" not in stored_bytes(moorage, second)
    assert len(left_in_storage(moorage)) == len(pieces_of(moorage, second)) + 2


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_revert_is_exact_and_leaves_unchanged_files_alone(moorage, is_restored):
    box = moorage.sandbox("--setup", FILL)
    moorage.sh(
        box,
        "mkdir -p empty shut/in kind; echo x | tee shut/in/f kind/f 'new\nline' same >linked;"
        "ln linked link2; ln -s a soft; chmod 555 shut/in; touch -d @1000 d empty shut same",
    )
    id, tree = snapshot(moorage, box), moorage.sh(box, SURVEY)
    box = moorage.sandbox("--from-snapshot", id) if is_restored else box
    untouched = moorage.sh(box, "stat -c '%i %z' d/7")
    moorage.sh(
        box,
        "echo y >same; touch -d @1000 same; rmdir empty; rm -r kind link2 soft d/1; mkdir soft;"
        "ln -s d kind; cp -p linked link2; chmod 600 a; mkfifo d/pipe; echo z >shut/in/f;"
        "mkdir -p more/in; touch more/in/f; chmod 0 more/in more shut; rm new*; chmod 555 .",
    )
    moorage.run("sandbox", "revert", box, id)
    assert moorage.sh(box, SURVEY) == tree
    assert moorage.sh(box, "stat -c '%i %z' d/7") == untouched


def test_a_write_through_a_mapping_is_seen(moorage):
    box = moorage.sandbox("--provider", "local", "--setup", "echo 0 >mapped")
    program = """import mmap, sys
file = open(sys.argv[1], "r+b")
mapping = mmap.mmap(file.fileno(), 0)
for line in sys.stdin.buffer:
    mapping[:2] = line
    print(flush=True)"""
    argv = [sys.executable, "-c", program, moorage.sh(box, "printf %s $PWD/mapped")]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as writer:
        for line in (b"1\n", b"2\n"):
            writer.stdin.write(line)
            writer.stdout.readline()
            id = snapshot(moorage, box)
    assert moorage.sh(moorage.sandbox("--from-snapshot", id), "cat mapped") == "2\n"


def test_a_revert_ends_a_daemon_that_hides(moorage, provider):
    box = moorage.sandbox("--provider", provider)
    id = snapshot(moorage, box)
    pid = moorage.sh(box, "setsid env -i /bin/sleep 60 >/dev/null 2>&1 & echo $!").strip()
    wait_until(lambda: moorage.sh(box, f"cat /proc/{pid}/cmdline").startswith("/bin/sleep"))
    moorage.run("sandbox", "revert", box, id)
    assert "sleep" not in moorage.sh(box, f"cat /proc/{pid}/cmdline || :")


def test_a_damaged_piece_changes_nothing_and_a_lost_one_spoils_no_heir(moorage):
    box = moorage.sandbox("--setup", FILL)
    id = snapshot(moorage, box)
    pid = moorage.sh(box, "echo two >a; setsid sleep 60 >/dev/null 2>&1 & echo $!").strip()
    piece = max(pieces_of(moorage, id), key=os.path.getsize)
    piece.write_bytes(piece.read_bytes()[:-1])
    assert b"damaged" in moorage.run("sandbox", "revert", box, id, status=1).stderr
    assert moorage.sh(box, f"kill {pid} && cat a") == "two\n"
    piece.unlink()
    restored = moorage.sandbox("--from-snapshot", snapshot(moorage, box))
    assert moorage.sh(restored, SURVEY) == moorage.sh(box, SURVEY)


def test_a_parent_that_is_deleted_while_its_heir_is_being_taken(moorage, tmp_path):
    (tmp_path / "bin").mkdir()
    gate = f"[ ! -e {tmp_path}/shut ] || touch {tmp_path}/waits"
    wait = f"while [ -e {tmp_path}/shut ]; do sleep 0.01; done"
    (tar := tmp_path / "bin" / "tar").write_text(
        f'#!/bin/sh\n{gate}\n{wait}\nexec {shutil.which("tar")} "$@"\n'
    )
    tar.chmod(0o755)
    moorage.env["PATH"] = f"{tar.parent}:{os.environ['PATH']}"
    box = moorage.sandbox("--provider", "local", "--setup", FILL)
    first = snapshot(moorage, box)
    moorage.sh(box, "echo two >a")
    (tmp_path / "shut").touch()
    taker = moorage.start("sandbox", "snapshot", box)
    wait_until((tmp_path / "waits").exists)
    moorage.run("snapshots", "rm", first)
    (tmp_path / "shut").unlink()
    second = taker.communicate(timeout=60)[0].decode().strip()
    restored = moorage.sandbox("--provider", "local", "--from-snapshot", second)
    assert moorage.sh(restored, SURVEY) == moorage.sh(box, SURVEY)
    assert len(left_in_storage(moorage)) == len(pieces_of(moorage, second)) + 2


@pytest.mark.parametrize("died", ["taking", "deleting"])
def test_the_reaper_clears_up_after_a_dead_host(moorage, died):
    id = snapshot(moorage, moorage.sandbox("--setup", FILL))
    folder = moorage.home / "snapshots"
    (folder / (f"{id}.json" if died == "taking" else f"{id}.tar.gz")).unlink()
    if died == "taking":
        with open(folder / "pieces" / f"{id}.taking", "w") as marker:
            fcntl.flock(marker, fcntl.LOCK_EX)
            before = left_in_storage(moorage)
            moorage.run("reap")
            assert left_in_storage(moorage) == before
    assert moorage.json("snapshots") == []
    moorage.run("reap", "--dry-run")
    assert left_in_storage(moorage)
    moorage.run("reap")
    assert left_in_storage(moorage) == []


def test_unchanged_files_are_searched_for_a_new_secret_once(moorage):
    box = moorage.sandbox("--key", "k", "--secret", "TOKEN", env={"TOKEN": "the-first-value"})
    moorage.sh(box, f"{FILL}; echo {TOKEN} >leak")
    assert TOKEN.encode() in stored_bytes(moorage, snapshot(moorage, box))
    moorage.sandbox("--key", "k", "--secret", "TOKEN", **GIVEN)
    second = snapshot(moorage, box)
    moorage.sh(box, "echo two >leak")
    moorage.run("sandbox", "revert", box, second)
    third = snapshot(moorage, box)
    assert TOKEN.encode() not in stored_bytes(moorage, second) + stored_bytes(moorage, third)
    assert info_of(moorage, third)["added"] < 3000
    restored = moorage.sandbox("--from-snapshot", third, "--secret", "TOKEN", **GIVEN)
    assert moorage.sh(restored, "cat leak") == f"{TOKEN}\n"


@pytest.mark.parametrize("then", ["true", "git clone -q --bare . store && rm -rf .git"])
def test_a_secret_in_old_packed_history_is_refused(moorage, then):
    box = moorage.sandbox("--secret", "TOKEN", **GIVEN)
    long_ago = "export GIT_COMMITTER_DATE='1000000000 +0000'"
    pack = f"git init -q && printenv TOKEN >old && {COMMIT} && git gc -q && rm old"
    moorage.sh(box, f"{long_ago}; {pack} && {then}")
    said = moorage.run("sandbox", "snapshot", box, status=1).stderr
    assert b"value of TOKEN" in said and b"--env" in said
    assert left_in_storage(moorage) == []


def test_a_secret_in_a_huge_git_object_is_refused(moorage):
    box = moorage.sandbox("--secret", "TOKEN", **GIVEN)
    huge = "{ head -c 70000000 /dev/zero; printenv TOKEN; } | git hash-object -w --stdin"
    moorage.sh(box, f"git init -q && {huge}")
    assert b"value of TOKEN" in moorage.run("sandbox", "snapshot", box, status=1).stderr


def test_a_secret_after_a_git_objects_incompressible_start_is_cut_out(moorage):
    box = moorage.sandbox("--provider", "local", "--secret", "TOKEN", **GIVEN)
    noise = Path(moorage.sh(box, "printf %s $PWD/noise"))
    noise.write_bytes(random.Random(0).randbytes(200_000) + b"a" * 99_999 + TOKEN.encode())
    moorage.sh(box, "git init -q && git hash-object -w noise && rm noise")
    assert info_of(moorage, snapshot(moorage, box))["masked"]


@pytest.mark.slow
@pytest.mark.parametrize("layers", ["overlay", "copy"])
def test_a_snapshot_brings_its_image_and_replaces_what_that_has(any_user, layers):
    any_user.env["MOORAGE_LAYERS"] = layers
    files = layer("testbed/gone", "testbed/tree/gone", "testbed/changed", "testbed/same")
    image = image_of(files).write_folder(any_user.home.parent / "image")
    box = any_user.sandbox("--image", image, "--workspace", "/testbed")
    any_user.sh(box, "rm -r gone tree; echo new >changed; mkdir tree")
    survey = "pwd; find . -mindepth 1 | sort | xargs stat -c '%n %a %Y'; cat changed"
    id, tree = snapshot(any_user, box), any_user.sh(box, survey)
    for _ in range(2):
        restored = any_user.sandbox("--from-snapshot", id)
        assert any_user.sh(restored, survey) == tree
    any_user.sh(restored, "rm same; touch gone tree/gone")
    any_user.run("sandbox", "revert", restored, id)
    assert any_user.sh(restored, survey) == tree
