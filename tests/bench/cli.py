"""Moorage through its command, from each start to its exit. Usage: cli.py COMMAND WORK SIZE"""

import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

from measure import expect, repeat, report, timed

command, work, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
box = os.environ["SANDBOX"]
RUN = ("run", "--sandbox", box, "--agent-command", "exec /opt/agent", "--session", uuid.uuid4().hex)


def moorage(*words, stdout=subprocess.PIPE):
    return subprocess.run([command, *words], stdout=stdout, text=True, check=True).stdout


def burst(step, kind):
    moorage(*RUN, "say hello")
    with open("events", "w") as output:
        cpu, wall = timed(lambda: moorage(*RUN, "--json", f"{step} {count}", stdout=output))
    *events, _ = map(json.loads, Path("events").read_text().splitlines())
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
