"""Every operation, against a service that turns silent, slow or dead at a random moment.

Each case has a service, a client and a sandbox of its own, so that all wait out the same minute.
"""

import contextlib
import importlib
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from command import python_package
from standin.e2b import E2b
from standin.faults import OUTAGES, Faults
from standin.runtime import Runtime
from standin.tangle import Tangle

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("MOORAGE_SEED", "1"))
SERVICES = {"e2b": E2b, "runtime": Runtime, "tangle": Tangle}
DEADLINE, MINUTE = 3, 60
LATE_DEADLINE, LATE_MINUTE = 1 + 6, 45  # what the manual allows, and slack for a loaded machine
AGENT = {"agent_command": "/opt/agent"}
PAUSING = ["e2b", "runtime"]


def session(case):
    return case.box.create_session(**AGENT)


def process(case):
    return case.box.spawn(["sleep", "600"])


def operation(run, prepare=None, services=tuple(SERVICES), requests=4):
    """The outage begins within so many requests. `run` takes the case and the call's options."""
    return SimpleNamespace(run=run, prepare=prepare, services=services, requests=requests)


OPERATIONS = {
    "create": operation(lambda c, o: c.client.create_sandbox(**c.where, **o), requests=3),
    "destroy": operation(lambda c, o: c.box.destroy(**o), requests=1),
    "describe": operation(lambda c, o: c.box.describe(**o), requests=1),
    "list": operation(lambda c, o: list(c.client.sandboxes(**o)), requests=1),
    "reap": operation(lambda c, o: list(c.client.reap(**o)), requests=2),
    "pause": operation(lambda c, o: c.box.pause(**o), services=PAUSING, requests=1),
    "resume": operation(lambda c, o: c.box.resume(**o), services=PAUSING, requests=1),
    "fork": operation(lambda c, o: c.box.fork(**o)),
    "snapshot": operation(lambda c, o: c.box.snapshot(**o)),
    "revert": operation(lambda c, o: c.box.revert(c.made.id, **o), lambda c: c.box.snapshot()),
    "exec": operation(lambda c, o: c.box.exec(["sleep", "30"], timeout=3, **o), requests=8),
    "input": operation(lambda c, o: c.box.exec(["cat"], input=bytes(1 << 20), **o)),
    "write_file": operation(lambda c, o: c.box.write_file("a", b"a", **o), requests=2),
    "read_file": operation(lambda c, o: c.box.read_file("/etc/passwd", **o), requests=1),
    "list_files": operation(lambda c, o: list(c.box.list_files(path="/etc", **o)), requests=1),
    "search": operation(lambda c, o: list(c.box.search("a", **o)), requests=2),
    "upload": operation(lambda c, o: c.box.upload(__file__, "copy", **o)),
    "download": operation(lambda c, o: c.box.download("/etc/passwd", c.folder / "copy", **o)),
    "git": operation(lambda c, o: c.box.git_status(**o), lambda c: c.box.exec(["git", "init"])),
    "diff": operation(lambda c, o: c.box.diff(**o), requests=1),
    "run_code": operation(lambda c, o: c.box.run_code("python", "1", **o)),
    "usage": operation(lambda c, o: c.box.usage(**o), requests=1),
    "set_network": operation(lambda c, o: c.box.set_network(allow_hosts=[], **o), requests=1),
    "expose": operation(
        lambda c, o: c.box.expose(80, is_public=c.name == "tangle", **o), requests=1
    ),
    "spawn": operation(lambda c, o: c.box.spawn(["true"], **o), requests=2),
    "wait": operation(lambda c, o: c.made.wait(**o), process),
    "signal": operation(lambda c, o: c.made.signal("SIGKILL", **o), process, requests=1),
    "create_session": operation(lambda c, o: c.box.create_session(**AGENT, **o), requests=8),
    "prompt": operation(lambda c, o: c.made.prompt("hello", **o), session, requests=1),
    "result": operation(lambda c, o: c.made.result(**o), lambda c: session(c).prompt("hang")),
    "cancel": operation(lambda c, o: c.made.cancel(**o), lambda c: session(c).prompt("hang")),
    "delete": operation(lambda c, o: c.made.delete(**o), session, requests=1),
}


@pytest.fixture
def moorage(monkeypatch):
    monkeypatch.syspath_prepend(python_package()["PYTHONPATH"])
    # What a service is allowed for its slowest work scales with this, and so stays below a minute.
    monkeypatch.setenv("MOORAGE_SERVICE_TIMEOUT", "4")
    monkeypatch.setenv("MOORAGE_TANGLE_RATE", "6000")
    return importlib.import_module("moorage")


def prepare_case(moorage, stack, folder, title):
    chance, wanted = random.Random(f"{SEED} {title}"), OPERATIONS[title]
    name = chance.choice(wanted.services)
    service = stack.enter_context(SERVICES[name](folder / "service"))
    [key] = [value for variable, value in service.env.items() if variable.endswith("KEY")]
    options = {"url": service.url, "api_key": key}
    options |= {"sandbox_url": service.url} if name == "e2b" else {}
    case = SimpleNamespace(title=title, name=name, service=service, folder=folder, chance=chance)
    case.where = {"provider": name, "provider_options": options}
    case.client = stack.enter_context(moorage.Client(home=folder / "home"))
    case.box = case.client.create_sandbox(**case.where)
    case.made = wanted.prepare and wanted.prepare(case)
    return case


def outcome_within(moorage, case, kinds, options, bound):
    wanted, kind = OPERATIONS[case.title], case.chance.choice(kinds)
    case.service.faults.break_down(kind, case.chance.randrange(wanted.requests))
    outcome = ["hung"]

    def run():
        try:
            wanted.run(case, options)
            outcome[0] = "ok"
        except moorage.Error as error:
            outcome[0] = error.code
        except Exception as error:
            outcome[0] = repr(error)

    began, thread = time.monotonic(), threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(bound)
    print(f"{case.title} on {case.name}, {kind}: {outcome[0]} in {time.monotonic() - began:.1f} s")
    return outcome[0]


@pytest.mark.parametrize(
    ("kinds", "options", "bound", "failure"),
    [
        (OUTAGES, {"deadline": DEADLINE}, DEADLINE + LATE_DEADLINE, "deadline"),
        (["silence", "silence", "dead"], {}, MINUTE + LATE_MINUTE, "unavailable"),
    ],
    ids=["with a deadline", "without"],
)
def test_every_operation_ends_in_time(moorage, tmp_path, kinds, options, bound, failure):
    stacks = {title: contextlib.ExitStack() for title in OPERATIONS}

    def prepare(title):
        return prepare_case(moorage, stacks[title], tmp_path / title, title)

    def meet_outage(case):
        outcome = outcome_within(moorage, case, kinds, options, bound)
        case.service.faults = Faults()
        return case.title, outcome

    with ThreadPoolExecutor(4) as few, ThreadPoolExecutor(len(OPERATIONS)) as everyone:
        try:
            outcomes = dict(everyone.map(meet_outage, list(few.map(prepare, OPERATIONS))))
        finally:
            list(everyone.map(contextlib.ExitStack.close, stacks.values()))
    expected = ("ok", "unavailable", failure)
    assert {title: how for title, how in outcomes.items() if how not in expected} == {}
    assert list(outcomes.values()).count(failure) > len(OPERATIONS) / 2
