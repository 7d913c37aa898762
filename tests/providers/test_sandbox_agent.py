"""The sandbox-agent provider, against the real server."""

import random
import tempfile
from pathlib import Path

import pytest
from command import json_lines, wait_until
from ordeal import counted
from standin import Faults, Server
from standin.sandbox_agent import TOKEN, SandboxAgent
from suite import Fixtures, Suite, Target

pytestmark = pytest.mark.slow

SANDBOXES = ".local/state/moorage/agent-sandboxes"


@pytest.fixture
def server():
    with tempfile.TemporaryDirectory() as folder, SandboxAgent(Path(folder, "root")) as server:
        yield server


@pytest.fixture
def target(server):
    return Target(
        "sandbox-agent",
        {"url": server.url},
        {"SANDBOX_AGENT_TOKEN": TOKEN, "SANDBOX_AGENT_URL": server.url},
        count=lambda: len(list(server.machine.path(SANDBOXES).glob("*"))),
        patience=0.3,
    )


def failure(moorage, target, *options, status=1):
    flags = [*target.flags(), *(f"--option={option}" for option in options)]
    return moorage.run("sandbox", "create", *flags, status=status).stderr.decode()


def health_checks(server):
    return sum(request.path == "/v1/health" for request in list(server.requests))


class TestPlainly(Suite):
    pass


class TestWithFaults(Suite):
    @pytest.fixture
    def target(self, target, server):
        target.env["MOORAGE_SERVICE_TIMEOUT"] = "2"
        server.faults = Faults(seed=2, rate=0.06)
        return target


class TestSandboxAgent(Fixtures):
    def test_a_burst_of_100_000_events_arrives_whole(self, moorage, target, server):
        server.faults = Faults(seed=3, rate=0.1, kinds=("fail_after", "cut"))
        *events, last = moorage.json("run", *target.scripted(), "burst 100000", timeout=600)
        updates = (event["message"].get("params", {}).get("update", {}) for event in events)
        numbers = [int(u["content"]["text"].split()[0]) for u in updates if "content" in u]
        whole = numbers == list(range(100_000))  # pytest would take minutes to show a difference
        assert (last["result"]["status"], len(numbers), whole) == ("completed", 100_000, True)

    def test_data_larger_than_the_servers_limits(self, moorage, sandbox):
        data = random.Random(4).randbytes(5 << 20)
        assert moorage.run("exec", sandbox, "cat", input=data).stdout == data

    def test_a_turn_outlives_the_server_which_the_hook_restarts(self, moorage, target, server):
        asked = moorage.home.with_name("asked")
        script = "count 50; sh until [ -e /go ]\ndo sleep 0.1\ndone; count 50"
        hook = {"MOORAGE_RESTART_COMMAND": f'echo "$1 $2" >>{asked}.new; cp {asked}.new {asked}'}
        host = moorage.start("run", *target.scripted(), "--json", script, env=hook)
        assert any(b'"49 "' in line for line in host.stdout)
        asked.unlink(missing_ok=True)  # the first start may have been slow
        server.kill_server()
        server.machine.path("/go").touch()
        said = wait_until(lambda: asked.exists() and asked.read_text(), 120)
        assert said.startswith(f"{server.url} sandbox-agent/")
        server.start_server()
        assert json_lines(host.stdout.read())[-1]["result"]["text"] == counted(50) * 2

    def test_the_hook_waits_for_three_failures(self, moorage, target, server, sandbox):
        asked = moorage.home.with_name("asked")
        moorage.env["MOORAGE_RESTART_COMMAND"] = f"echo >>{asked}; false"
        for failures in (2, 3):
            server.requests.clear()
            server.faults.plan("health", *["fail_before"] * failures)
            moorage.sandbox(*target.flags())
            assert (health_checks(server), asked.exists()) == (failures + 1, failures == 3)

    def test_the_wait_can_be_skipped_or_limited(self, moorage, target, server, sandbox):
        server.requests.clear()
        moorage.sandbox(*target.flags(), "--option", "health_timeout=0")
        assert health_checks(server) == 0
        said = failure(moorage, target, f"url={server.url}/elsewhere", "health_timeout=1")
        assert "not healthy within 1 s" in said

    def test_credentials_are_sent_and_never_stored(self, moorage, target, server):
        flags = ["--option", f"token={TOKEN}", "--option", "headers=X-A: hush-1\r\n\nX-B: hush-2"]
        moorage.run("run", *target.scripted(), *flags, "hello", env={"SANDBOX_AGENT_TOKEN": ""})
        assert {(r.headers["X-A"], r.headers["X-B"]) for r in server.requests} == {
            ("hush-1", "hush-2")
        }
        stored = b"".join(path.read_bytes() for path in moorage.home.rglob("*") if path.is_file())
        assert server.url.encode() in stored
        assert TOKEN.encode() not in stored and b"hush-" not in stored

    def test_the_variables_go_only_to_their_own_server(self, moorage, target, sandbox):
        moorage.env["SANDBOX_AGENT_HEADERS"] = "X-A: hush"
        with Server() as other:
            failure(moorage, target, f"url={other.url}", "health_timeout=0.5")
            assert {(r.headers["Authorization"], r.headers["X-A"]) for r in other.requests} == {
                (None, None)
            }
        refusal = moorage.run("exec", sandbox, "true", env={"SANDBOX_AGENT_URL": ""}, status=125)
        assert b"sent only to $SANDBOX_AGENT_URL" in refusal.stderr

    def test_refusals_name_their_cause_and_leave_nothing(self, moorage, target):
        assert "HTTP 401" in failure(moorage, target, "token=wrong")
        assert "no password" in failure(moorage, target, "url=http://me:hush@127.0.0.1", status=2)
        assert "http://" in failure(moorage, target, "url=127.0.0.1:2468", status=2)
        assert "Name: value" in failure(moorage, target, "headers=hush", status=2)
        assert "health_timeout" in failure(moorage, target, "health_timeout=soon", status=2)
        assert "cannot write" in failure(moorage, target, "folder=/usr/x", status=2)
        assert moorage.json("sandbox", "ls") == []
