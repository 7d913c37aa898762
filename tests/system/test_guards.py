"""Hostile names, and links that appear during a copy. test_cp.py has those that were there."""

import io
import os
import shutil
import tarfile

import pytest
from conftest import AGENT
from metacharacters import check_names_stay_text

LARGE = 16 << 20  # more than the host reads ahead


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    return tmp_path / "outside"


@pytest.fixture
def replace_tar(moorage, tmp_path):
    """Has `local` sandboxes run this for tar. $tar is the real one; $top is `tmp_path`."""

    def replace(text):
        program = tmp_path / "tools" / "tar"
        program.parent.mkdir()
        program.write_text(f"#!/bin/sh\ntar={shutil.which('tar')} top={tmp_path}\n{text}\n")
        program.chmod(0o755)
        moorage.env["PATH"] = f"{program.parent}:{os.environ['PATH']}"

    return replace


def write_entries(path, sizes):
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
        for name, size in sizes.items():
            entry = tarfile.TarInfo(name)
            entry.size = size
            archive.addfile(entry, io.BytesIO(bytes(size)))


@pytest.mark.slow
def test_names_stay_text(moorage, tmp_path):
    shared = tmp_path / "$(false) `x`;'\""
    shared.mkdir()
    shutil.copy(AGENT, shared / "agent")
    flags = ["--mount", f"{shared}/agent:/opt/agent", "--mount", f"{shared}:/opt/{shared.name}"]
    check_names_stay_text(moorage, flags, "/opt/agent", tmp_path)


@pytest.mark.parametrize("how", ["cp", "--copy"])
def test_a_link_swapped_in_during_an_upload_is_not_followed(
    moorage, tmp_path, outside, replace_tar, how
):
    for folder in tmp_path / "in" / "a", tmp_path / "in" / "b", outside:
        folder.mkdir(parents=True, exist_ok=True)
        for name in "one", "two":
            (folder / name).write_text("private" if folder == outside else "public")
            os.truncate(folder / name, LARGE)
    replace_tar("""
        dd bs=512 count=1 iflag=fullblock of=$top/start 2>/dev/null
        for name in a b; do
            [ -L $top/in/$name ] || { mv $top/in/$name $top; ln -s $top/outside $top/in/$name; }
        done
        cat $top/start - | $tar "$@"
    """)
    if how == "cp":
        box = moorage.sandbox("--provider", "local")
        moorage.run("cp", tmp_path / "in", f"{box}:")
    else:
        box = moorage.sandbox("--provider", "local", "--copy", tmp_path / "in")
    assert (tmp_path / "in" / "b").is_symlink()
    assert set(moorage.sh(box, "grep -raoh 'public\\|private' .").split()) == {"public"}


def test_a_link_swapped_in_during_a_download_is_not_followed(
    moorage, tmp_path, outside, replace_tar
):
    write_entries(tmp_path / "archive", {"d/first": LARGE, "d/second": 1, "e/f": 1, "d/third": 1})
    replace_tar(f"""
        [ "$1" = -cf ] || exec $tar "$@"
        head -c {LARGE // 2} $top/archive
        until [ -d $top/out/d ]; do sleep 0.05; done
        mv $top/out/d $top/moved; ln -s $top/outside $top/out/d
        tail -c +{LARGE // 2 + 1} $top/archive
    """)
    box = moorage.sandbox("--provider", "local")
    moorage.run("cp", f"{box}:.", tmp_path / "out", status=1)
    assert (tmp_path / "out" / "d").is_symlink() and not os.listdir(outside)


@pytest.mark.parametrize("verb", ["snapshot", "fork"])
def test_an_archive_that_leads_outside_is_neither_saved_nor_forked(
    moorage, tmp_path, replace_tar, verb
):
    write_entries(tmp_path / "archive", {"a/../../escaped": 1})
    replace_tar('[ "$1" = -cf ] || exec $tar "$@"; cat $top/archive')
    box = moorage.sandbox("--provider", "local")
    moorage.sh(box, "touch a")
    assert b"escaped" in moorage.run("sandbox", verb, box, status=1).stderr
    assert not list(tmp_path.rglob("escaped"))
    assert not moorage.json("snapshots") and len(moorage.json("sandbox", "ls")) == 1
