"""Moorage through Python. Usage: host.py WORK SIZE"""

import os
import sys
import time

import moorage
from measure import expect, repeat, report, timed


def open_session():
    return sandbox.create_session(agent_command="exec /opt/agent")


def burst(step):
    session, seen = open_session(), 0

    def follow():
        nonlocal seen
        for event in session.prompt(f"{step} {count}"):
            if text := event.text:
                assert text.startswith(f"{seen} "), f"event {seen} is missing"
                seen += 1
            elif call := event.tool_call:
                assert int(call.id) == seen // 2, f"event {seen} is missing"
                seen += 1

    cpu, wall = timed(follow)
    report(seen, cpu / seen, wall / seen)


def turns():
    session = open_session()
    repeat(count, lambda: expect(session.prompt("say hello").result().text, "hello"))


def notice():
    expect(sandbox.spawn(["sh", "sleeper"]).wait().exit_code, 0)
    return time.time() - float(sandbox.read_file("ended").data)


CALLS = {
    "exec": lambda: expect(sandbox.exec(["true"]).exit_code, 0),
    "write": lambda: sandbox.write_file("small/0", b"hello"),
    "read": lambda: expect(sandbox.read_file("small/0").data, b"hello"),
    "stat": lambda: expect(sandbox.stat("small/0").size, 5),
    "list": lambda: expect(len(list(sandbox.list_files(path="small"))), 10),
    "spawn": lambda: expect(sandbox.spawn(["true"]).wait().exit_code, 0),
    "notice": notice,
    "code": lambda: expect(sandbox.run_code("python", "1 + 1").value, "2"),
}
WORKS = {"events": lambda: burst("burst"), "tools": lambda: burst("tools"), "turn": turns}

work, count, given = sys.argv[1], int(sys.argv[2]), os.environ.get("SANDBOX")
with moorage.Client() as client:
    mounts = [moorage.Mount(host=os.environ["AGENT"], path="/opt/agent")]
    sandbox = client.sandbox(given) if given else client.create_sandbox(mounts=mounts)
    try:
        WORKS[work]() if work in WORKS else repeat(count, CALLS[work])
    finally:
        if not given:
            sandbox.destroy()
