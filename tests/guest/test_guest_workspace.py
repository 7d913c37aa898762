import subprocess
from pathlib import Path

import pytest
from guest import guest  # noqa: F401


def test_a_workspace_is_made_and_named_without_links(guest):
    top = guest.folder
    (top / "link").symlink_to(".")
    place = ["workspace/place", top / "link/work", "yes", top / "link", "/"]
    assert guest.run(*place).decode() == f"{top}/work\0{top}\0/\0"
    (top / "work/file").touch()
    assert guest.run(*place) == b""


def test_a_link_on_the_way_is_found(guest):
    (guest.folder / "a").mkdir()
    (guest.folder / "a/link").symlink_to("/")
    assert guest.run("workspace/find_link", guest.folder, "a/link/b/c") == b"a/link"
    assert guest.run("workspace/find_link", guest.folder, "a/b/c") == b""


def test_a_virtual_environment_gets_links_to_its_folders_and_copies_of_its_files(guest):
    mounted, place = guest.folder / "mounted", guest.folder / "place"
    (mounted / "bin").mkdir(parents=True)
    (mounted / ".gitignore").write_text("*")
    for _ in range(2):
        guest.run("workspace/venv", mounted, place)
    assert {path.name: path.is_symlink() for path in place.iterdir()} == {
        "bin": True,
        ".gitignore": False,
    }


def test_a_repository_gives_way_with_its_files_but_not_what_it_ignores(guest):
    make = "git init -q; mkdir -p a/b built; touch a/b/c ./-f built/x; git add -- a ./-f"
    subprocess.run(["sh", "-ec", make], cwd=(top := guest.folder), env=guest.env, check=True)
    mounts = Path("/proc/self/mountinfo").read_text().splitlines()
    if any(top.is_relative_to(point) for line in mounts if (point := line.split()[4]) != "/"):
        pytest.skip("the temporary folder is in a mount, which the script leaves alone")
    guest.run("workspace/give_way", top)
    assert [str(path.relative_to(top)) for path in sorted(top.rglob("*"))] == ["built", "built/x"]
