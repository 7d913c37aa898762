"""The e2b provider against a stand-in, and that stand-in against E2B's own SDK."""

import base64
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from cloud_suite import SECRET, CloudSuite, Live, WithFaults, box_of, failure, status_of
from command import ROOT, wait_until
from standin import Refusal
from standin.e2b import E2b

pytestmark = pytest.mark.slow

SDK_TEST = Path(__file__).with_name("e2b_sdk")


@pytest.fixture
def service(tmp_path):
    with E2b(tmp_path / "service") as service:
        yield service


class TestE2b(CloudSuite):
    NAME = "e2b"
    CREATE = "POST /v2/sandboxes$"
    EXEC = "Process/Start"
    IDLE_PAUSE = "3"

    def test_the_official_sdk_agrees_with_the_stand_in(self, moorage, service, sandbox):
        folder = ROOT / "build/e2b-sdk"
        shutil.copytree(SDK_TEST, folder, dirs_exist_ok=True)
        install = [
            "npm",
            "install",
            "--ignore-scripts",
            "--omit=optional",
            "--no-audit",
            "--silent",
        ]
        subprocess.run(install, cwd=folder, check=True)
        moorage.sh(sandbox, "echo from Moorage >~/note")
        env = {"PATH": os.environ["PATH"], "E2B_HTTP_VERSION": "1.1", **service.env}
        subprocess.run(["node", "drive.mjs", sandbox[4:]], cwd=folder, env=env, check=True)
        assert moorage.sh(sandbox, "cat ~/reply") == "from the SDK"

    @pytest.mark.parametrize(("creates", "made"), [({}, 1), (None, 2)], ids=["keys", "no keys"])
    def test_a_create_that_lands_late_leaves_one(self, moorage, target, service, creates, made):
        """The first request is acted on only when the second arrives."""
        service.creates = creates
        handle, held = service.handle, []

        def reorder(request):
            if (request.method, request.path) == ("POST", "/v2/sandboxes"):
                held.append(request)
                if len(held) == 1:
                    raise service.refuse(504, "gateway timeout")
                handle(held[0])
            return handle(request)

        service.handle = reorder
        sandbox = moorage.sandbox(*target.flags())
        assert (service.made, len(service.all())) == (made, 1)
        assert moorage.sh(sandbox, "echo hello") == "hello\n"

    def test_secrets_stay_out_of_the_daemons_log(self, moorage, target, service):
        service.log = []
        sandbox = moorage.sandbox(*target.flags(), "--secret", "TOKEN", env={"TOKEN": SECRET})
        assert moorage.sh(sandbox, "printf %s $TOKEN | wc -c") == f"{len(SECRET)}\n"
        encoded = [base64.b64encode(SECRET[shift:][:18].encode()) for shift in range(3)]
        assert service.log
        assert not any(form in b"".join(service.log) for form in [SECRET.encode(), *encoded])

    def test_a_time_to_live_holds_with_no_host(self, moorage, target, service):
        mortal = moorage.sandbox(*target.flags(), "--ttl", "600")
        sleeper = moorage.sandbox(*target.flags(), "--ttl", "600", "--on-expiry", "pause")
        moorage.sh(mortal, "true")
        for box in service.all():
            assert box.due == pytest.approx(box.created + 600, abs=1)
            box.due = 0
        wait_until(lambda: [box.paused for box in service.all()] == [True])
        assert status_of(moorage, sleeper) == "paused"
        assert "resume it first" in failure(moorage, "sandbox", "extend", sleeper, "--ttl", "900")
        woken = time.time()
        moorage.sh(sleeper, "true")
        assert box_of(service, sleeper).due >= woken + 600

    def test_the_services_refusals_are_passed_on(self, moorage, target):
        create = ["sandbox", "create", *target.flags()]
        assert "template 'none' not found" in failure(moorage, *create, "--image", "none")
        assert "greater than 1 hours" in failure(moorage, *create, "--ttl", "7200")
        assert "one timer" in failure(moorage, *create, "--ttl", "60", "--idle-pause", "30")
        assert moorage.json("sandbox", "ls") == []

    def test_an_allow_list_becomes_its_rules(self, moorage, target, service):
        hosts = ["*.Example.com:443", "10.0.0.0/8", "[fd00::1]", "8.8.8.8"]
        sandbox = moorage.sandbox(*target.flags(), *(f"--allow-host={host}" for host in hosts))
        [create] = [r.json for r in service.requests if r.target == "/v2/sandboxes"]
        assert create["network"]["denyOut"] == ["0.0.0.0/0"]
        rules = box_of(service, sandbox).settings["network"]
        assert rules["allowOut"] == ["*.example.com", "10.0.0.0/8", "fd00::1", "8.8.8.8"]
        assert "ports 80 and 443" in failure(moorage, "network", "allow", sandbox, "a.example:22")
        moorage.run("sandbox", "pause", sandbox)
        moorage.run("network", "set", sandbox)
        assert (rules["allowOut"], rules["denyOut"]) == ([], ["0.0.0.0/0"])

    def test_an_allowed_name_opens_no_resolver(self, moorage, target, service):
        sandbox = moorage.sandbox(*target.flags(), "--allow-host=a.example")
        moorage.run("network", "set", sandbox, "b.example", "c.example:443")
        assert box_of(service, sandbox).settings["network"]["dnsServers"] == []
        names = moorage.sh(sandbox, "cut -d' ' -f2 /etc/hosts").split()
        assert names == ["localhost", "b.example", "c.example"]
        assert "allow 8.8.8.8" in failure(moorage, "network", "allow", sandbox, "*.example")

    def test_a_pause_that_overtakes_a_wake_costs_no_time(self, moorage, target, service):
        sandbox = moorage.sandbox(*target.flags(), "--ttl", "600")
        box, handle = box_of(service, sandbox), service.handle

        def pause_first(request):
            if request.path.endswith("/connect"):
                service.pause(request, box.id)
            return handle(request)

        service.handle, woken = pause_first, time.time()
        moorage.run("sandbox", "resume", sandbox)
        assert box.due >= woken + 600

    def test_an_extension_that_the_plan_cuts_short_fails(self, moorage, target):
        sandbox = moorage.sandbox(*target.flags(), "--ttl", "600")
        moorage.run("sandbox", "extend", sandbox, "--ttl", "900")
        assert "your plan" in failure(moorage, "sandbox", "extend", sandbox, "--ttl", "7200")

    def test_a_failure_that_is_called_final_is_not_repeated(self, moorage, target, service):
        def refuse(request):
            raise Refusal(503, service.error(503, "no capacity"), {"Should-Retry": "false"})

        service.make = refuse
        assert "no capacity" in failure(moorage, "sandbox", "create", *target.flags())
        assert [request.method for request in service.requests].count("POST") == 1

    def test_ports_are_private_unless_asked_for_at_creation(
        self, moorage, target, service, sandbox
    ):
        id = box_of(service, sandbox).id
        assert moorage.run("expose", sandbox, 3000).stdout.decode().splitlines() == [
            f"https://3000-{id}.e2b.app",
            f"e2b-traffic-access-token: traffic-{id}",
        ]
        assert "public_ports" in failure(moorage, "expose", sandbox, 3000, "--public")
        public = moorage.sandbox(*target.flags(), "--option", "public_ports=true")
        assert len(moorage.run("expose", public, 3000, "--public").stdout.splitlines()) == 1
        assert "can be closed" in failure(moorage, "unexpose", public, 3000)


class TestE2bWithFaults(WithFaults):
    NAME = "e2b"


class TestE2bLive(Live):
    NAME = "e2b"
    KEY = "E2B_API_KEY"
