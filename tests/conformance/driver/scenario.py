"""Reading scenarios, and working out which operation each step calls."""

import json
import os

from . import API, BUILD, ROOT

AGENT = str(BUILD / "scripted-agent")
PROVIDER = os.environ.get("MOORAGE_TEST_PROVIDER", "local")
MOUNTS = [] if PROVIDER == "local" else [{"host": AGENT, "path": "/opt/agent"}]
VARIABLES = {
    "provider": PROVIDER,
    "agent": AGENT,
    "agent_command": MOUNTS[0]["path"] if MOUNTS else AGENT,
}
GIVEN = {
    "client": {"call": "Client.open"},
    "sandbox": {"call": "client.create_sandbox", "with": {"provider": PROVIDER, "mounts": MOUNTS}},
    "session": {"call": "sandbox.create_session", "with": {"agent_command": "${agent_command}"}},
}
MEMBERS = {
    *("call", "start", "await", "cancel", "finish", "sh", "exit", "kill"),
    *("with", "as", "deadline", "take", "delay", "cancellable", "reports", "eventually"),
    *("result", "error", "callbacks"),
}


class Scenario:
    def __init__(self, name, given=None, steps=(), skip=None):
        made = list(GIVEN)[: list(GIVEN).index(given) + 1] if given else []
        self.name = name
        self.skip = skip or {}
        self.steps = [*({**GIVEN[thing], "as": thing} for thing in made), *steps]
        for step in steps:
            assert step.keys() <= MEMBERS, f"{name}: unknown {step.keys() - MEMBERS}"

    def operations(self):
        """The operation that each step calls, or None."""
        types, found = {"Client": "Client"}, []
        for step in self.steps:
            operation = None
            if target := step.get("call") or step.get("start"):
                variable, method = target.split(".")
                operation = {op.name: op for op in API.methods(types[variable])}[method]
                types[step.get("as")] = result_type(operation)
            elif "finish" in step:
                types[step.get("as")] = types[step["finish"]]
            found.append(operation)
        return found


def result_type(operation):
    return operation.receiver if operation.name == "open" else operation.returns


def read_all():
    return [
        Scenario(f"{path.stem}-{name}", **members)
        for path in sorted((ROOT / "tests" / "conformance" / "scenarios").glob("*.json"))
        for name, members in json.loads(path.read_bytes()).items()
    ]
