"""The tests of a provider whose service makes sandboxes. They need a `service` fixture: a stand-in
of the kind in standin.cloud."""

import contextlib
import os
import random
import sqlite3
import time

import pytest
from command import json_lines, wait_until
from standin import Server
from standin.faults import KINDS, Faults
from suite import Fixtures, Suite, Target

SECRET = "a-secret-of-some-length"
HELD_TURN = "say ready; sh until [ -e go ]\ndo sleep 0.2\ndone; say done"


def failure(moorage, *line, **options):
    result = moorage.run(*line, status=None, **options)
    assert result.returncode in (1, 2), result
    return result.stderr.decode()


def status_of(moorage, sandbox):
    return next(info for info in moorage.json("sandbox", "ls") if info["id"] == sandbox)["status"]


def box_of(service, sandbox):
    [box] = [box for box in service.all() if sandbox.split("/")[1] in str(box.settings)]
    return box


def start_held_turn(moorage, sandbox, *options):
    """It lasts until the workspace has a file named go."""
    line = ["--sandbox", sandbox, "--agent-command", "/opt/agent", "--session", "s", "--json"]
    host = moorage.start("run", *line, *options, HELD_TURN)
    assert any(b"agent_message_chunk" in event for event in host.stdout)
    return host


def finish_held_turn(moorage, sandbox, host):
    moorage.sh(sandbox, ": >go")
    assert json_lines(host.stdout.read())[-1]["result"]["status"] == "completed"


def await_polls(service, count):
    for _ in range(count):
        last = service.requests[-1]
        wait_until(lambda last=last: service.requests[-1] is not last, 120)


def check_the_key_stays(moorage, sandbox, url_variable):
    """Somebody who can write to the store points the sandbox's record at a server of theirs."""

    def repoint(old, new):
        with contextlib.closing(sqlite3.connect(moorage.home / "store.db")) as store, store:
            store.execute("UPDATE records SET data = replace(data, ?, ?)", (old, new))

    with Server() as theirs:
        repoint(moorage.env[url_variable], theirs.url)
        said = moorage.run("exec", sandbox, "true", status=125).stderr.decode()
        moorage.run("sandbox", "rm", sandbox, status=None)
        repoint(theirs.url, moorage.env[url_variable])
        assert not theirs.requests and url_variable in said


class OnStandIn(Fixtures):
    NAME: str

    @pytest.fixture
    def target(self, service):
        return Target(self.NAME, env=service.env, count=lambda: len(service.all()), patience=0.5)


class WithFaults(OnStandIn):
    """The provider checks and the kill test again, while requests go wrong in every way."""

    @pytest.fixture(autouse=True)
    def faults(self, service, moorage):
        service.faults = Faults(seed=1, rate=0.04)
        moorage.env["MOORAGE_SERVICE_TIMEOUT"] = "2"
        yield
        assert service.faults.injected
        service.faults = Faults()

    test_the_provider_checks_pass = Suite.test_the_provider_checks_pass
    test_turns_outlive_their_hosts = Suite.test_turns_outlive_their_hosts


class CloudSuite(OnStandIn, Suite):
    CREATE: str  # patterns for those requests
    EXEC: str
    IDLE_PAUSE: str  # for a sandbox that goes idle within seconds

    @pytest.mark.parametrize("fault", ["throttle", "fail_before", "fail_after", "cut"])
    def test_a_create_that_goes_wrong_makes_one_sandbox(self, moorage, target, service, fault):
        service.faults.plan(self.CREATE, fault)
        sandbox = moorage.sandbox(*target.flags())
        assert (service.faults.injected[fault], service.made) == (1, 1)
        assert moorage.sh(sandbox, "echo hello") == "hello\n"

    def test_a_command_runs_once_whatever_becomes_of_its_replies(self, moorage, service, sandbox):
        moorage.env["MOORAGE_SERVICE_TIMEOUT"] = "2"
        for kinds in (["fail_after", "cut"], ["throttle", "fail_before", "silence"]):
            service.faults.plan(self.EXEC, *kinds)
            moorage.sh(sandbox, "echo once >>runs")
        assert set(service.faults.injected) == set(KINDS)
        assert moorage.sh(sandbox, "cat runs") == "once\n" * 2

    def test_bytes_are_exact_past_the_limits_of_a_request(self, moorage, sandbox):
        data = random.Random(0).randbytes(3 << 20)
        assert moorage.run("exec", sandbox, "--", "cat", input=data).stdout == data

    def test_a_bad_key_is_named_but_not_shown_and_leaves_nothing(self, moorage, target, service):
        [variable] = [name for name in service.env if name.endswith("KEY")]
        create = ["sandbox", "create", *target.flags()]
        assert f"set {variable}" in failure(moorage, *create, env={variable: ""})
        said = failure(moorage, *create, env={variable: "the-wrong-key"})
        assert "HTTP 401" in said and "the-wrong-key" not in said
        assert moorage.json("sandbox", "ls") == []

    def test_a_key_given_as_an_option_is_not_stored(self, moorage, target, service):
        [variable] = [name for name in service.env if name.endswith("KEY")]
        moorage.sandbox(*target.flags(), "--option", f"api_key={service.KEY}", env={variable: ""})
        stored = b"".join(file.read_bytes() for file in moorage.home.iterdir() if file.is_file())
        assert service.url.encode() in stored and service.KEY.encode() not in stored

    def test_the_key_goes_only_where_this_host_says(self, moorage, sandbox):
        check_the_key_stays(moorage, sandbox, f"{self.NAME.upper()}_API_URL")

    def test_what_it_cannot_do_is_refused(self, moorage, target, service):
        create = ["sandbox", "create", *target.flags()]
        assert "mounts" in failure(moorage, *create, "--mount", f"{moorage.home.parent}:/mnt")
        key = ["--outside-key", "KEY=api.example"]
        assert "keys outside" in failure(moorage, *create, *key, env={"KEY": SECRET})
        assert "no option" in failure(moorage, *create, "--option", "colour=red")
        assert (service.made, moorage.json("sandbox", "ls")) == (0, [])

    def test_a_sandbox_that_its_service_lost_is_gone(self, moorage, service, sandbox):
        service.destroy(box_of(service, sandbox))
        assert b"is gone" in moorage.run("exec", sandbox, "--", "true", status=125).stderr
        assert status_of(moorage, sandbox) == "gone"

    def test_the_reaper_finds_orphans_on_every_page(self, moorage, target, service, tmp_path):
        theirs = moorage.sandbox(*target.flags(), "--store", f"sqlite:{tmp_path}/other.db")
        kept, *orphans = [moorage.sandbox(*target.flags()) for _ in range(3)]
        moorage.run("sandbox", "pause", orphans[0])
        moorage.run("sandbox", "forget", *orphans)
        moorage.run("reap")
        assert service.all() == [box_of(service, theirs), box_of(service, kept)]

    def test_a_terminal_has_its_own_device(self, moorage, sandbox):
        assert b"/dev/pts/" in moorage.run("shell", sandbox, "--", "tty").stdout

    def test_following_a_turn_does_not_end_a_pause(self, moorage, service, sandbox):
        host = start_held_turn(moorage, sandbox)
        wait_until(lambda: moorage.run("sandbox", "pause", sandbox) and self.stays_paused(service))
        finish_held_turn(moorage, sandbox, host)

    @staticmethod
    def stays_paused(service):
        """On a loaded machine, a poll that was under way may still undo it."""
        await_polls(service, 8)
        return service.all()[0].paused

    def test_a_turn_keeps_it_awake_and_wakes_it_from_idleness(self, moorage, target, service):
        sandbox = moorage.sandbox(*target.flags(), "--idle-pause", self.IDLE_PAUSE)
        box = box_of(service, sandbox)
        host = start_held_turn(moorage, sandbox)
        first_due = box.due
        wait_until(lambda: time.time() > first_due and not box.paused and box.due > time.time())
        host.kill()
        wait_until(lambda: box.paused, 120)
        host = moorage.start("attach", "s", "--json")
        wait_until(lambda: not box.paused, 120)
        finish_held_turn(moorage, sandbox, host)

    @pytest.mark.parametrize(
        ("limit", "runs", "stops"), [([], 3000, 86400), (["--timeout", 1800], 1500, 1300)]
    )
    def test_a_turn_goes_on_with_no_host_but_not_for_ever(
        self, moorage, target, service, limit, runs, stops
    ):
        sandbox = moorage.sandbox(*target.flags())
        box = box_of(service, sandbox)
        host = start_held_turn(moorage, sandbox, *limit)
        host.kill()
        host.wait()
        other = ["--sandbox", sandbox, "--agent-command", "/opt/agent", "--session", "other"]
        moorage.run("run", *other, "say hi")
        service.pass_time(box, runs)
        assert not box.paused
        wait_until(lambda: service.pass_time(box, stops) or box.paused)
        finish_held_turn(moorage, sandbox, moorage.start("attach", "s", "--json"))

    @pytest.mark.parametrize("ending", ["end", "question", "removal"])
    def test_it_is_idle_once_no_turn_is_at_work(self, moorage, target, service, ending):
        sandbox = moorage.sandbox(*target.flags())
        line = ["--sandbox", sandbox, "--agent-command", "/opt/agent", "--session", "s"]
        if ending == "removal":
            moorage.abandon(*line, "hang")
            moorage.run("sessions", "rm", "s")
        else:
            moorage.run("run", *line, "say hi" if ending == "end" else "ask one", status=None)
        assert box_of(service, sandbox).due < time.time() + 901

    def test_a_fork_has_the_system_but_none_of_the_work(self, moorage, target, service):
        moorage.env.update(OURS="the-sandbox's-own", THEIRS=SECRET)
        source = moorage.sandbox(*target.flags(), "--secret", "OURS")
        moorage.sh(source, "echo installed >/opt/tool")
        host = start_held_turn(moorage, source, "--secret", "THEIRS")
        moorage.run("journal", "start", source, "--id", "job", "--", "sleep", "600")

        service.faults.plan(f"{self.CREATE}|:fork|/snapshots", "fail_after", "cut")
        fork = moorage.run("sandbox", "fork", source).stdout.decode().strip()
        assert service.made == 2
        copy = box_of(service, fork).machine
        mark = source.split("/")[1]
        assert not copy.run(["sh", "-c", f"grep -l TREE={mark} /proc/[0-9]*/environ"]).stdout
        assert not copy.run(["grep", "-rlF", "-Dskip", SECRET, "/tmp", "/var/tmp"]).stdout
        assert moorage.sh(fork, 'cat /opt/tool; echo "$OURS"') == "installed\nthe-sandbox's-own\n"
        assert moorage.run("journal", "status", fork, "--id", "job", status=None).returncode

        finish_held_turn(moorage, source, host)
        moorage.run("sandbox", "rm", fork)
        assert service.snapshots == {}

    def test_a_fork_masks_a_sessions_secret_that_is_in_its_files(self, moorage, sandbox):
        line = ["--agent-command", "/opt/agent", "--sandbox"]
        given = {"env": {"THEIRS": SECRET}}
        moorage.run("run", *line, sandbox, "--secret", "THEIRS", "sh echo $THEIRS >file", **given)
        fork = moorage.run("sandbox", "fork", sandbox).stdout.decode().strip()
        assert moorage.json("run", *line, fork, "sh cat file")[-1]["result"]["text"] == "[secret]\n"

    def test_a_native_snapshot_starts_new_sandboxes(self, moorage, service, sandbox):
        moorage.sh(sandbox, "echo installed >/opt/tool")
        moorage.run("sandbox", "pause", sandbox)
        snapshot = moorage.run("sandbox", "snapshot", sandbox, "--native").stdout.decode().strip()
        moorage.run("sandbox", "rm", sandbox)
        restored = moorage.sandbox("--from-snapshot", snapshot)
        assert moorage.sh(restored, "cat /opt/tool") == "installed\n"
        moorage.run("sandbox", "rm", restored)
        moorage.run("snapshots", "rm", snapshot)
        assert service.snapshots == {}


class Live(Fixtures):
    """Against the real service, which bills for it."""

    NAME: str
    KEY: str

    @pytest.fixture
    def target(self):
        if self.NAME not in os.environ.get("MOORAGE_LIVE", "").split(",") or not os.getenv(
            self.KEY
        ):
            pytest.skip(f"it uses a paid service: set {self.KEY} and MOORAGE_LIVE={self.NAME}")
        return Target(self.NAME, env={self.KEY: os.environ[self.KEY]})

    test_the_provider_checks_pass = Suite.test_the_provider_checks_pass

    def test_a_fork_has_the_files(self, moorage, sandbox):
        moorage.sh(sandbox, "echo kept >/tmp/file")
        fork = moorage.run("sandbox", "fork", sandbox, timeout=600).stdout.decode().strip()
        assert moorage.sh(fork, "cat /tmp/file") == "kept\n"
