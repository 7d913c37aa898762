"""Tangle's named calls. tangle.json has what its SDK 0.9.3 sends, and makes of a run's events."""

import json
from pathlib import Path

import pytest
from command import json_lines
from standin.tangle import Tangle
from suite import Fixtures, Target

pytestmark = pytest.mark.slow

SDK = json.loads(Path(__file__).with_name("tangle.json").read_text())


class TestCalls(Fixtures):
    @pytest.fixture
    def tangle(self, tmp_path):
        with Tangle(tmp_path) as server:
            yield server

    @pytest.fixture
    def target(self, tangle):
        return Target("tangle", env=tangle.env)

    @pytest.fixture
    def call(self, moorage, sandbox):
        def call(name, /, status=0, **arguments):
            done = moorage.run("call", sandbox, name, json.dumps(arguments), status=status)
            return done.stderr.decode() if status else json_lines(done.stdout)

        return call

    def test_requests_are_those_of_the_sdk(self, tangle, call):
        for wanted in SDK["wire"]:
            tangle.requests.clear()
            call(wanted["call"], status=None, **wanted["arguments"])
            sent = tangle.requests[0]
            assert (sent.method, sent.target) == (wanted["method"], wanted["path"])
            assert (sent.json if sent.body else None) == wanted.get("body")
            headers = wanted.get("headers", {})
            assert {name: sent.headers[name] for name in headers} == headers

    def test_arguments_in_a_path_are_escaped(self, moorage, tangle, call):
        for info in moorage.json("calls", "tangle"):
            if info["streams"] or not info["required"]:
                continue
            tangle.requests.clear()
            arguments = {name: "/a b?#" for name in info["required"]}
            call(info["name"], status=None, **arguments)
            assert tangle.requests[0].target.count("a%20b%3F%23") == len(arguments), info

    def test_profiles_are_translated_as_by_the_sdk(self, tangle, call):
        for case in SDK["profile"]:
            call("agent.run", prompt="x", backend={"profile": case["profile"]})
            assert tangle.requests[-1].json["backend"] == {"inlineProfile": case["wire"]}

    def test_runs_add_up_as_in_the_sdk(self, tangle, call):
        for case in SDK["text"] + SDK["outcome"]:
            tangle.script = case["events"]
            *events, reply = call("agent.run", prompt="x")
            assert [[event["type"], event["data"]] for event in events] == case["events"]
            wanted = case.get("outcome") or {"text": case["text"]}
            assert {name: reply[name] for name in wanted} == wanted

    @pytest.mark.parametrize("data", [{}, {"message": ""}, None])
    def test_an_error_with_no_message_fails_the_run(self, tangle, call, data):
        tangle.script = [("error", data), ("result", {}), ("done", {})]
        assert call("agent.run", prompt="x")[-1]["status"] == "failed"

    def test_a_cut_run_is_replayed_and_not_run_again(self, moorage, tangle, call):
        moorage.env["MOORAGE_SERVICE_TIMEOUT"] = "2"
        tangle.faults.plan("run/stream", "throttle", "cut")
        tangle.faults.plan("/events", "cut", "fail_before", "cut", "silence", "cut")
        *events, reply = call("agent.run", prompt="abcdef", sessionId="s")
        assert [event["id"] for event in events] == [str(n) for n in range(1, 10)]
        assert (reply["status"], reply["text"], len(tangle.runs)) == ("success", "abcdef", 2)
        assert tangle.faults.injected.total() == 7

        tangle.faults.plan("/events", "cut", "cut")
        *events, reply = call("sessions.events", sessionId="s", since=3)
        assert ([event["id"] for event in events], reply["text"]) == (list("45678"), "cdef")
        replay = call("agent.replay", executionId=next(iter(tangle.runs)), lastEventId="5")
        assert replay[-1]["text"] == "ef"

    def test_a_dispatch_is_safe_to_repeat(self, call):
        for existed in (False, True):
            reply = call("agent.dispatch", prompt="x", sessionId="s")[-1]
            assert reply == {"sessionId": "s", "alreadyExisted": existed}

    def test_a_call_that_may_have_acted_is_not_repeated(self, tangle, call):
        tangle.faults.plan("users", "fail_after")
        assert "injected fault" in call("users.add", status=1, userId="u")
        assert sum("users" in request.path for request in tangle.requests) == 1

    def test_a_restore_is_waited_for(self, call):
        assert call("snapshots.restore", snapshotId="s")[0]["status"] == "completed"
        assert "failed: no such data" in call("snapshots.restore", status=1, snapshotId="lost")

    def test_bad_calls_send_nothing(self, moorage, tangle, sandbox, call):
        tangle.requests.clear()
        assert "no call" in call("nothing", status=2)
        assert "userId is missing" in call("users.remove", status=2)
        assert "userId cannot be" in call("users.remove", status=2, userId="..")
        assert "path cannot be" in call("files.stat", status=2, path="/a/../b")
        assert "absolute" in call("files.stat", status=2, path="a")
        assert "prompt must be" in call("agent.run", status=2, prompt=3)
        assert "line break" in call("code", status=2, sessionId="a\r\nB: c")
        assert b"object" in moorage.run("call", sandbox, "stop", "[]", status=2).stderr
        assert (
            b"on a sandbox"
            in moorage.run(
                "call", "tangle", "stop", "--option", f"url={tangle.url}", status=2
            ).stderr
        )
        assert not tangle.requests
