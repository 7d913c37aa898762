import subprocess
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
