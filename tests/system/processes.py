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

    def count(self):
        found = 0
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                found += path.read_bytes() == f"sleep\0{self.seconds}\0".encode()
        return found

    def wait_for(self, count):
        wait_until(lambda: self.count() == count)
