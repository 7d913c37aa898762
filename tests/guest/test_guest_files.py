import os
import subprocess
import time

from command import wait_until
from guest import guest  # noqa: F401

AWKWARD = "-a b\n'\"\\*"


def write(guest, path, data, mode="", seconds=""):
    return guest.run("files/write", path, "id", len(data), mode, seconds, input=data)


def test_a_write_makes_folders_keeps_the_mode_and_follows_a_link(guest):
    file, link = guest.folder / "a" / AWKWARD, guest.folder / "link"
    assert write(guest, file, b"old", "750", 1000) == bytes(file.with_name(".moorage-id")) + b"\0"
    assert (file.stat().st_mtime, file.parent.stat().st_mode & 0o777) == (1000, 0o755)
    link.symlink_to(file)
    write(guest, link, b"\0new")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"\0new", 0o750)
    assert ": Is a directory\n" in guest.failure("files/write", file.parent, "id", 0, "", "")


def test_a_private_file_is_private_while_it_is_written(guest):
    (file := guest.folder / "file").touch(0o600)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with guest.start("files/write", file, "id", 3, "", "", **pipes) as writer:
        writer.stdout.read(1)
        assert file.with_name(".moorage-id").stat().st_mode & 0o777 == 0o600
        writer.communicate(b"new", 10)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_write_that_is_cut_short_changes_nothing(guest):
    (file := guest.folder / "file").write_text("old")
    assert "cut short" in guest.failure("files/write", file, "id", 9, "", "", input=b"new")
    assert os.listdir(guest.folder) == ["file"] and file.read_text() == "old"


def test_a_draft_is_removed_only_once_its_writer_has_died(guest):
    name = os.urandom(8).hex()
    draft = guest.folder / f".moorage-{name}"
    args = [guest.folder / "file", name, 9, "", ""]
    with guest.start("files/write", *args, stdin=subprocess.PIPE) as writer:
        wait_until(draft.exists)
        with guest.start("files/tidy_draft", draft, 1000) as tidy:
            time.sleep(0.5)
            assert draft.exists()
            writer.kill()
            writer.stdin.close()
            assert tidy.wait(30) == 0
    assert os.listdir(guest.folder) == []


def test_a_draft_that_no_longer_grows_is_removed(guest):
    name = os.urandom(8).hex()
    draft = guest.folder / f".moorage-{name}"
    args = [guest.folder / "file", name, 3, "", ""]
    with guest.start("files/write", *args, stdin=subprocess.PIPE) as writer:
        wait_until(lambda: draft.exists() and not guest.run("files/tidy_draft", draft, 2))
        assert writer.poll() is None and not draft.exists()
    assert writer.returncode != 0 and os.listdir(guest.folder) == []


def test_a_file_is_read_whole_or_from_a_byte_or_a_line(guest):
    (file := guest.folder / AWKWARD).write_text("one\ntwo\n")
    assert guest.run("files/read", file) == b"one\ntwo\n"
    assert guest.run("files/read", file, "-c", 1, 2) == b"on"
    assert guest.run("files/read", file, "-c", 3, 3) == b"e\nt"
    assert guest.run("files/read", file, "-n", 2, 99) == b"two\n"
    assert ": No such file or directory\n" in guest.failure("files/read", guest.folder / "none")
    assert ": Not a regular file\n" in guest.failure("files/read", "/dev/null")


def test_folders_are_made_moved_and_removed(guest):
    top = guest.folder
    guest.run("files/mkdir", top / "a/b", 500)
    guest.run("files/move", top / "a", top / "c/d")
    assert (top / "c/d/b").stat().st_mode & 0o777 == 0o500
    assert ": File exists\n" in guest.failure("files/move", top / "c/d/b", top / "c")
    assert ": Directory not empty\n" in guest.failure("files/remove", top / "c", "")
    guest.run("files/remove", top / "c", "y")
    assert os.listdir(top) == []


def test_records_describe_files_and_links(guest):
    file, link = guest.folder / "d" / AWKWARD, guest.folder / "link"
    write(guest, file, b"abc", seconds=1000)
    link.symlink_to("d/" + AWKWARD)
    assert guest.run("files/stat", file, "") == b"81a4 3 1000 //\n\0"
    assert guest.run("files/stat", link, "y").startswith(b"81a4 3 1000 //\n")
    shallow, deep = (guest.run("files/list", guest.folder, deep).decode() for deep in ("", "y"))
    assert f" ./link//\nd/{AWKWARD}\n\0" in shallow and shallow.count("//\n") == 2
    assert f"81a4 3 1000 ./d/{AWKWARD}//\n" in deep
    assert ": Not a directory\n" in guest.failure("files/list", file, "")


def test_a_path_is_resolved_even_where_it_does_not_exist(guest):
    top = guest.folder
    (top / "link").symlink_to("a/b")
    (top / "loop").symlink_to("loop")
    found = guest.run("files/resolve", "y", top / "link", top / "link/../c")
    assert found.decode() == f"{top}/link\0{top}/a/c\0"
    assert "Too many levels" in guest.failure("files/resolve", "", top / "loop")


def test_the_steps_of_a_search(guest):
    (guest.folder / "text").write_text("one\ntwo\n")
    (guest.folder / "other").write_text("three\n")

    def step(name, *files, **options):
        return guest.run("files/search", name, guest.folder, "-E", "tw.", *files, **options)

    names = step("candidates")
    assert step("matching", input=names) == b"./text\n"
    (guest.folder / "binary").write_text("\0two\n")
    assert step("lines", "binary", "text") == b"text\0" + b"2:two\n"
    said = guest.failure("files/search", "matching", guest.folder, "-E", "(", input=names)
    assert ": Not a regular expression\n" in said


def test_a_folder_is_packed_and_unpacked(guest):
    write(guest, guest.folder / "from/a/file", b"abc", "750")
    archive = guest.run("files/pack", guest.folder / "from", guest.folder / "notes", ".")
    guest.run("files/unpack", guest.folder / "to", input=archive)
    copy = guest.folder / "to/a/file"
    assert (copy.read_bytes(), copy.stat().st_mode & 0o777) == (b"abc", 0o750)
