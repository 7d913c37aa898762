"""A burst of events, as objects in Python."""

import os
import sys
import time

import moorage

with moorage.Client() as client:
    sandbox = client.create_sandbox(mounts=[moorage.Mount(host=os.environ["AGENT"], path="/agent")])
    try:
        session = sandbox.create_session(agent_command="exec /agent")
        cpu, wall, seen = time.process_time(), time.monotonic(), 0
        for event in session.prompt(f"burst {sys.argv[2]}"):
            if text := event.text:
                assert text.startswith(f"{seen} "), f"event {seen} is missing"
                seen += 1
        print("cpu", (time.process_time() - cpu) / seen)
        print("wall", (time.monotonic() - wall) / seen)
        print("count", seen)
    finally:
        sandbox.destroy()
