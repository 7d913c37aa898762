"""The tangle provider, against a stand-in; and, if asked, against the service."""

import os
import time

import pytest
from cloud_suite import check_the_key_stays
from command import AGENT, json_lines
from ordeal import counted
from standin import Faults
from standin.tangle import KEY, Tangle
from suite import Fixtures, Suite, Target

pytestmark = pytest.mark.slow


@pytest.fixture
def tangle(tmp_path):
    with Tangle(tmp_path) as server:
        yield server


@pytest.fixture
def target(tangle):
    return Target("tangle", env=tangle.env, count=lambda: len(tangle.sandboxes), patience=0.3)


def failure(moorage, *line, **options):
    done = moorage.run(*line, status=None, **options)
    assert done.returncode in (1, 2)
    return done.stderr.decode()


class TestThroughThePlatform(Suite):
    pass


class TestDirectlyAndWithFaults(Suite):
    @pytest.fixture
    def target(self, target, tangle):
        target.options["direct"] = "true"
        target.env["MOORAGE_SERVICE_TIMEOUT"] = "2"
        tangle.token_life = 20
        tangle.faults = Faults(seed=1, rate=0.06)
        return target


class TestTangle(Fixtures):
    def test_a_refused_token_is_renewed_and_the_key_stays_with_the_platform(
        self, moorage, target, tangle
    ):
        tangle.token_life = 2
        sandbox = moorage.sandbox(*target.flags(), "--option", "direct=true")
        assert moorage.sh(sandbox, "echo once >>log; cat log") == "once\n"
        assert tangle.stale_tokens
        commands = [request for request in tangle.requests if "commands" in request.path]
        assert all(request.path.startswith("/direct/") for request in commands)
        assert all(KEY not in str(request.headers) for request in commands)

    @pytest.mark.parametrize("fault", ["fail_before", "fail_after", "cut", "silence"])
    def test_a_lost_reply_leaves_one_sandbox(self, moorage, target, tangle, fault):
        tangle.faults.plan("POST /v1/sandboxes$", fault)
        sandbox = moorage.sandbox(*target.flags(), env={"MOORAGE_SERVICE_TIMEOUT": "1"})
        assert (len(tangle.sandboxes), tangle.faults.injected[fault]) == (1, 1)
        moorage.run("sandbox", "rm", sandbox)
        assert not tangle.sandboxes

    def test_the_reaper_finds_an_orphan_on_a_later_page(self, moorage, tangle, sandbox):
        handle = tangle.handle

        def list_others_first(request):
            if (request.method, request.path) != ("GET", "/v1/sandboxes"):
                return handle(request)
            ours = [tangle.describe(each) for each in tangle.sandboxes.values()]
            listed = [{"id": f"other{number}"} for number in range(200)] + ours
            return listed[int(request.query.get("offset", 0)) :][: int(request.query["limit"])]

        tangle.handle = list_others_first
        moorage.run("sandbox", "forget", sandbox)
        moorage.run("reap")
        assert not tangle.sandboxes

    @pytest.mark.parametrize("direct", ["true", "false"])
    def test_a_stopped_sandbox_is_started_and_not_made_again(self, moorage, target, tangle, direct):
        sandbox = moorage.sandbox(*target.flags(), "--option", f"direct={direct}")
        moorage.sh(sandbox, "echo kept >file")
        moorage.run("call", sandbox, "stop")
        assert [info["status"] for info in moorage.json("sandbox", "ls")] == ["stopped"]
        assert moorage.sh(sandbox, "cat file") == "kept\n"
        assert list(tangle.sandboxes) == ["sb1"]

    @pytest.mark.parametrize(("end", "cause"), [("stop", "stopped"), ("delete", "gone")])
    def test_the_end_of_the_sandbox_ends_the_turn(self, moorage, target, sandbox, end, cause):
        line = ["--sandbox", sandbox, "--agent-command", target.agent, "--json", "say ready; hang"]
        host = moorage.start("run", *line)
        assert any(b"agent_message_chunk" in event for event in host.stdout)
        moorage.run("call", sandbox, end)
        out, err = host.communicate(timeout=120)
        assert host.returncode == 1 and cause.encode() in out + err

    def test_what_was_asked_for_is_ordered(self, moorage, target, tangle):
        options = ["backend=codex", "max_lifetime=600", "idle_timeout=60", "disk_gb=5"]
        flags = ["--image", "node:22", "--memory", "1G", "--cpus", "2"]
        moorage.sandbox(*target.flags(), *flags, *(f"--option={option}" for option in options))
        wanted = tangle.sandboxes["sb1"].wanted
        assert {name: wanted[name] for name in wanted.keys() - {"name", "metadata"}} == {
            "environment": "node:22",
            "backend": {"type": "codex"},
            "resources": {"cpuCores": 2, "memoryMB": 1024, "diskGB": 5},
            "maxLifetimeSeconds": 600,
            "idleTimeoutSeconds": 60,
        }

    def test_network_rules(self, moorage, target, tangle):
        sandbox = moorage.sandbox(*target.flags(), "--allow-host", "*.Example.com")
        assert tangle.sandboxes["sb1"].wanted["egressPolicy"] == {"mode": "blocked"}
        rules = tangle.sandboxes["sb1"].network
        strict = {"mode": "strict", "allowList": []}
        assert rules == strict | {"allowDomains": ["*.example.com"], "blockOutbound": False}
        moorage.run("network", "set", sandbox, "192.0.2.0/24", "2001:db8::1")
        assert (rules["mode"], rules["allowList"]) == ("open", ["192.0.2.0/24", "2001:db8::1/128"])
        assert "not both" in failure(moorage, "network", "allow", sandbox, "example.com")
        assert "one port" in failure(moorage, "network", "set", sandbox, "example.com:22")
        moorage.run("network", "set", sandbox)
        assert rules == {
            "mode": "blocked",
            "allowDomains": [],
            "allowList": [],
            "blockOutbound": True,
        }

    def test_ports(self, moorage, tangle, sandbox):
        assert "is_public" in failure(moorage, "expose", sandbox, 3000)
        [url] = {moorage.run("expose", sandbox, 3000, "--public").stdout.strip() for _ in range(2)}
        assert [port["url"].encode() for port in moorage.json("ports", sandbox)] == [url]
        assert [link["status"] for link in tangle.sandboxes["sb1"].previews.values()] == ["ready"]
        moorage.run("unexpose", sandbox, 3000)
        assert moorage.json("ports", sandbox) == []
        assert "not ready" in failure(moorage, "expose", sandbox, 1, "--public")

    def test_a_slow_create_is_waited_for(self, moorage, target, tangle):
        make = tangle.make
        tangle.make = lambda *order: time.sleep(3) or make(*order)
        moorage.sandbox(*target.flags(), env={"MOORAGE_SERVICE_TIMEOUT": "2"})
        assert [request.target for request in tangle.requests].count("/v1/sandboxes") == 1

    def test_a_turn_keeps_to_the_rate(self, moorage, target, tangle):
        tangle.minute = 5
        last = moorage.json("run", *target.scripted(), "count 500 10", env=tangle.env)[-1]
        assert last["result"]["text"] == counted(500)
        assert tangle.throttled <= 2  # on a loaded machine, requests may arrive in a bunch

    def test_large_input_travels_in_a_file_that_is_then_gone(self, moorage, tangle, sandbox):
        data = os.urandom(1 << 20)
        assert moorage.run("exec", sandbox, "cat", input=data).stdout == data
        assert not list(tangle.machine("sb1").path("/tmp/moorage-input").iterdir())

    def test_the_key_goes_only_where_this_host_says(self, moorage, sandbox):
        check_the_key_stays(moorage, sandbox, "TANGLE_SANDBOX_BASE_URL")

    def test_a_snapshot_has_the_system_and_a_fork_the_files(self, moorage, target, tangle):
        sandbox = moorage.sandbox(*target.flags(), "--option", "direct=true")
        moorage.sh(sandbox, "echo kept | tee /outside >inside")
        tangle.faults.plan("POST .*/snapshots", "fail_after")
        snapshot = moorage.run("sandbox", "snapshot", sandbox, "--native").stdout.decode().strip()
        fork = moorage.run("sandbox", "fork", sandbox).stdout.decode().strip()
        restored = moorage.sandbox("--from-snapshot", snapshot)
        for copy, file in ((fork, "inside"), (restored, "/outside")):
            assert moorage.sh(copy, f"cat {file}") == "kept\n"
            assert tangle.requests[-1].path.startswith("/direct/") == (copy == fork)
        assert (len(tangle.sandboxes), len(tangle.saved)) == (3, 1)
        moorage.run("snapshots", "rm", snapshot)
        assert not tangle.saved

    def test_refusals_name_their_cause_and_leave_nothing(self, moorage, target, tangle):
        create = ["sandbox", "create", *target.flags()]
        assert "TANGLE_API_KEY" in failure(moorage, *create, env={"TANGLE_API_KEY": ""})
        said = failure(moorage, *create, "--option", "api_key=sk-wrong")
        assert "HTTP 401" in said and "is not valid" in said and "sk-wrong" not in said
        assert "PROVISION_FAILED" in failure(moorage, *create, "--image", "broken")
        assert "mounts:" in failure(moorage, *create, "--mount", "/usr:/shared")
        assert "ttl:" in failure(moorage, *create, "--ttl", "60")
        assert "whole number" in failure(moorage, *create, "--option", "disk_gb=1,")
        assert (moorage.json("sandbox", "ls"), tangle.sandboxes) == ([], {})

    def test_the_key_is_never_stored(self, moorage, target, tangle):
        flags = ["--option", f"api_key={KEY}", "--option", "direct=true"]
        moorage.run("run", *target.scripted(), *flags, "hello", env={"TANGLE_API_KEY": ""})
        stored = b"".join(path.read_bytes() for path in moorage.home.rglob("*") if path.is_file())
        assert b"sb1" in stored and KEY.encode() not in stored
        assert tangle.sandboxes["sb1"].token.encode() not in stored


@pytest.mark.skipif(
    "tangle" not in os.environ.get("MOORAGE_LIVE", "").split(",")
    or not os.environ.get("TANGLE_API_KEY"),
    reason="it is billed: set TANGLE_API_KEY and MOORAGE_LIVE=tangle",
)
class TestLive(Fixtures):
    @pytest.fixture
    def target(self):
        env = {k: v for k, v in os.environ.items() if k.startswith("TANGLE_")}
        return Target("tangle", {"max_lifetime": "1800"}, env)

    test_the_provider_checks_pass = Suite.test_the_provider_checks_pass

    def test_a_turn(self, moorage, sandbox):
        moorage.run("cp", AGENT, f"{sandbox}:agent")
        line = ["--sandbox", sandbox, "--agent-command", "./agent", "--json", "say hello"]
        assert json_lines(moorage.run("run", *line).stdout)[-1]["result"]["text"] == "hello"
