"""Playing one scenario."""

import contextlib
import subprocess
import time
from dataclasses import dataclass

from generator.model import Operation
from standin.tangle import Tangle

from . import API
from .patterns import difference, expand
from .runner import PATIENCE, Call, Runner
from .scenario import REGISTER_EXAMPLE, Scenario, result_type, variables_for
from .values import marked_members, plain


class Handle(dict):
    """A handle's fields, and its number in the runner."""

    number = None


@dataclass
class Job:
    operation: Operation
    call: Call

    def outcome(self):
        end, operation = self.call.end, self.operation
        assert "broken" not in end, end["broken"]
        outcome = {"error": end.get("error"), "result": None}
        outcome["callbacks"] = {
            field.name: [
                plain(field.takes, report["value"])
                for report in self.call.reports
                if report.get("callback") == field.name
            ]
            for field in operation.callbacks
        }
        if operation.yields:
            items = [report["item"] for report in self.call.reports if "item" in report]
            outcome["result"] = [plain(operation.yields, item) for item in items]
        elif isinstance(end.get("result"), bool):
            outcome["result"] = {API.truth_field(operation).name: end["result"]}
        elif "result" in end and result_type(operation):
            outcome["result"] = plain(result_type(operation), end["result"] or {})
            if gives(operation) == "handle":
                outcome["result"] = Handle(outcome["result"])
                outcome["result"].number = end["id"]
        return outcome


def gives(operation):
    if operation.yields:
        return "items"
    if not result_type(operation):
        return "nothing"
    return "handle" if API.kind(result_type(operation)) == "handle" else "value"


def expectation(step):
    wanted = {"error": None} | {k: step[k] for k in ("error", "result", "callbacks") if k in step}
    if isinstance(wanted["error"], str):
        wanted["error"] = {"code": wanted["error"]}
    return wanted


class Play:
    def __init__(self, runner, folder):
        self.home, self.plugins, self.scratch = (folder / n for n in ("home", "plugins", "scratch"))
        self.home.mkdir(0o700)
        self.plugins.mkdir()
        self.scratch.mkdir()
        self.variables = {"scratch": str(self.scratch)}
        self.services = contextlib.ExitStack()
        self.descriptors = []
        for name in ("input", "output"):
            file = self.services.enter_context(open(folder / name, "w+b"))
            self.variables[f"{name}_fd"] = file.fileno()
            self.descriptors.append(file.fileno())
        self.runner = Runner(runner, self.home, self.descriptors)

    def run(self, scenario):
        self.variables.update(variables_for(scenario.provider))
        if "${tangle" in str(scenario.steps):
            self.variables["tangle"] = self.services.enter_context(Tangle(self.plugins)).options
        for step, operation in zip(scenario.steps, scenario.operations(), strict=True):
            print(self.runner.name, step)  # pytest shows these if a step fails
            self.step(expand(step, self.variables), operation)

    def step(self, step, operation):
        if "call" in step:
            self.call(step, operation)
        elif "start" in step:
            self.variables[step["as"]] = self.start(step, operation)
        elif "await" in step:
            call = self.variables[step["await"]].call
            self.runner.wait(lambda: call.end or len(call.reports) >= step["reports"])
            assert len(call.reports) >= step["reports"], f"it ended early: {call.end}"
        elif "cancel" in step:
            self.runner.send({"cancel": self.variables[step["cancel"]].call.request["id"]})
        elif "finish" in step:
            problem = self.finish(step, self.variables[step["finish"]])
            assert not problem, problem
        elif "sh" in step:
            subprocess.run(
                ["sh", "-ec", step["sh"]], cwd=self.scratch, check=True, timeout=PATIENCE
            )
        else:
            (self.runner.exit if "exit" in step else self.runner.kill)()
            name = step.get("exit") or step["kill"]
            name = self.runner.name if name is True else name
            self.runner = Runner(name, self.home, self.descriptors)

    def start(self, step, operation):
        values = marked_members(operation.fields, step.get("with", {}), self.plugins)
        request = {
            "receiver": operation.receiver,
            "method": operation.name,
            "arguments": [values.pop(field.name) for field in operation.arguments],
            "options": values,
            "gives": gives(operation),
            **{k: step[k] for k in ("deadline", "cancellable", "take", "delay") if k in step},
        }
        if operation.name != "open":
            variable = (step.get("call") or step["start"]).split(".")[0]
            request["on"] = self.variables[variable].number
        return Job(operation, self.runner.start(request))

    def finish(self, step, job):
        """Returns how the job's outcome differs from what the step expects."""
        self.runner.wait(lambda: job.call.end)
        outcome = job.outcome()
        if "as" in step:
            self.variables[step["as"]] = outcome["result"]
        return difference(expectation(step), outcome)

    def call(self, step, operation):
        deadline = time.monotonic() + (PATIENCE if step.get("eventually") else 0)
        while problem := self.finish(step, self.start(step, operation)):
            assert time.monotonic() < deadline, problem
            time.sleep(0.05)

    def sweep(self):
        """Destroys the sandboxes in the default store."""
        self.run(Scenario("list", "client", [{"call": "client.sandboxes", "as": "left"}]))
        for sandbox in self.variables["left"]:
            steps = [REGISTER_EXAMPLE] if sandbox["id"].startswith("example/") else []
            find = {"call": "client.sandbox", "with": {"id": sandbox["id"]}, "as": "sandbox"}
            self.run(Scenario("destroy", "client", [*steps, find, {"call": "sandbox.destroy"}]))

    def close(self, failed):
        if failed:  # the runner may be dead, or stuck
            self.step({"kill": True}, None)
        try:
            with self.services:
                self.sweep()
        finally:
            self.runner.exit()
