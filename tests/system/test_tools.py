"""Host tools written in Python: a killed host, and the MCP server in the sandbox."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import AGENT, BUILD, ROOT, json_lines
from test_agents import agent, model, offline  # noqa: F401

SCRIPTED = {"agent_command": "/opt/agent"}


@pytest.fixture
def host(moorage):
    if BUILD.name in ("asan", "tsan"):
        pytest.skip("Python cannot load a library that is built with a sanitizer")
    subprocess.run([ROOT / "python/ci", "build"], check=True)

    def start(manner, sandbox, options):
        script = Path(__file__).with_name("tool_host.py")
        argv = [sys.executable, script, manner, sandbox, json.dumps(options)]
        env = {**moorage.env, "PYTHONPATH": str(BUILD / "python")}
        moorage.started.append(subprocess.Popen(argv, env=env, stdout=subprocess.PIPE))
        return moorage.started[-1]

    return start


def logged(moorage, kind):
    messages = [event["message"] for event in moorage.json("events", "s")]
    return [message for message in messages if message.get("type") == kind]


def kill_and_take_over(moorage, host, sandbox, options):
    first = host("hang", sandbox, options)
    call = json.loads(first.stdout.readline())
    assert call["arguments"] == {"item": "tea"}
    first.kill()
    first.wait()

    again, result = json_lines(host("answer", sandbox, options).communicate(timeout=120)[0])
    assert again == call
    assert result["text"].count("forty-two pence") == 1
    for kind in "host_tool_call", "host_tool_result":
        assert [message["id"] for message in logged(moorage, kind)] == [call["id"]]


def test_a_second_host_completes_the_call(moorage, host):
    kill_and_take_over(moorage, host, moorage.sandbox("--mount", f"{AGENT}:/opt/agent"), SCRIPTED)


@pytest.mark.slow
@offline
def test_a_second_host_completes_a_real_agents_call(moorage, host, agent, model, tmp_path):  # noqa: F811
    kill_and_take_over(moorage, host, moorage.sandbox("--network", "host"), {"agent": agent})


@pytest.mark.parametrize("shell", ["sh", "busybox sh"])
def test_the_server_speaks_mcp_with_no_host(moorage, host, shell):
    sandbox = moorage.sandbox("--mount", f"{AGENT}:/opt/agent")
    host("answer", sandbox, SCRIPTED).communicate(timeout=60)
    hello = {"protocolVersion": "2025-06-18", "_meta": {"id": 9, "method": "ping"}}
    requests = [
        {"params": hello, "method": "initialize", "jsonrpc": "2.0", "id": 0},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": 'a"$(b)', "method": "ping"},
        {"id": 2, "method": "tools/list", "params": {"id": 9}},
        {"id": 3, "method": "resources/list"},
        {"id": 4, "method": "initialize", "params": {"protocolVersion": "1999-01-01"}},
        {"id": 5, "method": "tools/call", "params": {"name": "x" * (1 << 20)}},
    ]
    lines = "".join(f"{json.dumps(request)}\r\n" for request in requests) + "noise\n"
    output = moorage.sh(sandbox, f"{shell} ~/.moorage/*/mcp/host | cat", input=lines.encode())
    hello, pong, tools, unknown, newest, large = json_lines(output)
    assert (hello["id"], hello["result"]["protocolVersion"]) == (0, "2025-06-18")
    assert pong == {"jsonrpc": "2.0", "id": 'a"$(b)', "result": {}}
    assert (tools["id"], tools["result"]["tools"][0]["inputSchema"]["required"]) == (2, ["item"])
    assert unknown["error"]["code"] == -32601
    assert newest["result"]["protocolVersion"] == "2025-11-25"
    assert (large["id"], large["error"]["code"]) == (5, -32602)
