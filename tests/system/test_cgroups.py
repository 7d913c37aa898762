"""Limits, and leaving the host's systemd service. Every cgroup here is below the tests' own."""

import contextlib
import os
import secrets
import signal
from pathlib import Path

import pytest
from conftest import NOBODY, AsNobody, wait_until
from processes import Sleeper, start_sleeper


def mount_point(controller):
    """Of a version 1 controller, or for "" of version 2."""
    for line in Path("/proc/mounts").read_text().splitlines():
        _, path, kind, options, *_ = line.split()
        if (
            kind == "cgroup"
            and controller in options.split(",")
            or (kind, controller) == ("cgroup2", "")
        ):
            return path
    return None


def cgroup_of(pid, controller):
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(",") and mount_point(controller):
            return Path(mount_point(controller) + path)
    return None


def own_cgroup(controller):
    own = cgroup_of("self", controller)
    if not own or not os.access(own, os.W_OK):
        pytest.skip(f"there is no writable cgroup for {controller or 'version 2'} below our own")
    return own


def test_memory_is_limited_and_the_cgroup_goes_with_the_sandbox(moorage, provider):
    own = own_cgroup("memory")
    sandbox = moorage.sandbox("--provider", provider, "--memory", "48M")
    fill = "exec dd if=/dev/zero of=/dev/null count=1 bs="
    moorage.sh(sandbox, fill + "8M")
    moorage.sh(sandbox, fill + "200M", status=137)
    cgroup = cgroup_of(start_sleeper(moorage, sandbox).pids()[0], "memory")
    assert cgroup.parent == own
    moorage.run("sandbox", "rm", sandbox)
    assert not cgroup.exists()


def test_processes_are_limited(moorage):
    own_cgroup("pids")
    sandbox, sleeper = moorage.sandbox("--max-processes", 16), Sleeper()
    moorage.sh(sandbox, f"for i in $(seq 40); do {sleeper} >&- 2>&- & done", status=None)
    wait_until(lambda: sleeper.count() >= 8)
    assert sleeper.count() < 16
    pids = cgroup_of(sleeper.pids()[0], "pids")
    (pids / "pids.max").write_text("1")  # so that not even a worker can start
    assert b"limit" in moorage.run("exec", sandbox, "true", status=125).stderr
    moorage.run("sandbox", "pause", sandbox)
    moorage.run("sandbox", "rm", sandbox)
    assert sleeper.count() == 0


def test_processor_time_is_limited(moorage):
    own_cgroup("cpu")
    sandbox = moorage.sandbox("--cpus", 0.05)
    cgroup = cgroup_of(start_sleeper(moorage, sandbox).pids()[0], "cpu")
    moorage.sh(sandbox, "timeout 1 sh -c 'while :; do :; done'", status=124)
    assert (cgroup / "cpu.cfs_quota_us").read_text() == "5000\n"
    assert "nr_throttled 0\n" not in (cgroup / "cpu.stat").read_text()


@pytest.mark.parametrize("any_user", ["user"], indirect=True)
def test_a_limit_that_cannot_be_set_is_refused(any_user):
    if not isinstance(any_user, AsNobody):
        pytest.skip("only a user who owns nothing is sure to have no cgroup")
    refusal = any_user.run("sandbox", "create", "--memory", "1G", status=1).stderr.decode()
    assert "memory: a limit needs a cgroup" in refusal
    assert any_user.json("sandbox", "ls") == []
    assert list((any_user.home / "sandboxes").iterdir()) == []


@pytest.fixture(params=["", "name=systemd"], ids=["v2", "v1"])
def service(request, any_user):
    """A cgroup as systemd makes for a service, in which the command then runs."""
    unit = own_cgroup(request.param) / f"test-{secrets.token_hex(4)}.slice" / "host.service"
    unit.mkdir(parents=True)
    members = os.open(unit / "cgroup.procs", os.O_WRONLY)
    start = any_user.start
    any_user.start = lambda *args, **options: start(
        *args, preexec_fn=lambda: os.write(members, b"0"), **options
    )
    yield unit
    any_user.close()
    any_user.start = start
    os.close(members)
    wait_until(lambda: not (unit / "cgroup.procs").read_text())
    unit.rmdir()
    unit.parent.rmdir()  # which fails if a sandbox's cgroup was left behind


def stop(service):
    for pid in (service / "cgroup.procs").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


def deploy_check(moorage, **options):
    checks = moorage.json("doctor", status=None, **options)
    return next(check for check in checks if check["name"] == "deploys")


def test_a_sandbox_outlives_its_hosts_service(any_user, service):
    if isinstance(any_user, AsNobody):  # as systemd hands a user their slice
        for path in (service.parent, service.parent / "cgroup.procs"):
            os.chown(path, NOBODY, NOBODY)
    sandbox = any_user.sandbox("--allow-host", "localhost")  # so that it has a gateway too
    sleeper = start_sleeper(any_user, sandbox)
    assert (service / "cgroup.procs").read_text() == ""
    (own,) = service.parent.glob("moorage-*")
    assert str(sleeper.pids()[0]) in (own / "cgroup.procs").read_text().split()


def test_doctor_warns_if_sandboxes_end_with_the_service(any_user, service):
    if not isinstance(any_user, AsNobody):  # who may not leave anyway
        any_user.env["MOORAGE_CGROUP"] = "stay"
    check = deploy_check(any_user)
    assert check["ok"] and check["warning"]
    assert "whose sandboxes run elsewhere" in check["detail"]
    sleeper = start_sleeper(any_user, any_user.sandbox())
    stop(service)
    sleeper.wait_for(0)
    wait_until(lambda: any_user.json("sandbox", "ls")[0]["status"] == "stopped")


@pytest.mark.parametrize("works", [True, False])
@pytest.mark.parametrize("any_user", ["user"], indirect=True)
def test_a_users_systemd_is_asked_for_a_scope(any_user, service, works):
    if not isinstance(any_user, AsNobody):
        pytest.skip("the slice is this user's own, so systemd is not needed")
    runtime = any_user.home.parent / "runtime"
    (runtime / "systemd").mkdir(parents=True)
    (runtime / "systemd/private").touch()
    log = any_user.home.parent / "asked"
    stand_in = runtime / "systemd-run"
    then = 'exec "$@"' if works else "exit 1"
    stand_in.write_text(f'#!/bin/sh\necho "$1 $2" >{log}; shift 5; {then}\n')
    stand_in.chmod(0o755)
    any_user.env.update(XDG_RUNTIME_DIR=str(runtime), PATH=f"{runtime}:{os.environ['PATH']}")
    assert "XDG_RUNTIME_DIR" not in any_user.sh(any_user.sandbox(), "env")
    assert log.read_text() == "--user --scope\n"
    assert works or deploy_check(any_user)["warning"]
