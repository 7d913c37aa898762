"""Has an agent fix the project in the current folder, and prints the patch.

Usage: python fix.py [AGENT_COMMAND [PROMPT]]

Kill it at any point and run it again: it joins the same turn of the same agent.
"""

import sys

import moorage

command = sys.argv[1] if len(sys.argv) > 1 else None  # the default agent is Claude Code
prompt = sys.argv[2] if len(sys.argv) > 2 else "Fix the failing test"

with moorage.Client() as client:
    sandbox = client.create_sandbox(copy=".", key="fix-42")
    session = sandbox.create_session(id="fix-42", agent_command=command, permissions="allow")
    turn = session.prompt(prompt, turn_id="t1")
    for event in turn:
        print(event.text, end="", flush=True)

    if error := turn.result().error:
        raise error
    print(flush=True)
    sys.stdout.buffer.write(sandbox.diff().patch)
    session.delete()
    sandbox.destroy()
