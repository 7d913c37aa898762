"""The runtime provider, against a stand-in."""

import time

import pytest
from cloud_suite import CloudSuite, Live, WithFaults, box_of, failure
from command import wait_until
from standin import Refusal
from standin.runtime import Runtime

pytestmark = pytest.mark.slow


@pytest.fixture
def service(tmp_path):
    with Runtime(tmp_path / "service") as service:
        yield service


class TestRuntime(CloudSuite):
    NAME = "runtime"
    CREATE = "POST /v2/sandboxes$"
    EXEC = ":exec"
    IDLE_PAUSE = "60"

    test_the_provider_checks_pass = None  # test_transports.py runs them

    def test_a_turn_keeps_it_awake_and_wakes_it_from_idleness(self, moorage, target, service):
        service.second = 0.05
        super().test_a_turn_keeps_it_awake_and_wakes_it_from_idleness(moorage, target, service)

    def test_sizes_are_passed_on_or_refused(self, moorage, target, service):
        options = ["--option", "disk_gb=8", "--option", "max_cost=5.00", "--image", "mine"]
        sandbox = moorage.sandbox(*target.flags(), "--cpus", 4, "--memory", "1536M", *options)
        wanted = {"vcpu": 4, "memoryGB": 1.5, "diskGB": 8, "maxCost": "5.00", "image": "mine"}
        assert wanted.items() <= box_of(service, sandbox).settings.items()
        for option, value, cause in [
            ("--cpus", "0.5", "whole number"),
            ("--memory", "512M", "1 GiB"),
            ("--option", "disk_gb=big", "disk_gb"),
            ("--idle-pause", "5", "from 60"),
        ]:
            assert cause in failure(moorage, "sandbox", "create", *target.flags(), option, value)
        assert len(moorage.json("sandbox", "ls")) == service.made == 1

    def test_it_gets_only_the_projects_secrets_that_are_named(self, moorage, target, sandbox):
        named = moorage.sandbox(*target.flags(), "--option", "secrets=NPM_TOKEN")
        for source, wanted in ((sandbox, ""), (named, "NPM_TOKEN\n")):
            fork = moorage.run("sandbox", "fork", source).stdout.decode().strip()
            for each in (source, fork):
                assert moorage.sh(each, "env | grep of-the-project | cut -d= -f1") == wanted

    def test_a_time_to_live_holds_with_no_host(self, moorage, target, service):
        sandbox = moorage.sandbox(*target.flags(), "--ttl", "600")
        box, asked = box_of(service, sandbox), time.time()
        assert box.created + 600 <= service.ends[box.id] <= asked + 600
        moorage.run("sandbox", "extend", sandbox, "--ttl", "900")
        assert service.ends[box.id] >= asked + 900
        service.ends[box.id] = 0
        wait_until(lambda: not service.all())

    @pytest.mark.parametrize("was_made_to_wake", [False, True])
    def test_a_late_poll_cannot_end_a_pause(self, moorage, service, sandbox, was_made_to_wake):
        box = box_of(service, sandbox)
        assert not box.settings["autoWake"]
        box.settings["autoWake"] = was_made_to_wake
        moorage.run("sandbox", "pause", sandbox)
        assert box.paused and not box.settings["autoWake"]
        assert moorage.sh(sandbox, "echo awake") == "awake\n"

    def test_polls_share_a_connection(self, moorage, service, sandbox):
        before = service.connections
        moorage.sh(sandbox, "for i in 1 2 3 4; do echo; sleep 0.1; done")
        assert service.connections - before <= 2  # one may be for keeping it awake

    def test_an_errors_hint_is_shown_and_its_advice_taken(self, moorage, target, service):
        def refuse(*_):
            error = {"message": "No credit.", "hint": "Add some.", "retryable": False}
            raise Refusal(503, {"error": error})

        service.make = refuse
        assert "No credit. Add some." in failure(moorage, "sandbox", "create", *target.flags())
        assert [request.method for request in service.requests].count("POST") == 1

    def test_an_error_that_follows_a_200_is_a_failure(self, moorage, service, sandbox):
        handle, late = service.handle, {"error": {"message": "Out of time."}}
        service.handle = lambda request: late if request.method == "DELETE" else handle(request)
        assert "Out of time." in failure(moorage, "sandbox", "rm", sandbox)
        service.handle = handle

    def test_a_resume_that_the_service_refuses_is_a_failure(self, moorage, service, sandbox):
        box_of(service, sandbox).settings["maxCost"] = "0.00"
        moorage.run("sandbox", "resume", sandbox)
        moorage.run("sandbox", "pause", sandbox)
        assert "maxCost" in failure(moorage, "sandbox", "resume", sandbox)

    def test_an_allow_list_becomes_its_rules(self, moorage, target, service):
        sandbox = moorage.sandbox(*target.flags(), "--allow-host", "a.example:22")
        [create] = [r.json for r in service.requests if r.target == "/v2/sandboxes"]
        assert create["network"] == {"allowOutbound": []}
        fork = moorage.run("sandbox", "fork", sandbox).stdout.decode().strip()
        for each in (sandbox, fork):
            assert box_of(service, each).settings["network"] == {"allowOutbound": ["a.example:22"]}

    def test_ports_are_listed_across_pages_and_closed(self, moorage, sandbox):
        for port in (3000, 3001):
            [_, header] = moorage.run("expose", sandbox, port).stdout.splitlines()
            assert header.startswith(b"x-runtime-preview-token: ")
        assert len(moorage.run("expose", sandbox, 3002, "--public").stdout.splitlines()) == 1
        ports = [(port["port"], port["is_public"]) for port in moorage.json("ports", sandbox)]
        assert ports == [(3000, False), (3001, False), (3002, True)]
        moorage.run("unexpose", sandbox, 3002)
        assert [port["port"] for port in moorage.json("ports", sandbox)] == [3000, 3001]


class TestRuntimeWithFaults(WithFaults):
    NAME = "runtime"


class TestRuntimeLive(Live):
    NAME = "runtime"
    KEY = "RUNTIME_API_KEY"
