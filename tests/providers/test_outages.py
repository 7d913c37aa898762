"""Every operation, against a provider that turns silent, slow or dead at a random moment.

Each case has a site, a client and a sandbox of its own, so that all wait out the same minute.
$MOORAGE_SEED chooses the moments, and $MOORAGE_OPERATIONS, a pattern, only some operations.
"""

import contextlib
import functools
import importlib
import os
import random
import re
import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import outage_sites
import pytest
from command import AGENT, ROOT, python_package
from engines.docker import dockerd
from engines.images import busybox_image
from engines.kubernetes import running_cluster
from engines.private_host import PrivateHost, Unavailable
from engines.sshd import Sshd
from generator import parse
from outage_operations import MADE_OF_OTHERS, NEED_NO_PROVIDER, OPERATIONS, OUTWAIT_AN_OUTAGE
from standin.faults import OUTAGES
from standin.sandbox_agent import SandboxAgent

SEED = int(os.environ.get("MOORAGE_SEED", "1"))
CHOSEN = [name for name in OPERATIONS if re.search(os.environ.get("MOORAGE_OPERATIONS", ""), name)]
DEADLINE, MINUTE = 3, 60
LATEST_OUTAGE = 1  # a call that has made too few requests by then meets it all the same
MINUTE_SLACK = 5  # for a loaded machine
# A call that is late by no more than this, and a stall of the machine, counts only if it always is.
LOAD_SLACK, REPEATS = 1, 3
BUSY_CASES = 3  # at once. The others only wait.


def test_no_operation_is_left_out():
    api = parse.read(ROOT / "bindings" / "api")
    names = [operation.wire_name for operation in api.operations if not operation.is_link]
    assert sorted([*OPERATIONS, *NEED_NO_PROVIDER, *MADE_OF_OTHERS]) == sorted(names)


@pytest.fixture
def library(monkeypatch):
    monkeypatch.syspath_prepend(python_package()["PYTHONPATH"])
    monkeypatch.syspath_prepend(ROOT / "examples" / "python")
    # What a service is allowed for its slowest work scales with this, and so stays below a minute.
    monkeypatch.setenv("MOORAGE_SERVICE_TIMEOUT", "4")
    monkeypatch.setenv("MOORAGE_TANGLE_RATE", "6000")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    return importlib.import_module("moorage")


def start_site_maker(kind, stack, folder, monkeypatch):
    """Starts what the cases share, and gives the function that makes a site for one."""
    if kind == "sandbox-agent":
        server = stack.enter_context(SandboxAgent(folder / "server"))
        return functools.partial(outage_sites.sandbox_agent, server=server)
    if kind == "docker":
        engine = dockerd(stack.enter_context(PrivateHost()))
        engine.start()
        engine.load(busybox_image(folder / "busybox.tar", AGENT), outage_sites.IMAGE)
        return functools.partial(outage_sites.docker, engine=engine)
    if kind == "ssh":
        sshd = Sshd(stack.enter_context(PrivateHost()))
        sshd.add_user("busy", busybox_image(sshd.folder / "busybox.tar", AGENT))
        return functools.partial(outage_sites.ssh, sshd=sshd)
    if kind == "kubernetes":
        cluster = stack.enter_context(running_cluster())
        config = Path(shutil.copy(cluster.kubeconfig, folder / "kubeconfig"))
        monkeypatch.setenv("KUBECONFIG", str(config))
        return functools.partial(outage_sites.kubernetes, cluster=cluster, kubeconfig=config)
    plain = {"hosted": outage_sites.hosted, "plug-in": outage_sites.plug_in}
    return plain.get(kind, outage_sites.Keeper)


@contextlib.contextmanager
def stalls_in(folder):
    """Notes each time, as (start, end), that the machine keeps a small synced write waiting."""
    stalls, done = [], threading.Event()

    def watch():
        with open(folder / "probe", "wb", buffering=0) as probe:
            last = time.monotonic()
            while not done.wait(0.2):
                probe.write(b".")
                os.fsync(probe.fileno())
                stalls.append((last + 0.2, last := time.monotonic()))

    (thread := threading.Thread(target=watch)).start()
    try:
        yield stalls
    finally:
        done.set()
        thread.join()


def longest_stall(world, outcome):
    began, ended = outcome.began, outcome.began + outcome.seconds
    return max([0, *(min(end, ended) - max(start, began) for start, end in world.stalls)])


@pytest.fixture(
    params=["hosted", "sandbox-agent", "plug-in", "keeper", "docker", "ssh", "kubernetes"]
)
def world(request, library, monkeypatch):
    """Its folder has a short path, for the sake of ssh's sockets."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        try:
            make_site = start_site_maker(request.param, stack, folder, monkeypatch)
        except Unavailable as reason:
            pytest.skip(str(reason))
        busy, stalls = threading.Semaphore(BUSY_CASES), stack.enter_context(stalls_in(folder))
        yield SimpleNamespace(
            library=library,
            folder=folder,
            make_site=make_site,
            busy=busy,
            stalls=stalls,
            numbers=count(),
        )


def remove_sandboxes(case):
    case.site.mend()
    with contextlib.suppress(case.library.Error):
        for info in list(case.client.sandboxes(deadline=MINUTE)):
            case.client.sandbox(info.id).destroy(deadline=MINUTE)


def prepare_case(world, stack, name):
    """Gives the case, and the method to call."""
    operation, folder = OPERATIONS[name], world.folder / str(next(world.numbers))
    (folder / "project").mkdir(parents=True)
    case = SimpleNamespace(library=world.library, stack=stack, folder=folder, operation=operation)
    case.chance = random.Random(f"{SEED} {name}")
    case.client = world.library.Client(home=folder / "home")
    case.site = world.make_site(case)
    stack.enter_context(case.client)
    stack.callback(remove_sandboxes, case)
    case.where = case.site.where
    copy = folder / "project" if operation.copies else None
    case.box = case.client.create_sandbox(**case.where, copy=copy, ttl=operation.ttl)
    case.site.meet(case.box)
    kind, method = name.split(".")
    return case, getattr(operation.receiver(kind, case), method)


def start_call(case, operation, method, options):
    outcome = SimpleNamespace(how="hung", why="", seconds=float("inf"), began=time.monotonic())

    def call():
        began = time.monotonic()
        try:
            operation.call(method, case, options)
            outcome.how = "ok"
        except case.library.Error as error:
            outcome.how, outcome.why = str(error.code), error.message
        except Exception as error:
            outcome.how, outcome.why = "broken", repr(error)
        outcome.seconds = time.monotonic() - began

    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    return thread, outcome


def meet_outage(world, name, kinds, options, bound):
    """Gives how the call ended, or None if it does not apply."""
    operation = OPERATIONS[name]
    if name in OUTWAIT_AN_OUTAGE and not options:
        return None
    with contextlib.ExitStack() as stack:
        with world.busy:
            try:
                case, method = prepare_case(world, stack, name)
            except world.library.UnsupportedError:
                return None
            kind = case.chance.choice(kinds if options or case.site.ends_silence else ["dead"])
            case.site.break_down(kind, case.chance.randrange(operation.requests * case.site.pieces))
            thread, outcome = start_call(case, operation, method, options)
            thread.join(LATEST_OUTAGE)
            case.site.break_down(kind, 0)
        thread.join(2 * bound)
        outcome = SimpleNamespace(**vars(outcome))
        print(f"{name} on {case.site.name}, {kind}: {outcome.how} in {outcome.seconds:.2f} s")
        if outcome.why:
            print(f"    {outcome.why}")
        with world.busy:
            stack.close()
    return outcome


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kinds", "options", "bound"),
    [
        (OUTAGES, {"deadline": DEADLINE}, DEADLINE + 1),
        (["silence", "silence", "dead"], {}, LATEST_OUTAGE + MINUTE + MINUTE_SLACK),
    ],
    ids=["with a deadline", "without"],
)
def test_every_operation_ends_in_time(world, kinds, options, bound):
    outcomes, names = {}, CHOSEN
    with ThreadPoolExecutor(len(CHOSEN)) as everyone:
        for _ in range(1 + REPEATS if options else 1):
            ends = everyone.map(lambda name: meet_outage(world, name, kinds, options, bound), names)
            outcomes |= {name: end for name, end in zip(names, ends, strict=True) if end}
            names = [
                name
                for name, end in outcomes.items()
                if bound < end.seconds <= bound + LOAD_SLACK + longest_stall(world, end)
                and end.how != "broken"
            ]
    wrong = {
        name: outcome
        for name, outcome in outcomes.items()
        if outcome.seconds > bound or outcome.how == "broken"
    }
    assert not wrong, "\n".join(f"{name}: {outcome}" for name, outcome in wrong.items())
    met = [each for each in outcomes.values() if each.how in ("deadline", "unavailable")]
    assert len(met) > len(outcomes) / 3
