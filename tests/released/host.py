"""A host that leaves a little of everything, for another release to take over.

host.py begin AGENT SCRATCH     prints ids once all its work is under way, and waits to be killed
host.py finish SANDBOX          carries on with what only a live sandbox has, and prints the results

The last release runs `begin`, so that may use only what has been released.
"""

import json
import sys
import threading
from pathlib import Path

import moorage

YEAR = 365 * 24 * 3600
AWAIT_GO = "sh timeout 3000 sh -c 'until [ -e /tmp/go ]\ndo sleep 0.1\ndone'"
PROFILE = {
    "rules": [{"kind": "fetch", "decision": "deny"}],
    "files": [{"path": "notes.txt", "text": "from the profile"}],
}
called = threading.Event()


@moorage.tool
def price(request):
    if request.arguments["item"] == "cake" and sys.argv[1] == "begin":
        called.set()
        threading.Event().wait()
    return "forty-two pence"


def make_sandbox(client, agent, scratch):
    project = Path(scratch, "project")
    project.mkdir()
    (project / "story.txt").write_text("once\n")
    sandbox = client.create_sandbox(
        provider="bubblewrap",
        copy=str(project),
        mounts=[{"host": agent, "path": "/opt/agent"}],
        env={"COLOUR": "green"},
        secrets={"TOKEN": "not-a-real-secret"},
        tenant="acme",
        labels={"team": "docs"},
        ttl=YEAR,
        on_expiry="pause",
        idle_pause=3600,
        allow_hosts=["api.example.test"],
    )
    sandbox.exec(["sh", "-c", "echo upon >>story.txt; ln -s story.txt link; echo mine >~/own"])
    sandbox.expose(8080)
    return sandbox


def start_processes(sandbox):
    sandbox.spawn(["sh", "-c", "echo out; echo err >&2; exit 3"], id="ended").wait()
    sandbox.start_journal("job/1", ["sh", "-c", "echo out; echo err >&2; exit 3"])
    sandbox.spawn(["cat"], id="echo", open_input=True).write(b"old ")
    shell = ["sh", "-c", "read -r word; echo $word; stty size"]
    sandbox.spawn(shell, id="terminal", terminal={"columns": 80, "rows": 24})
    sandbox.run_code("python", "kept = 41")


def hold_conversation(sandbox):
    session = sandbox.create_session(
        id="talk",
        agent="scripted",
        permissions="allow",
        env={"MOOD": "calm"},
        secrets={"SESSION_TOKEN": "nor-is-this-one"},
        metadata={"ticket": "7"},
        model="large",
        answer_timeout=YEAR,
        profile=PROFILE,
        tools=["price"],
    )
    scripts = {
        "rich": "think hm; plan a,b; ask Build; cost 0.5; raw no message; remember plum; say é😀",
        "tool": 'mcp host price {"item":"tea"}',
        "failed": "error no luck",
        "crashed": "stderr last words; crash 7",
        "resumed": "recall",
    }
    for turn, script in scripts.items():
        session.prompt(script, turn_id=turn).result()


def leave_turns_open(sandbox):
    def prompt(name, script, **options):
        session = sandbox.create_session(id=name, agent="scripted", **options)
        return session, session.prompt(script, turn_id="open", timeout=YEAR)

    _, running = prompt("running", f"say first; {AWAIT_GO}; say second")
    next(event for event in running.events() if event.text)
    session, asking = prompt("asking", "ask Deploy", permissions="ask")
    asking.result(until_waiting=True)
    session.prompt("say next", turn_id="queued")
    calling = prompt("calling", 'mcp host price {"item":"cake"}', tools=["price"])
    called.wait()
    return running, asking, calling


def begin(client, agent, scratch):
    client.register_agent(
        "scripted", "/opt/agent --resume --modes", ask_mode="default", allow_mode="default"
    )
    sandbox = make_sandbox(client, agent, scratch)
    snapshot = sandbox.snapshot(tags=["first"])
    start_processes(sandbox)
    hold_conversation(sandbox)
    _held = leave_turns_open(sandbox)
    print(json.dumps({"sandbox": sandbox.id, "snapshot": snapshot.id}), flush=True)
    threading.Event().wait()


def output_of(process):
    return b"".join(chunk.data for chunk in process.output(follow=True)).decode()


def finish(client, name):
    sandbox = client.sandbox(name)
    sandbox.write_file("/tmp/new", b"new")  # an old keeper leaves these to their scripts
    assert sandbox.stat("/tmp/new").size == 3
    echo, terminal = sandbox.process("echo"), sandbox.process("terminal")
    echo.write(b"new")
    echo.close_input()
    terminal.resize(100, 30)
    terminal.write(b"typed\n")
    call = client.attach("calling").prompt('mcp host price {"item":"cake"}', turn_id="open")
    results = {
        "echo": output_of(echo),
        "terminal": output_of(terminal).split(),
        "kernel": sandbox.run_code("python", "kept + 1").value,
        "tool": call.result().text,
    }
    print(json.dumps(results))


with moorage.Client() as client:
    client.register_tool("price", "Looks up a price", price, schema={"type": "object"})
    {"begin": begin, "finish": finish}[sys.argv[1]](client, *sys.argv[2:])
