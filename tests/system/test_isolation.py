"""What the default sandbox keeps from its commands, for root and for an ordinary user."""

import ctypes
import os
import socket
from pathlib import Path

import pytest


@pytest.fixture
def moorage(any_user):
    return any_user


@pytest.fixture
def folder(moorage):
    """A folder of the host that the command's user may write to."""
    path = moorage.home.parent / "folder"
    path.mkdir()
    (path / "file").write_text("the host's\n")
    for each in (path, path / "file"):
        each.chmod(0o777)
    return path


def test_no_files_of_the_host_or_of_another_sandbox(moorage, folder):
    moorage.sh(moorage.sandbox(), 'touch mine /tmp/mine "$HOME/mine"')
    sandbox = moorage.sandbox()
    for path in (folder, moorage.home, Path(__file__), "/etc/shadow"):
        moorage.run("exec", sandbox, "--", "test", "-e", path, status=1)
    assert moorage.sh(sandbox, 'find . /tmp "$HOME" -name mine') == ""


def test_no_environment_or_processes_of_the_host(moorage):
    private = {"PRIVATE": "only-for-the-host"}
    sandbox = moorage.sandbox(env=private)
    script = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null; :"
    seen = moorage.sh(sandbox, script, env=private)
    assert "PATH=" in seen
    assert "only-for-the-host" not in seen
    assert "pytest" not in seen


def test_no_capabilities_and_no_way_to_gain_them(moorage):
    lines = moorage.sh(moorage.sandbox(), "cat /proc/self/status").splitlines()
    status = dict(line.split(":\t", 1) for line in lines)
    assert [int(status[name], 16) for name in ("CapEff", "CapPrm", "CapAmb")] == [0, 0, 0]
    assert status["NoNewPrivs"] == "1"


def test_the_system_is_read_only(moorage):
    paths = '/ /usr /usr/bin /etc /proc/sys/kernel/core_pattern . /tmp "$HOME"'
    script = f'for p in {paths}; do if [ -w "$p" ]; then echo yes; else echo no; fi; done'
    assert moorage.sh(moorage.sandbox(), script).split() == ["no"] * 5 + ["yes"] * 3


def test_the_hosts_loopback_is_reached_only_when_asked_for(moorage):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = ("bash", "-c", f"echo hello >/dev/tcp/127.0.0.1/{server.getsockname()[1]}")
        assert b"refused" in moorage.run("exec", moorage.sandbox(), "--", *connect, status=1).stderr
        moorage.run("exec", moorage.sandbox("--network", "host"), "--", *connect)
        with server.accept()[0] as connection:
            assert connection.recv(16) == b"hello\n"


def test_mounts_are_read_only_unless_rw(moorage, folder):
    sandbox = moorage.sandbox("--mount", f"{folder}:/opt/r", "--mount", f"{folder}:/opt/w:rw")
    assert moorage.sh(sandbox, "cat /opt/r/file") == "the host's\n"
    moorage.sh(sandbox, "touch /opt/r/new", status=1)
    moorage.sh(sandbox, "echo changed >/opt/w/file")
    moorage.run("sandbox", "rm", sandbox)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"file": "changed\n"}


def test_removal_takes_locked_folders_and_follows_no_link(moorage, folder):
    sandbox = moorage.sandbox()
    moorage.sh(sandbox, f"ln -s {folder} link; mkdir -p a/b; touch a/b/left; chmod 0 a/b a")
    moorage.run("sandbox", "rm", sandbox)
    assert list(moorage.home.rglob("left")) == []
    assert (folder / "file").exists()


def test_local_refuses_what_it_cannot_enforce(moorage):
    line = ("sandbox", "create", "--provider", "local", "--network", "none")
    assert b"network" in moorage.run(*line, status=1).stderr


def test_where_bubblewrap_cannot_run_nothing_does(moorage, folder):
    cause = "bwrap: Creating new namespace failed: Operation not permitted"
    (folder / "bwrap").write_text(f"#!/bin/sh\necho '{cause}' >&2\nexit 1\n")
    (folder / "bwrap").chmod(0o755)
    env = {"PATH": f"{folder}:{os.environ['PATH']}"}
    touch = f"touch {folder}/ran"
    created = moorage.run("sandbox", "create", "--setup", touch, env=env, status=1)
    ran = moorage.run("run", "--agent-command", touch, "hi", env=env, status=1)
    doctor = moorage.run("doctor", env=env, status=1)
    for report in (created.stderr, ran.stderr, doctor.stdout):
        assert b"Operation not permitted" in report
        assert b"user namespaces" in report
    assert not (folder / "ran").exists()
    assert moorage.json("sandbox", "ls") == []


def test_the_hosts_session_keyring_is_not_inherited(moorage):
    keys, session_keyring = ctypes.CDLL("libkeyutils.so.1"), -3
    if keys.keyctl_get_keyring_ID(session_keyring, 0) < 0:
        pytest.skip("this machine allows no keyrings")

    def hold_a_key():
        assert keys.keyctl_join_session_keyring(None) > 0
        assert keys.add_key(b"user", b"mine", b"dummy", ctypes.c_size_t(5), session_keyring) > 0

    sandbox = moorage.sandbox(preexec_fn=hold_a_key)
    search = f"keyctl_search({session_keyring}, b'user', b'mine', 0)"
    script = f"import ctypes; print(ctypes.CDLL('libkeyutils.so.1').{search})"
    assert moorage.run("exec", sandbox, "--", "python3", "-c", script).stdout == b"-1\n"
