"""Hosts are killed at random moments, from a sandbox's creation to the end of its second turn."""

import random
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from command import json_lines

SETUP = "echo begun >>setup; sleep 0.05; echo ended >>setup"
SCRIPT = "count 30 3; ask one; count 300; ask two; tool three; ask four; count 30 3"
AGENT_FLAGS = "--log received"
TURNS = ["first", "second"]


def counted(n):
    return "".join(f"{i} " for i in range(n))


TEXT = f"{counted(30)}[yes]{counted(300)}[yes][yes]{counted(30)}"


class Ordeal:
    """One session, whose `run` lines are repeated by several hosts until one of them survives."""

    def __init__(self, moorage, options, name, patience=0.01):
        self.moorage = moorage
        self.name = name
        self.options = [*options, "--setup", SETUP]  # their agent has AGENT_FLAGS
        self.patience = patience
        self.kills = []  # what each killed host had printed
        self.sandboxes = set()  # every one that there has been

    def folders(self):
        return {path.name for path in self.moorage.home.glob("sandboxes/*")}

    def start(self, turn):
        line = ["--session", self.name, "--turn", turn, "--permissions", "allow", "--json", SCRIPT]
        return self.moorage.start("run", *self.options, *line)

    def persist(self, turn, seed, finished):
        """Each host may live longer than the last, so that even a slow machine gets to the end."""
        chance = random.Random(seed)
        patience = self.patience
        while True:
            host = self.start(turn)
            try:
                life = 120 if finished.is_set() else chance.uniform(0, patience)
                out, err = host.communicate(timeout=life)
            except subprocess.TimeoutExpired:
                host.kill()
                out, err = host.communicate()
                assert life < 120, f"a host hung after the turn had ended: {err!r}"
            self.sandboxes |= self.folders()
            if host.returncode != -signal.SIGKILL:
                finished.set()
                assert host.returncode == 0, (err, out[-2000:])
                return json_lines(out)
            self.kills.append(json_lines(out[: out.rfind(b"\n") + 1]))
            patience *= 1.3
            assert patience < 120, "the turn never ended"

    def take_turn(self, turn, hosts, chance):
        finished = threading.Event()
        with ThreadPoolExecutor(hosts) as pool:
            runs = [
                pool.submit(self.persist, turn, chance.random(), finished) for _ in range(hosts)
            ]
        return [run.result() for run in runs]


def check_turn(log, turn, outputs):
    events = [event for event in log if event["turn"] == turn]
    assert text_of(events) == TEXT
    for *printed, last in outputs:
        assert printed == events
        assert (last["result"]["status"], last["result"]["text"]) == ("completed", TEXT)


def check_numbering(log):
    assert [event["seq"] for event in log] == list(range(1, len(log) + 1))


def text_of(events):
    updates = [event["message"].get("params", {}).get("update", {}) for event in events]
    return "".join(update["content"]["text"] for update in updates if "content" in update)


def check_received(log, received, turns, answers=3):
    assert received == [event["message"] for event in log if event["from"] == "client"]
    methods = [message.get("method", "answer") for message in received]
    each_turn = ["session/prompt", *["answer"] * answers]
    assert methods == ["initialize", "session/new", *each_turn * turns]
    asked = [
        e["message"] for e in log if e["message"].get("method") == "session/request_permission"
    ]
    assert [m["id"] for m in received if "method" not in m] == [m["id"] for m in asked]


def survive(ordeal, hosts, chance):
    """Returns the one sandbox that is left."""
    moorage = ordeal.moorage
    outputs = {turn: ordeal.take_turn(turn, hosts, chance) for turn in TURNS}

    log = moorage.json("events", ordeal.name)
    check_numbering(log)
    for turn in TURNS:
        check_turn(log, turn, outputs[turn])
    for printed in ordeal.kills:
        assert all(event == log[event["seq"] - 1] for event in printed if "seq" in event)

    [sandbox] = [info["id"] for info in moorage.json("sandbox", "ls")]
    assert moorage.sh(sandbox, "cat setup") == "begun\nended\n"
    check_received(log, json_lines(moorage.sh(sandbox, "cat received")), len(TURNS))
    return sandbox
