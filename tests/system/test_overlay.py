"""A program in a sandbox on overlays behaves as it does on a plain folder."""

import subprocess

import pytest
from conftest import wait_until

TREE = """mkdir -p dir/sub/deep dir/shut dir/empty other; echo 1 >dir/one; ln dir/one dir/sub/same
echo 2 >dir/sub/deep/two; echo 3 >dir/shut/three; ln -s ../one dir/sub/link; mkfifo dir/pipe
echo 4 >other/four; chmod 555 dir/shut; chmod 750 dir; chmod 400 dir/sub/deep/two
find . -exec touch -h -d '2020-01-02 03:04:05' {} +"""
LIST = """find . ! -type d -printf '%y %m %n %T@ %l %p\\n' -o -printf '%y %m %T@ %p\\n' | sort
find . -type f -exec cksum {} + | sort"""
MANY = "mkdir -p big/a big/b; for d in a b; do (cd big/$d; seq 3000 | xargs touch); done"


def on_overlay(moorage, script):
    source = moorage.sandbox()
    moorage.sh(source, script)
    fork = moorage.run("sandbox", "fork", source).stdout.decode().strip()
    assert moorage.sh(fork, "stat -f -c %T .") == "overlayfs\n"
    return fork


def python(code):
    return f"python3 -c 'import ctypes, os; libc = ctypes.CDLL(None); {code}'"


RENAMES = {
    "by name": python('os.rename("dir/", "/workspace/moved")'),
    "by descriptor": python('os.rename("dir", "../moved", src_dir_fd=os.open(".", 0), '
                            'dst_dir_fd=os.open("other", 0))'),
    "through proc": python('os.rename("/proc/self/cwd/dir", "moved")'),
    "through a link": "ln -s /workspace /tmp/to; " + python('os.rename("/tmp/to/dir", "moved")'),
    "not dumpable": python('libc.prctl(4, 0); os.rename("dir", "moved")'),
    "exchanged": "mkdir moved; " + python('exit(libc.renameat2(-100, b"moved", -100, b"dir", 2))'),
    "nested": "bwrap --unshare-all --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 "
    "/lib64 --bind /workspace /w /usr/bin/" + python('os.rename("/w/dir", "/w/moved")'),
    "after kill -1": "kill -9 -1; kill -STOP 1; " + python('os.rename("dir", "moved")'),
}  # fmt: skip


def test_a_folder_of_a_layer_is_renamed_with_all_that_it_has(any_user):
    source = on_overlay(any_user, TREE)
    before = any_user.sh(source, f"cd dir; {LIST}")
    for way, script in RENAMES.items():
        fork = any_user.run("sandbox", "fork", source).stdout.decode().strip()
        result = any_user.run("exec", fork, "--", "sh", "-c", script, status=None)
        wait_until(lambda fork=fork: "moved" in any_user.sh(fork, "ls"))
        assert not result.stderr or way == "after kill -1", way
        assert any_user.sh(fork, f"cd moved; {LIST}") == before, way
        assert any_user.sh(fork, "ls -A | grep -vx dir") == "moved\nother\n", way


def test_git_moves_a_folder_and_a_fork_has_it_so(any_user):
    git = "git -c user.name=n -c user.email=e@example.com"
    fork = on_overlay(any_user, f"{TREE}; git init -q; git add .; {git} commit -qm first")
    status = any_user.sh(fork, "rm dir/one; git add -u; git mv dir new; git status --porcelain")
    assert {line[:2] for line in status.splitlines()} == {"R ", "D "}
    again = any_user.run("sandbox", "fork", fork).stdout.decode().strip()
    assert any_user.sh(again, "git status --porcelain") == status


def test_a_rename_that_must_fail_fails_as_it_would_anywhere(moorage):
    fork = on_overlay(moorage, TREE)
    before = moorage.sh(fork, LIST)
    for target, reason in (("other", "not empty"), ("dir/sub/x", "Invalid"), ("/tmp/x", "cross")):
        assert reason in moorage.sh(fork, python(f'os.rename("dir", "{target}")') + " 2>&1 || :")
    assert moorage.sh(fork, LIST).splitlines()[1:] == before.splitlines()[1:]


def test_commands_get_nothing_of_what_the_keeper_has_for_renames(any_user):
    fork = on_overlay(any_user, TREE)
    powers = any_user.sh(fork, "grep ^Cap /proc/self/status /proc/$PPID/status | cut -f2")
    assert {int(line, 16) for line in powers.split()} == {0}
    assert any_user.sh(fork, "ls /proc/self/fd").split() == ["0", "1", "2", "3"]
    assert any_user.sh(fork, "readlink /proc/1/task/*/root /proc/1/task/*/fd/12 || :") == ""


def test_tools_that_stay_on_one_file_system_see_one(any_user):
    fork = on_overlay(any_user, TREE)
    any_user.sh(fork, "echo more >>other/four; mkdir new; touch new/file")
    assert len(set(any_user.sh(fork, "find . -printf '%D\\n'").split())) == 1
    assert any_user.sh(fork, "exec 9<dir/one; flock 9; flock -n dir/one echo free || :") == ""
    assert any_user.sh(fork, "chmod -R u+w .; rm -r --one-file-system *; ls -A") == ""


def test_the_next_keeper_puts_back_what_a_killed_one_was_moving(moorage):
    fork = on_overlay(moorage, TREE)
    before = moorage.sh(fork, "find . | sort")
    moorage.sh(
        fork,
        """mkdir -p .moorage-renaming/new; ln -s ../dir/sub .moorage-renaming/for
        mv dir/sub/same dir/sub/link .moorage-renaming/new; touch /var/lib/moorage/renaming""",
    )
    stop_keeper(moorage, fork)
    assert moorage.sh(fork, "find . | sort") == before


def stop_keeper(moorage, sandbox):
    folder = moorage.home / "sandboxes" / sandbox.split("/")[1]
    stop = "import socket; s = socket.socket(1); s.connect('stop.sock'); s.recv(1)"
    subprocess.run(["python3", "-c", stop], cwd=folder, check=True, timeout=30)


@pytest.mark.slow
def test_a_stop_in_the_middle_of_a_rename_loses_no_file(moorage):
    fork = on_overlay(moorage, MANY)
    scratch = moorage.home / "sandboxes" / fork.split("/")[1] / "workspace/.moorage-renaming/new"
    mover = moorage.start("exec", fork, "--", "mv", "big", "moved")
    while mover.poll() is None and not scratch.exists():
        pass
    stop_keeper(moorage, fork)
    assert moorage.sh(fork, "ls -A") in ("big\n", "moved\n")
    assert moorage.sh(fork, "find . -type f | wc -l") == "6000\n"
