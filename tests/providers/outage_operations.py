"""How to call each operation of the API that reaches a provider. test_outages.py spoils them."""

import io
import json
import os
import tarfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

WORK_SECONDS = 8  # of a command or turn that is waited for: past the deadline, but not for ever

NEED_NO_PROVIDER = """
    client.open client.close client.agents client.install_agent client.register_agent
    client.register_provider client.register_tool client.set_restart_hook client.providers
    client.provider_calls client.check_store client.snapshots client.sessions client.doctor
    sandbox.forget sandbox.label sandbox.tool_definitions session.close
""".split()

# Each of these makes many of the calls below, and gives each a limit of its own.
MADE_OF_OTHERS = ["client.check_provider"]

# It waits for as long as it takes, since a sandbox that cannot be reached may yet come back.
OUTWAIT_AN_OUTAGE = ["sandbox.wait_for"]

FILES = "echo a >a; mkdir d"
REPOSITORY = """
    git init -qb main && git config user.name a && git config user.email a@example.invalid &&
    git add a && git commit -qm a && git clone -q --bare . ~/up && git remote add origin ~/up
"""


@dataclass
class Operation:
    """Arguments may be functions of the case. The outage begins within so many `requests`."""

    arguments: tuple
    options: dict
    requests: int
    prepare: Callable | None
    copies: bool  # its sandbox is a copy of a folder
    ttl: float | None  # its sandbox's
    services: list  # the hosted ones that offer it, if not all do

    def receiver(self, kind, case):
        """Makes all that the call needs."""
        box = case.box
        box.exec(["sh", "-c", FILES])
        if kind in ("session", "turn"):
            case.session = box.create_session(agent_command=f"{case.site.agent} --modes --resume")
        case.made = self.prepare and self.prepare(case)
        if kind == "turn":
            return busy(case)
        if kind == "process":
            return case.made or box.spawn(["sleep", str(WORK_SECONDS)], open_input=True)
        if kind == "journal_run":
            return case.made or box.start_journal("run", ["sleep", str(WORK_SECONDS)])
        return getattr(case, "box" if kind == "sandbox" else kind)

    def call(self, method, case, options):
        arguments = [each(case) if callable(each) else each for each in self.arguments]
        own = self.options(case) if callable(self.options) else self.options
        result = method(*arguments, **own, **options)
        if isinstance(result, Iterator):
            next(result) if method.__name__ == "statuses" else list(result)


def op(*given, requests=2, prepare=None, copies=False, ttl=None, on=(), options=None, **named):
    return Operation(given, options or named, requests, prepare, copies, ttl, on)


def git(*arguments, **options):
    return op(*arguments, prepare=lambda c: c.box.exec(["sh", "-c", REPOSITORY]), **options)


def made_id(case):
    return case.made.id


def busy(case):
    return case.session.prompt(f"sleep {WORK_SECONDS * 1000}")


def asking(case):
    return case.session.prompt("question why").result(until_waiting=True).requests[0]


def archive(case):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("b"))
    return data.getvalue()


def requests_of(*requests):
    """A descriptor that gives those requests, as (method, params), and ends a while later."""

    def make(case):
        reading, writing = os.pipe()
        case.stack.callback(os.close, reading)
        for number, (method, params) in enumerate(requests):
            params = params(case) if callable(params) else params
            message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            os.write(writing, f"{json.dumps(message)}\n".encode())
        threading.Timer(WORK_SECONDS, os.close, [writing]).start()
        return reading

    return make


def replies(case):
    return case.stack.enter_context(open(case.folder / "replies", "w")).fileno()


def editor_session(case):
    return {"cwd": str(case.folder / "project"), "mcpServers": [], "sessionId": case.made.id}


def new_session(case):
    return case.box.create_session(agent_command=case.site.agent)


def ended_run(case):
    list((run := case.box.start_journal("run", ["true"])).follow())
    return run


PAUSING = ["e2b", "runtime"]
SIZE = {"columns": 80, "rows": 24}
READ_A = {"name": "read_file", "arguments": {"path": "a"}}

OPERATIONS = {
    "client.attach": op(made_id, prepare=new_session),
    "client.call_provider": op(
        lambda c: c.where["provider"],
        "sandboxes",
        options=lambda c: {"provider_options": c.where["provider_options"]},
        on=["tangle"],
        requests=1,
    ),
    "client.create_sandbox": op(options=lambda c: c.where, requests=3),
    "client.delete_snapshot": op(made_id, prepare=lambda c: c.box.snapshot(native=True)),
    "client.reap": op(),
    "client.sandbox": op(lambda c: c.box.id, requests=1),
    "client.sandboxes": op(requests=1),
    "client.serve_acp": op(
        requests_of(("initialize", {"protocolVersion": 1}), ("session/load", editor_session)),
        replies,
        prepare=new_session,
        copies=True,
    ),
    "journal_run.describe": op(requests=1),
    "journal_run.follow": op(),
    "journal_run.remove": op(prepare=ended_run, requests=1),
    "process.close_input": op(requests=1),
    "process.describe": op(requests=1),
    "process.output": op(follow=True),
    "process.poll": op(wait=WORK_SECONDS),
    "process.remove": op(requests=1),
    "process.resize": op(90, 30, prepare=lambda c: c.box.spawn(["cat"], terminal=SIZE), requests=1),
    "process.signal": op("SIGKILL", requests=1),
    "process.wait": op(requests=4),
    "process.write": op(b"a", requests=1),
    "sandbox.add_accounts": op(users=["root"], requests=1),
    "sandbox.apply": op(manifest={"setup": ["true"]}, requests=4),
    "sandbox.apply_changes": op(copies=True, requests=4),
    "sandbox.call_provider": op(
        "agent.run", options={"arguments": {"prompt": "a"}}, on=["tangle"], requests=1
    ),
    "sandbox.call_tool": op("run_command", options={"arguments": {"command": "true"}}),
    "sandbox.create_session": op(options=lambda c: {"agent_command": c.site.agent}, requests=8),
    "sandbox.describe": op(requests=1),
    "sandbox.destroy": op(requests=1),
    "sandbox.diff": op(copies=True),
    "sandbox.download": op("a", lambda c: c.folder / "copy", requests=4),
    "sandbox.exec": op(["sh", "-c", "cat; sleep 30"], input=bytes(1 << 20), timeout=3, requests=8),
    "sandbox.exists": op("a", requests=1),
    "sandbox.expose": op(80, options=lambda c: {"is_public": c.site.name == "tangle"}, requests=1),
    "sandbox.extend": op(3600, ttl=600, on=["e2b"], requests=1),
    "sandbox.fork": op(requests=4),
    "sandbox.git_add": git(),
    "sandbox.git_branches": git(),
    "sandbox.git_checkout": git("other", create=True),
    "sandbox.git_clone": git("file:///nowhere", cwd="clone"),
    "sandbox.git_commit": git("b", allow_empty=True),
    "sandbox.git_diff": git(),
    "sandbox.git_log": git(),
    "sandbox.git_pull": git(branch="main"),
    "sandbox.git_push": git(),
    "sandbox.git_status": git(),
    "sandbox.journal": op("run", prepare=ended_run, requests=1),
    "sandbox.list_files": op(),
    "sandbox.mise_install": op("node"),
    "sandbox.mise_list": op(),
    "sandbox.mise_use": op("node"),
    "sandbox.mkdir": op("e"),
    "sandbox.move": op("a", "b"),
    "sandbox.pack": op(),
    "sandbox.pause": op(on=PAUSING, requests=1),
    "sandbox.ports": op(requests=1),
    "sandbox.process": op(made_id, prepare=lambda c: c.box.spawn(["true"]), requests=1),
    "sandbox.processes": op(requests=1),
    "sandbox.prune_journals": op(prepare=ended_run, requests=1),
    "sandbox.read_file": op("a"),
    "sandbox.refresh": op(copies=True, prepare=lambda c: (c.folder / "project/b").touch()),
    "sandbox.refusals": op(requests=1),
    "sandbox.remove_file": op("a"),
    "sandbox.reset_kernel": op("python", requests=1),
    "sandbox.resolve_path": op("a"),
    "sandbox.resume": op(prepare=lambda c: c.box.pause(), on=PAUSING, requests=1),
    "sandbox.revert": op(made_id, prepare=lambda c: c.box.snapshot(), requests=4),
    "sandbox.run_code": op("python", "1", requests=4),
    "sandbox.search": op("a"),
    "sandbox.serve_mcp": op(requests_of(("tools/call", READ_A)), replies),
    "sandbox.set_network": op(allow_hosts=[], requests=1),
    "sandbox.snapshot": op(requests=4),
    "sandbox.spawn": op(["true"]),
    "sandbox.start_journal": op("run", ["true"]),
    "sandbox.stat": op("a"),
    "sandbox.statuses": op(requests=1),
    "sandbox.unexpose": op(80, requests=1),
    "sandbox.unpack": op(archive),
    "sandbox.upload": op(__file__, "copy", requests=4),
    "sandbox.usage": op(requests=1),
    "sandbox.wait_for": op("running", requests=1),
    "sandbox.write_file": op("b", b"b"),
    "sandbox.write_files": op([{"path": "b"}]),
    "session.answer": op(made_id, decision="deny", prepare=asking),
    "session.attend": op(prepare=busy, requests=4),
    "session.call": op("_test/nothing"),
    "session.cancel": op(prepare=busy),
    "session.configure": op(mode="plan"),
    "session.delete": op(requests=1),
    "session.describe": op(prepare=busy, requests=1),
    "session.drive": op("t", "say hello"),
    "session.events": op(prepare=busy, requests=1),
    "session.export_trace": op(prepare=busy, requests=1),
    "session.fork": op(requests=8),
    "session.history": op(prepare=busy, requests=1),
    "session.inspect": op(prepare=busy, requests=1),
    "session.open_terminal": op(SIZE, requests=1),
    "session.prompt": op("hello", requests=1),
    "session.remove": op(force=True),
    "session.restart": op(requests=4),
    "session.settings": op(requests=1),
    "session.trace": op(prepare=busy, requests=1),
    "turn.cancel": op(requests=4),
    "turn.events": op(requests=4),
    "turn.peek": op(requests=1),
    "turn.result": op(requests=4),
}
