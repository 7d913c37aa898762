"""moorage cp: what survives the trip, and what a sandbox cannot do to its host."""

import filecmp
import io
import os
import stat
import subprocess
import sys
import tarfile

import pytest
from conftest import BUILD, wait_until
from trees import describe_tree, make_awkward_tree


def test_a_folder_survives_the_round_trip(moorage, provider, tmp_path):
    source = make_awkward_tree(tmp_path / "in")
    box = moorage.sandbox("--provider", provider)
    moorage.run("cp", source, f"{box}:a/copy", umask=0o077)
    for _ in range(2):
        moorage.run("cp", f"{box}:a/copy/.", tmp_path / "out", umask=0o077)
        assert describe_tree(tmp_path / "out") == describe_tree(source)


def test_destinations_are_those_of_cp(moorage, tmp_path):
    box = moorage.sandbox()
    (tmp_path / "tool").write_text("#!/bin/sh\necho ran\n")
    (tmp_path / "tool").chmod(0o750)
    moorage.run("cp", tmp_path / "tool", f"{box}:")
    assert moorage.sh(box, "./tool; stat -c %a tool; ls -A; mkdir d; ln tool d/a; ln tool d/b") == (
        "ran\n750\ntool\n"
    )
    moorage.run("cp", f"{box}:d", tmp_path)
    assert (tmp_path / "d" / "a").samefile(tmp_path / "d" / "b")

    assert b"nope" in moorage.run("cp", f"{box}:nope", tmp_path, status=1).stderr
    assert b"Read-only" in moorage.run("cp", tmp_path / "tool", f"{box}:/usr/x", status=1).stderr
    assert b"Read-only" in moorage.run("cp", tmp_path / "d", f"{box}:/usr/x", status=1).stderr
    moorage.sh(box, "mkfifo pipe")
    assert b"regular" in moorage.run("cp", f"{box}:pipe", tmp_path, status=2).stderr
    moorage.run("cp", tmp_path / "tool", tmp_path / "other", status=2)


def test_links_are_resolved_inside_the_sandbox(moorage, tmp_path):
    (tmp_path / "private").write_text("the host's")
    box = moorage.sandbox()
    moorage.sh(box, f"ln -s {tmp_path}/private link")
    moorage.run("cp", f"{box}:link", tmp_path / "out", status=1)
    moorage.run("cp", __file__, f"{box}:link", status=1)
    assert (tmp_path / "private").read_text() == "the host's"
    assert not (tmp_path / "out").exists()


def entry(name, kind=tarfile.REGTYPE, target="", mode=0o644):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.mode = kind, target, mode
    info.size = 4 if kind == tarfile.REGTYPE else 0
    return info


def test_a_download_stays_in_its_target(moorage, tmp_path):
    outside, tools = tmp_path / "outside", tmp_path / "tools"
    outside.mkdir(0o700)
    (outside / "file").write_text("mine")
    tools.mkdir()
    (tools / "tar").write_text(f"#!/bin/sh\nexec cat {tools}/archive\n")
    (tools / "tar").chmod(0o755)
    box = moorage.sandbox("--provider", "local", env={"PATH": f"{tools}:{os.environ['PATH']}"})
    before = outside.stat().st_mode, describe_tree(outside)

    def download(name, status, *entries):
        with tarfile.open(tools / "archive", "w", format=tarfile.GNU_FORMAT) as archive:
            for info in entries:
                archive.addfile(info, io.BytesIO(b"evil"))
        moorage.run("cp", f"{box}:.", tmp_path / name, status=status)
        assert (outside.stat().st_mode, describe_tree(outside)) == before
        assert (outside / "file").stat().st_nlink == 1

    way_out = entry("out", tarfile.SYMTYPE, str(outside))
    download("parent", 1, entry("a/../../outside/file"))
    download("absolute", 1, entry(f"{outside}/file"))
    download("through", 1, way_out, entry("out/file"))
    download("through", 1, entry("out/new"))
    download("hard", 1, entry("x", tarfile.LNKTYPE, "../outside/file"), entry("x"))
    download("hard-through", 1, way_out, entry("x", tarfile.LNKTYPE, "out/file"))
    download("folder", 0, way_out, entry("out", tarfile.DIRTYPE, mode=0o777), entry("out/file"))
    download("swap", 1, entry("out", tarfile.DIRTYPE, mode=0o777), way_out)
    download("onto", 0, entry("x", tarfile.SYMTYPE, f"{outside}/file"), entry("x"))
    special = entry("dev", tarfile.CHRTYPE), entry("fifo", tarfile.FIFOTYPE)
    download("special", 0, *special, entry("suid", mode=0o6755))
    assert os.listdir(tmp_path / "special") == ["suid"]
    assert stat.S_IMODE((tmp_path / "special" / "suid").stat().st_mode) == 0o755


def test_a_link_from_one_download_does_not_lead_the_next_outside(moorage, tmp_path):
    outside, out = tmp_path / "outside", tmp_path / "out"
    outside.mkdir()
    box = moorage.sandbox()
    moorage.sh(box, f"ln -s {outside} build")
    moorage.run("cp", f"{box}:.", out)
    moorage.sh(box, "rm build; mkdir build; touch build/file")
    assert b"is a link" in moorage.run("cp", f"{box}:build", out, status=2).stderr
    assert not os.listdir(outside)
    moorage.run("cp", f"{box}:build/.", f"{out}/build/")
    assert os.listdir(outside) == ["file"]


REPLACE_FOR_EVER = """import os
while True:
    for version in ("short", "long"):
        os.link(version, "next")
        os.rename("next", "file")"""


def test_a_file_that_is_replaced_as_its_download_starts_arrives_whole(moorage, tmp_path):
    box = moorage.sandbox()
    moorage.sh(box, "echo old >short; echo new and longer >long; cp short file")
    workspace = moorage.home / "sandboxes" / box.split("/")[1] / "workspace"
    with subprocess.Popen([sys.executable, "-c", REPLACE_FOR_EVER], cwd=workspace) as replacer:
        try:
            for _ in range(60):
                moorage.run("cp", f"{box}:file", tmp_path)
                assert (tmp_path / "file").read_text() in ("old\n", "new and longer\n")
            assert replacer.poll() is None
        finally:
            replacer.kill()


def test_endless_folders_do_not_fill_the_hosts_memory(moorage, tmp_path):
    folder = entry("/".join(["x" * 250] * 60), tarfile.DIRTYPE, mode=0o500)
    (tmp_path / "entries").write_bytes(folder.tobuf(tarfile.GNU_FORMAT) * 100)
    (tmp_path / "tar").write_text(
        f'#!/bin/sh\n[ "$1" = -cf ] || exec cat >/dev/null\n'
        f"for i in $(seq 100); do cat {tmp_path}/entries; done\n"
    )
    (tmp_path / "tar").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    box = moorage.sandbox("--provider", "local", env=env)
    for command in [("cp", f"{box}:.", tmp_path / "out"), ("sandbox", "fork", box)]:
        assert b"too many folders" in moorage.run(*command, env=env, status=1).stderr


def test_a_file_is_whole_if_its_host_dies(moorage, tmp_path):
    box = moorage.sandbox()
    moorage.sh(box, "echo old >file")
    with (tmp_path / "large").open("wb") as large:
        large.truncate(8 << 30)
    workspace = moorage.home / "sandboxes" / box.split("/")[1] / "workspace"
    host = moorage.start("cp", tmp_path / "large", f"{box}:file")
    wait_until(lambda: any(draft.stat().st_size for draft in workspace.glob(".moorage-*")))
    host.kill()
    host.wait()
    assert moorage.sh(box, "cat file") == "old\n"
    wait_until(lambda: os.listdir(workspace) == ["file"])


def test_a_temporary_file_is_no_change_and_does_not_stay(moorage):
    box = moorage.sandbox()
    old, fresh = "a/.moorage-0123456789abcdef", ".moorage-fedcba9876543210"
    moorage.sh(box, f"mkdir a; touch -d 2020-01-01 {old} .moorage-notes; touch {fresh}")
    patch = moorage.run("diff", box).stdout.decode()
    assert patch.count("diff --git") == 1 and ".moorage-notes" in patch
    assert sorted(moorage.sh(box, "find . -type f").split()) == [f"./{fresh}", "./.moorage-notes"]


# A child's peak starts from its parent's size, so the parent has to be small.
PEAK = """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_maxrss)
sys.exit(status != 0)"""


@pytest.mark.parametrize("name", ["in/large", "in"])
def test_memory_does_not_grow_with_size(moorage, tmp_path, name):
    if b"san_init" in (BUILD / "moorage").read_bytes():
        pytest.skip("a sanitizer has memory of its own")
    (tmp_path / "in").mkdir()
    with (tmp_path / "in" / "large").open("wb") as large:
        for _ in range(256):
            large.seek(1 << 20, os.SEEK_CUR)
            large.write(os.urandom(7))
    box = moorage.sandbox()
    for ends in [(tmp_path / name, f"{box}:copy"), (f"{box}:copy", tmp_path / "out")]:
        argv = [sys.executable, "-S", "-c", PEAK, BUILD / "moorage", "cp", *ends]
        assert int(subprocess.check_output(argv, env=moorage.env)) < 32 << 10
    copy = tmp_path / ("out/large" if name == "in" else "out")
    assert filecmp.cmp(tmp_path / "in" / "large", copy, shallow=False)
    copy.unlink()


def test_a_file_is_written_as_the_shell_would_write_it(any_user):
    sandbox = any_user.sandbox()
    any_user.sh(sandbox, "mkdir d; echo old | tee locked d/open; chmod 444 locked; chmod 555 d")
    source = any_user.home.parent / "new"
    source.write_text("new\n")
    refused = any_user.run("cp", source, f"{sandbox}:locked", status=1)
    assert b"Permission denied" in refused.stderr
    any_user.run("cp", source, f"{sandbox}:d/open")
    assert any_user.sh(sandbox, "cat locked d/open; ls -A /tmp") == "old\nnew\n"
