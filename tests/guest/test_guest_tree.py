import subprocess
import uuid

from command import wait_until
from guest import guest  # noqa: F401


def test_a_tree_is_killed_with_what_left_its_session_and_nothing_else(guest):
    mark, pid_file = uuid.uuid4().hex, guest.folder / "pid"
    leave = f"setsid env -i sleep 60 & echo $! >{pid_file}; wait"
    env = {**guest.env, "MOORAGE_TREE": mark}
    with (
        subprocess.Popen(["sh", "-c", leave], env=env, start_new_session=True) as tree,
        subprocess.Popen(["sleep", "60"]) as stranger,
    ):
        wait_until(lambda: pid_file.exists() and pid_file.read_text())
        guest.run("tree/kill", mark)
        assert tree.wait(5) == -9 and stranger.poll() is None
        stranger.kill()
    left = subprocess.run(["ps", "-o", "stat=", pid_file.read_text().strip()], capture_output=True)
    assert left.stdout.strip()[:1] in (b"", b"Z")


def test_no_value_marks_no_tree(guest):
    assert "moorage: io:" in guest.failure("tree/kill", "")
