"""However much an agent says, what a host makes of it stays within a stated size."""

import json

import pytest
from command import wait_until
from fixtures import moorage  # noqa: F401

pytestmark = pytest.mark.slow

MIB = 1 << 20


def flood(moorage, steps, *options, status=0):
    """Runs a turn of those steps in the session "s", and gives its result."""
    line = ("run", *moorage.scripted(), "--session", "s", *options, "-")
    done = moorage.run(*line, "--json", input="; ".join(steps).encode(), status=status)
    return json.loads(done.stdout[done.stdout.rindex(b'{"result":') :])["result"]


def test_a_result_keeps_both_ends_of_its_text(moorage):
    result = flood(moorage, ["say first", *[f"big {4 * MIB}"] * 30, "say last"])
    assert result["omitted"] == len("firstlast") + (120 - 64) * MIB
    start, note, end = result["text"].split("\n")
    assert (start[:6], end[-5:], len(start + end)) == ("firstx", "xlast", 64 * MIB)
    assert note == f"[{result['omitted']} bytes left out]"


def test_a_result_keeps_the_first_tool_calls(moorage):
    result = flood(moorage, [f"tool {n}{'x' * MIB}" for n in range(20)])
    assert [call["status"] for call in result["tool_calls"]] == ["completed"] * 15
    assert result["omitted"] > 5 * MIB


def test_a_result_gives_the_first_open_requests(moorage):
    def request(number):
        params = {"toolCall": {"toolCallId": "a", "title": "x" * 3 * MIB}, "options": []}
        asking = {"id": f"r{number}", "method": "session/request_permission", "params": params}
        return "raw " + json.dumps({"jsonrpc": "2.0", **asking})

    flood(moorage, [*map(request, range(9)), "say asked", "hang"], "--permissions", "ask", status=3)
    wait_until(lambda: b"asked" in moorage.run("history", "s").stdout)
    result = moorage.json("attach", "s", status=3)[-1]["result"]
    assert (result["status"], len(result["requests"])) == ("waiting", 6)


def test_a_long_history_is_read_in_parts(moorage):
    flood(moorage, [f"big {4 * MIB}"] * 20 + ["say last"])
    [first] = moorage.json("history", "s")
    [rest] = moorage.json("history", "s", "--after", first["last_seq"])
    assert (first["more"], rest["more"]) == (True, False)
    assert len(first["messages"][-1]["text"]) == 64 * MIB
    assert rest["messages"][0]["text"] == "x" * 16 * MIB + "last"
    assert b"--after" in moorage.run("history", "s").stderr


def test_a_page_and_a_trace_take_a_long_session_in_parts(moorage, tmp_path):
    flood(moorage, ["tool a"] * 135_000 + ["tool the last"])
    moorage.run("inspect", "s", "--output", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "the last" in page and "The totals count only" in page
    first = moorage.run("trace", "s", "--print")
    rest = moorage.run("trace", "s", "--print", "--after", first.stderr.split()[-1].decode())
    assert not rest.stderr
    assert (first.stdout + rest.stdout).count(b'"spanId"') in range(135_002, 135_006)


def test_a_request_is_judged_in_little_memory(moorage):
    """The kind of its tool is looked for in the events before it."""
    params = {"toolCall": {"toolCallId": "a"}, "options": []}
    asking = {"jsonrpc": "2.0", "id": "r", "method": "session/request_permission", "params": params}
    flood(moorage, [f"big {2 * MIB}"] * 80, "--permissions", "ask")
    moorage.prefix = ["prlimit", f"--data={150 * MIB}"]
    moorage.run("run", "--session", "s", f"raw {json.dumps(asking)}; hang", status=3)
