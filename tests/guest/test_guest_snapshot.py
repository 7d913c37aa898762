import io
import subprocess
import tarfile
import uuid

from guest import guest  # noqa: F401


def make(top, *names):
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).touch()


def files_in(top):
    return sorted(str(path.relative_to(top)) for path in top.rglob("*") if path.is_file())


def test_a_folder_is_cleared_but_for_what_is_spared(guest):
    top = guest.folder
    make(top, ".hidden", "a/spared/1", "a/2", "b/3", "c")
    guest.run("snapshot/clear", top, "b")
    assert files_in(top) == [".hidden", "a/2", "a/spared/1", "c"]
    guest.run("snapshot/clear", top, "", "a/spared", "c/below")
    assert files_in(top) == ["a/spared/1"]


def test_a_fork_keeps_only_its_baseline_and_its_own_secrets(guest):
    top, mark = guest.folder, uuid.uuid4().hex
    make(top, "baseline/tree", "runs/1", "secrets/own", "secrets/session")
    env = {**guest.env, "MOORAGE_TREE": mark}
    with subprocess.Popen(["sleep", "30"], env=env, start_new_session=True) as command:
        guest.run("snapshot/detach", mark, top, top / "baseline", top / "secrets/own")
        assert command.wait(5) == -9
    assert files_in(top) == ["baseline/tree", "secrets/own"]


def test_files_are_listed_whatever_their_names(guest):
    top = guest.folder
    make(top, "tree/new\nline", "tree/shut/in")
    (top / "tree/shut").chmod(0)
    said = guest.run("snapshot/list", top / "clock", top / "notes", top / "tree", top / "gone")
    records = [r for r in (b"\n" + said[:-1]).decode().split("\n//")[1:] if r[0] != "M"]
    fields = {r[r.index("/") :].removeprefix(f"{top}/"): r.split() for r in records}
    assert sorted(fields) == ["clock", "tree", "tree/new\nline", "tree/shut", "tree/shut/in"]
    assert fields["tree/shut"][:2] in (["d", "0"], ["S", "4000"])
    assert (top / "tree/shut").stat().st_mode & 0o777 == 0
    guest.run("snapshot/remove", top, "open", input=b"./tree/shut\0")
    guest.run("snapshot/remove", top, "remove", input=b"./tree/shut\0./clock\0")
    assert files_in(top) == ["tree/new\nline"]


def test_the_named_files_are_packed_but_for_those_that_have_gone(guest):
    make(guest.folder, "new\nline", "back\\nslash", "other")
    names = b"./new\nline\0./gone\0./back\\nslash\0"
    packed = guest.run("snapshot/pack", guest.folder, "", input=names)
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        assert tar.getnames() == ["./new\nline", "./back\\nslash"]


def test_a_marked_process_is_found(guest):
    mark = uuid.uuid4().hex
    assert not guest.run("tree/find", mark)
    with subprocess.Popen(["sleep", "30"], env={**guest.env, "MOORAGE_TREE": mark}) as command:
        found = guest.run("tree/find", mark)
        command.kill()
    assert found
