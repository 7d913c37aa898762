import subprocess

import pytest
from guest import guest  # noqa: F401


def git(guest, folder, *args):
    argv = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@b.invalid", *args]
    return subprocess.check_output(argv, env=guest.env, text=True)


@pytest.fixture
def project(guest):
    (top := guest.folder / "project").joinpath("part").mkdir(parents=True)
    (top / "part/file").write_text("text")
    for args in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "first"]):
        git(guest, top, *args)
    return top


def test_a_scratch_repository_has_the_commits_but_not_the_settings(guest, project):
    git(guest, project, "config", "http.proxy", "elsewhere")
    guest.run("git/borrow", scratch := guest.folder / "scratch", project / "part")
    assert git(guest, scratch, "show", "main:part/file") == "text"
    assert "elsewhere" not in git(guest, scratch, "config", "--list")


def test_credentials_become_a_header_and_the_homes_settings_are_not_read(guest):
    (guest.folder / ".gitconfig").write_text("[http]\nproxy = elsewhere\n")
    settings = guest.run("git/authenticated", "config", "--list", input=b"ZHVtbXk=\n")
    assert b"=Authorization: Basic ZHVtbXk=\n" in settings and b"elsewhere" not in settings


def test_a_clone_is_checked_out_in_part_or_whole_but_not_over_another(guest, project):
    top = guest.folder
    for clone in "ab":
        git(guest, top, "clone", "-q", "--no-checkout", project, clone)
    guest.run("git/check_out", top / "part", top / "a/.git", "part")
    assert [path.name for path in (top / "part").iterdir()] == ["file"]
    guest.run("git/check_out", top / "whole", top / "b/.git", "")
    assert git(guest, top / "whole", "status", "-s") == "" and (top / "whole/part/file").exists()
    assert "already exists" in guest.failure("git/check_out", top / "whole", top / "a/.git", "")
