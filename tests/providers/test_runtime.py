"""The runtime provider, against a stand-in."""

import pytest
from cloud_suite import CloudSuite, Live, WithFaults, box_of, failure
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
            ("--ttl", "600", "lacks this capability"),
        ]:
            assert cause in failure(moorage, "sandbox", "create", *target.flags(), option, value)
        assert len(moorage.json("sandbox", "ls")) == service.made == 1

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
