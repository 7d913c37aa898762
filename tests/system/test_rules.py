"""A denial holds, or the session is refused."""

import json

import pytest
from model import CLOSING
from test_agents import agent, model, offline, run_line  # noqa: F401
from test_secrets import prepare, start, update

OPTIONS = [{"optionId": kind, "kind": kind} for kind in ("allow_once", "reject_once")]


def request(id, **call):
    params = {"toolCall": {"toolCallId": id, **call}, "options": OPTIONS}
    message = {"jsonrpc": "2.0", "id": id, "method": "session/request_permission"}
    return json.dumps(message | {"params": params})


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (["--rule", "edit=deny", "--rule", "execute=deny"], "the rule execute=deny"),
        (["--permissions", "deny"], 'the policy "deny"'),
        (["--permissions", "allow", "--rule", "edit=deny"], None),
    ],
)
def test_a_turn_that_a_denial_cancels_names_it(moorage, policy, cause):
    line = ["run", *moorage.scripted(), "--session", "s", *policy]
    said = moorage.run(*line, "ask one; stop cancelled", status=1).stderr.decode()
    result = moorage.json("attach", "s", status=1)[-1]["result"]
    assert result["status"] == "cancelled"
    if cause:
        assert result["error"]["code"] == "denied"
        assert result["error"]["message"].startswith(cause) and cause in said
    else:
        assert not result.get("error")
    assert not moorage.json(*line, "stop cancelled", status=1)[-1]["result"].get("error")


def test_a_request_that_leaves_out_its_kind(moorage):
    start(moorage, "--permissions", "allow", "--rule", "execute=deny")
    early = [update("tool_call", toolCallId=kind, kind=kind) for kind in ("execute", "edit")]
    late = [update("tool_call", toolCallId="read", kind="read"), request("novel", kind="shell")]
    late += map(request, ["execute", "edit", "read", "unheard"])
    moorage.abandon("--session", "s", prepare(moorage, early, late))
    moorage.sh("s", "until [ -e at0 ]; do sleep 0.01; done")
    moorage.run("history", "s")
    moorage.sh("s", "touch go0")
    moorage.run("attach", "s")
    answers = [event["message"] for event in moorage.json("events", "s")]
    answers = [message for message in answers if "outcome" in message.get("result", {})]
    chosen = {message["id"]: message["result"]["outcome"]["optionId"] for message in answers}
    assert chosen == {
        **dict.fromkeys(["edit", "read"], "allow_once"),
        **dict.fromkeys(["execute", "unheard", "novel"], "reject_once"),
    }


def results_of_tools(model):  # noqa: F811
    return max((json.dumps(request.body) for request in model.requests), key=len)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "mode"),
    [("claude", "default"), ("claude", "bypassPermissions"), ("codex", "read-only")],
)
@offline
def test_a_real_agent_runs_no_denied_command(moorage, agent, model, tmp_path, mode):  # noqa: F811
    """The model tries its shell whether or not it is offered. Neither agent asks about `cat`."""
    model.task.test = "cat test.sh"
    model.task.shell = {"claude": "Bash", "codex": "exec"}[agent]
    line = [*run_line(agent, tmp_path), "--permissions", "allow", "--mode", mode]
    result = moorage.json(*line, "--rule", "execute=deny", timeout=180)[-1]["result"]
    assert CLOSING in result["text"]
    assert "PASS" not in results_of_tools(model)

    # Other rules reach the agent before its next turn.
    model.requests.clear()
    moorage.run("run", "--session", "fix", "--rule", "execute=allow", "Again", timeout=180)
    assert "PASS" in results_of_tools(model)


ALLOWED = {"permission": {"bash": {"touch *": "allow"}}}
PROJECT_SETTINGS = {
    "codex": (".codex/config.toml", "features.shell_tool = true"),
    "opencode": ("opencode.json", json.dumps(ALLOWED | {"agent": {"allow": ALLOWED}})),
}


@pytest.mark.slow
@pytest.mark.parametrize("agent", PROJECT_SETTINGS)
@offline
def test_a_projects_own_settings_lift_no_denial(moorage, agent, model, tmp_path):  # noqa: F811
    model.task.test = "touch made"
    model.task.shell = {"codex": "exec", "opencode": "bash"}[agent]
    line = [*run_line(agent, tmp_path), "--permissions", "allow", "--rule", "execute=deny"]
    name, text = PROJECT_SETTINGS[agent]
    (tmp_path / "project" / name).parent.mkdir(exist_ok=True)
    (tmp_path / "project" / name).write_text(text)
    assert CLOSING in moorage.json(*line, timeout=180)[-1]["result"]["text"]
    assert "made" not in moorage.sh("fix", "ls")


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["codex"])
@offline
def test_codex_loses_only_what_is_denied(moorage, agent, model, tmp_path):  # noqa: F811
    model.task.test = "touch made"
    line = [*run_line(agent, tmp_path), "--permissions", "allow"]
    for options, reason in [
        (["--rule", "read=deny"], b"without asking"),
        (["--rule", "edit=deny", "--mode", "agent-full-access"], b"in the mode agent-full-access"),
    ]:
        refused = moorage.run(*line, *options, status=None, timeout=180)
        assert refused.returncode and reason in refused.stderr
    denying = [*line[:-1], "deny", "--mode", "agent-full-access"]
    assert b"deny would not hold" in moorage.run(*denying, status=2, timeout=180).stderr
    assert not model.requests

    moorage.run(*line, "--rule", "fetch=deny", timeout=180)
    assert moorage.sh("fix", "ls made; sh test.sh").startswith("made\nPASS")
    assert "web_search = 'disabled'" in moorage.sh("fix", "cat ~/.moorage/*/config.toml")

    model.pause = 60
    moorage.abandon("--session", "fix", "Again")
    refused = moorage.run("run", "--session", "fix", "--rule", "execute=deny", "No", status=None)
    assert b"has a turn under way" in refused.stderr


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["codex"])
@offline
def test_codex_cancels_for_a_denied_edit(moorage, agent, model, tmp_path):  # noqa: F811
    line = [*run_line(agent, tmp_path), "--permissions", "allow", "--rule", "edit=deny"]
    result = moorage.json(*line, status=1, timeout=180)[-1]["result"]
    assert result["status"] == "cancelled" and "the rule edit=deny" in result["error"]["message"]


def test_a_rule_for_another_kind_lifts_no_denial(moorage):
    def answer(*options):
        return moorage.json("run", "--session", "s", *options, "ask rm")[-1]["result"]["text"]

    assert answer(*moorage.scripted(), "--permissions", "allow", "--rule", "execute=deny") == "[no]"
    assert answer("--rule", "fetch=deny") == "[no]"
    assert answer("--rule", "execute=allow") == "[yes]"
