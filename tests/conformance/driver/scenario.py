"""Reading scenarios, and working out which operation each step calls."""

import copy
import json

from . import API, BUILD, ROOT

AGENT = str(BUILD / "scripted-agent")
REGISTER_EXAMPLE = {
    "call": "client.register_provider",
    "with": {"name": "example", "provider": True},
}
GIVEN = {
    "client": {"call": "Client.open"},
    "sandbox": {
        "call": "client.create_sandbox",
        "with": {"provider": "${provider}", "mounts": "${mounts}"},
    },
    "session": {"call": "sandbox.create_session", "with": {"agent_command": "${agent_command}"}},
}
MEMBERS = {
    *("call", "start", "await", "cancel", "finish", "sh", "exit", "kill"),
    *("with", "as", "deadline", "take", "delay", "cancellable", "reports", "eventually"),
    *("result", "error", "callbacks"),
}


def variables_for(provider):
    mounts = [{"host": AGENT, "path": "/opt/agent"}] if provider == "bubblewrap" else []
    command = mounts[0]["path"] if mounts else AGENT
    return {"provider": provider, "mounts": mounts, "agent": AGENT, "agent_command": command}


class Scenario:
    def __init__(self, name, given=None, steps=(), skip=None):
        made = list(GIVEN)[: list(GIVEN).index(given) + 1] if given else []
        self.name = name
        self.provider = "local"
        self.has_sandbox = "sandbox" in made
        self.skip = skip or {}
        self.steps = [*({**GIVEN[thing], "as": thing} for thing in made), *steps]
        for step in steps:
            assert step.keys() <= MEMBERS, f"{name}: unknown {step.keys() - MEMBERS}"

    def on(self, provider, options=None):
        """The same on another provider. Every client is told of the example plug-in."""
        other = copy.copy(self)
        other.provider, other.steps = provider, []
        for step in self.steps:
            if options and step.get("with", {}).get("provider") == "${provider}":
                step = {**step, "with": {"provider_options": options, **step["with"]}}
            other.steps.append(step)
            if provider == "example" and step.get("call") == "Client.open":
                other.steps.append({**REGISTER_EXAMPLE, "call": f"{step['as']}.register_provider"})
        return other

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
