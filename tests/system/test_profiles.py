"""Profiles, from the command: with the scripted agent, and with each real one."""

import json
from pathlib import Path
from urllib.parse import unquote

import pytest
from conftest import AGENT
from mcp_server import serve_http
from test_agents import agent, model, offline  # noqa: F401

TOKEN = "token-0123456789"
SERVER = {
    "files": [{"path": "server.py", "text": Path(__file__).with_name("mcp_server.py").read_text()}],
    "mcp_servers": [
        {"name": "near", "command": ["sh", "-c", "exec python3 ~/server.py"], "secrets": ["TOKEN"]}
    ],
}
LITERAL = "${TOKEN},$TOKEN,{env:TOKEN},{file:/etc/passwd},${NONE:-x}"


@pytest.fixture
def saved(tmp_path):
    def save(profile):
        text = json.dumps(profile, indent=2).replace("\n", "\r\n")
        (tmp_path / "profile.json").write_bytes(text.encode("utf-8-sig"))
        return tmp_path / "profile.json"

    return save


def text_of(moorage, prompt, *options):
    lines = moorage.json("run", "--session", "s", *options, prompt, timeout=180)
    return lines[-1]["result"]["text"]


def stored(moorage):
    return b"".join(path.read_bytes() for path in moorage.home.glob("*.db*"))


def test_a_restart_adds_a_server_and_its_secret(moorage, saved):
    moorage.env["TOKEN"] = TOKEN
    assert text_of(moorage, "mcp near token {}", *moorage.scripted("--resume")) == "[no server]"
    profile = saved(SERVER | {"instructions": "Be brief"})
    refused = moorage.run("restart", "s", "--profile", profile, status=None)
    assert refused.returncode and b"near names a secret" in refused.stderr
    restart = moorage.run("restart", "s", "--profile", profile, "--secret", "TOKEN")
    assert b"cannot honour the profile's instructions" in restart.stderr
    assert text_of(moorage, "mcp near token {}") == f"backwards {TOKEN[::-1]}"
    assert text_of(moorage, "sh echo $TOKEN") == "[secret]\n"
    assert TOKEN.encode() not in stored(moorage)


def test_a_line_repeats_but_another_profile_needs_a_restart(moorage, saved):
    line = ["run", "--session", "s", *moorage.scripted(), "say a", "--profile"]
    moorage.run(*line, saved({"permissions": "deny"}))
    moorage.run(*line, saved({"permissions": "deny"}))
    assert b"`restart`" in moorage.run(*line, saved({"permissions": "allow"}), status=1).stderr


@pytest.mark.parametrize(
    ("profile", "complaint"),
    [
        ({"sytem_prompt": "x"}, "sytem_prompt"),
        ({"mcp_servers": [{"name": "a", "comand": ["x"]}]}, "comand"),
        ({"mcp_servers": [{"name": "a"}]}, "either command or url"),
        ({"mcp_servers": [{"name": "host", "command": ["x"]}]}, "is taken"),
        ({"disabled_tools": ["Bash"]}, "shell, read"),
        ({"files": [{"path": "a/../../b"}]}, "stays in HOME"),
        ({"skills": [{"name": "a/b", "description": "x", "prompt": "x"}]}, "skills: name"),
        ({"instructions": f"Use {TOKEN}"}, "value of a secret"),
    ],
)
def test_a_bad_profile_is_refused_by_name(moorage, saved, profile, complaint):
    line = ["run", *moorage.scripted(), "--secret", "TOKEN", "--profile", saved(profile), "hello"]
    result = moorage.run(*line, status=None, env={"TOKEN": TOKEN})
    assert result.returncode and complaint in result.stderr.decode()
    assert moorage.json("sessions") == []


def test_a_registered_agent_and_its_terminal(moorage, saved):
    terminal = 'test -t 0 && test -d "$MOORAGE_PROFILE" && echo "${#TOKEN} long"; exit 7'
    moorage.run("agents", "add", "mine", "/opt/agent", "--terminal-command", terminal)
    assert b"registered" in moorage.run("agents").stdout
    moorage.env["TOKEN"] = TOKEN
    options = ["--agent", "mine", "--mount", f"{AGENT}:/opt/agent", "--secret", "TOKEN"]
    assert text_of(moorage, "say a", *options, "--profile", saved({})) == "a"
    assert b"16 long" in moorage.run("tui", "s", status=7).stdout


def test_the_example_is_a_profile(moorage):
    example = Path(__file__).parents[2] / "examples" / "profile.json"
    assert text_of(moorage, "sh ls ~/bin", *moorage.scripted(), "--profile", example) == "release\n"


def named(name):
    return [{"name": name, "description": f"About-{name}: it's", "prompt": f"Do-{name} $ARGUMENTS"}]


SHELLS = {
    "claude": '"Bash"',
    "codex": "exec_command(args",
    "opencode": '"bash"',
    "gemini": '"run_shell_command"',
}
UNSUPPORTED = {
    "claude": [],
    "codex": ["commands", "hooks"],
    "opencode": ["hooks"],
    "gemini": ["commands", "hooks"],
}


@pytest.mark.slow
@offline
def test_a_real_agent_takes_the_profile(moorage, saved, agent, model, tmp_path):  # noqa: F811
    def last_request():
        return max((json.dumps(request.body) for request in model.requests), key=len)

    moorage.env["TOKEN"] = TOKEN
    options = ["--agent", agent, "--network", "host", "--permissions", "allow", "--secret", "TOKEN"]
    first = text_of(
        moorage, '[call near token {"n":"Earlier"}]', *options, "--profile", saved(SERVER)
    )
    assert TOKEN[::-1] in first
    assert SHELLS[agent] in last_request()

    heard = []
    profile = {
        "system_prompt": "You are the harbour master.",
        "instructions": "Always mind the tide.",
        "disabled_tools": ["shell"],
        "mcp_servers": [
            {"name": "far", "url": serve_http(), "secret_headers": {"X-Token": "TOKEN"}},
            {
                "name": "plain",
                "url": f"{serve_http(heard)}?q={LITERAL}",
                "headers": {"X-Text": LITERAL},
            },
        ],
        "skills": named("knots"),
        "subagents": named("pilot"),
        "commands": named("berth"),
        "hooks": [{"event": "before_tool", "command": 'touch "$HOME/hooked"'}],
    }
    moorage.run("restart", "s", "--profile", saved(profile), timeout=180)
    model.requests.clear()
    second = text_of(moorage, "[call far token {}]")
    wanted = ["harbour master", "mind the tide", "About-knots", "About-pilot", "Earlier"]
    seen = last_request()
    offered = seen.rpartition("All nested tools")[2]  # codex keeps earlier lists in its history
    assert [text for text in wanted if text not in seen] == []
    assert SHELLS[agent] not in offered
    assert TOKEN[::-1] in second
    assert {(unquote(path), headers["X-Text"]) for path, headers in heard} == {
        (f"/mcp?q={LITERAL}", LITERAL)
    }

    [session] = moorage.json("sessions")
    assert session["unsupported"] == UNSUPPORTED[agent]
    assert moorage.sh(session["sandbox"], "ls -A") == ""
    assert TOKEN.encode() not in stored(moorage)
    if "hooks" not in UNSUPPORTED[agent]:
        moorage.sh(session["sandbox"], "test -e ~/hooked")
    if "commands" not in UNSUPPORTED[agent]:
        model.requests.clear()
        text_of(moorage, "/berth nine")
        assert "Do-berth nine" in last_request()
