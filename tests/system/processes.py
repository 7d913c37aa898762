"""Finding a sandbox's processes from outside it."""

import contextlib
import random
from pathlib import Path

from conftest import wait_until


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
