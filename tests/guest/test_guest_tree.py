import re
import shutil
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


def test_orphans_without_a_mark_are_killed_and_the_first_processes_own_are_not(guest):
    """In a pid namespace of its own, since it would end this machine's daemons."""
    first = """sleep 61 &
    (setsid env -i "$(command -v sleep)" 62 &)
    (MOORAGE_TREE=other setsid sleep 63 &)
    until [ "$(cat /proc/[0-9]*/cmdline | tr '\\0' '\\n' | grep -cx '6[123]')" = 3 ] &&
        [ "$(cat /proc/[0-9]*/cmdline | tr '\\0' '\\n' | grep -cx '.*env')" = 0 ]; do :; done
    "$@" && cat /proc/[0-9]*/cmdline"""
    alone = [shutil.which("unshare"), "-Urpf", "--mount-proc", "setsid", "sh", "-c", first, "sh"]
    line = [*alone, *guest.argv("tree/kill_orphans")]
    left = subprocess.check_output(line, env=guest.env, timeout=60)
    assert re.findall(rb"sleep\x00(6\d)", left) == [b"61", b"63"]
