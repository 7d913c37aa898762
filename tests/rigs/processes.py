"""Finding a sandbox's processes from outside it."""

import contextlib
import os
import random
import signal
from pathlib import Path

from command import wait_until


class Sleeper:
    """A `sleep` command that no other process on the machine has."""

    def __init__(self):
        self.seconds = f"600.{random.SystemRandom().getrandbits(40)}"

    def __str__(self):
        return f"sleep {self.seconds}"

    def pids(self):
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if path.read_bytes() == f"sleep\0{self.seconds}\0".encode():
                    found.append(int(path.parent.name))
        return found

    def count(self):
        return len(self.pids())

    def wait_for(self, count):
        wait_until(lambda: self.count() == count)


def start_sleeper(moorage, sandbox):
    """Leaves one running in the sandbox, in a session of its own."""
    sleeper = Sleeper()
    moorage.sh(sandbox, f"setsid {sleeper} >/dev/null 2>&1 &")
    sleeper.wait_for(1)
    return sleeper


def stat_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()


def keeper_of(sleeper):
    """The keeper is the sleeper's furthest ancestor of that name."""
    pid, keeper = sleeper.pids()[0], None
    while pid > 1:
        if Path(f"/proc/{pid}/comm").read_text() == "moorage-keeper\n":
            keeper = pid
        elif keeper:
            break
        pid = int(stat_of(pid)[1])
    return keeper


def kill_keeper(moorage, sleeper):
    os.kill(keeper_of(sleeper), signal.SIGKILL)
    wait_until(lambda: moorage.json("sandbox", "ls")[0]["status"] == "stopped")


def processes_of(home):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            about = (process / "cmdline").read_bytes() + (process / "environ").read_bytes()
            if bytes(home / "sandboxes") in about:
                found.append(process.name)
    return found
