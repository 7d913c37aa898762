"""Moorage through its command, from each start to its exit. Usage: cli.py COMMAND WORK SIZE"""

import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

from measure import childrens_cpu, expect, repeat, report

command, work, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
box = os.environ["SANDBOX"]
RUN = ("run", "--sandbox", box, "--agent-command", "exec /opt/agent", "--session", uuid.uuid4().hex)


def moorage(*words):
    return subprocess.check_output([command, *words], text=True)


def burst(step, kind):
    moorage(*RUN, "say hello")
    cpu, wall = childrens_cpu(), time.perf_counter()
    output = subprocess.check_output([command, *RUN, "--json", f"{step} {count}"])
    cpu, wall = childrens_cpu() - cpu, time.perf_counter() - wall
    *events, _ = map(json.loads, output.splitlines())
    first = events[0]["seq"]
    expect([event["seq"] for event in events], list(range(first, first + len(events))))
    updates = [event["message"].get("params", {}).get("update", {}) for event in events]
    seen = sum(update.get("sessionUpdate", "").startswith(kind) for update in updates)
    moorage("sessions", "rm", RUN[-1])
    report(seen, cpu / seen, wall / seen)


def start_and_follow(*argv):
    """The command has no `spawn`, and its journals are the nearest thing."""
    run = uuid.uuid4().hex
    moorage("journal", "start", box, "--id", run, "--", *argv)
    moorage("journal", "follow", box, "--id", run, "--keep")


def notice():
    start_and_follow("sh", "sleeper")
    return time.time() - float(moorage("exec", box, "cat", "ended"))


CALLS = {
    "exec": lambda: moorage("exec", box, "true"),
    "write": lambda: moorage("cp", "hello", f"{box}:small/0"),
    "read": lambda: moorage("cp", f"{box}:small/0", "hello"),
    "spawn": lambda: start_and_follow("true"),
    "notice": notice,
    "turn": lambda: expect("hello" in moorage(*RUN, "say hello"), True),
}
WORKS = {
    "events": lambda: burst("burst", "agent_message_chunk"),
    "tools": lambda: burst("tools", "tool_call"),
}

Path("hello").write_text("hello")
WORKS[work]() if work in WORKS else repeat(count, CALLS[work])
