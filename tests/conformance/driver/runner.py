"""A runner's process, and the calls in flight on it."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, field

from . import BUILD, ROOT

PATIENCE = 60  # seconds; only a hang should take this long, even on a loaded machine
ENV = {**os.environ, "MOORAGE_BUILD": str(BUILD), "PYTHON": sys.executable}


def folder(name):
    return ROOT / "tests" / "conformance" / "runners" / name.split("-")[0]


@functools.cache
def build(script):
    """Returns what a failed build printed, so that it too is tried only once."""
    if not script.exists():
        return None
    argv = ["flock", script.parent, script]  # each of pytest's workers asks for it
    done = subprocess.run(argv, cwd=ROOT, env=ENV, capture_output=True, text=True)
    return done.returncode and f"{script} failed:\n{done.stdout}{done.stderr}"


@dataclass
class Call:
    request: dict
    reports: list = field(default_factory=list)
    end: dict | None = None


class Runner:
    def __init__(self, name, home, descriptors):
        failure = build(folder(name) / "build")
        assert not failure, failure
        self.name = name
        self.calls = {}
        self.gone = False
        self.changed = threading.Condition()
        self.stderr = tempfile.TemporaryFile("a+", errors="replace")
        self.process = subprocess.Popen(
            [folder(name) / "start", name],
            cwd=ROOT,
            env={**ENV, "MOORAGE_HOME": str(home), "MOORAGE_STORE": f"sqlite:{home}/test.db"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.stderr,
            pass_fds=descriptors,
        )
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self):
        try:
            for line in self.process.stdout:
                if line.endswith(b"\n"):  # an exit may cut the last one short
                    self.receive(json.loads(line))
        finally:
            with self.changed:
                self.gone = True
                self.changed.notify_all()

    def receive(self, message):
        with self.changed:
            call = self.calls[message["id"]]
            assert call.end is None, f"{message} came after the end of its call"
            if "item" in message or "callback" in message:
                call.reports.append(message)
            else:
                call.end = message
            self.changed.notify_all()

    def send(self, request):
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()

    def start(self, request):
        request = {"id": len(self.calls) + 1, **request}
        call = self.calls[request["id"]] = Call(request)
        self.send(request)
        return call

    def wait(self, condition):
        with self.changed:
            self.changed.wait_for(lambda: self.gone or condition(), PATIENCE)
            assert condition(), f"{self.name} {'died' if self.gone else 'hangs'}: {self.noise()}"

    def noise(self):
        self.stderr.seek(0)
        return self.stderr.read()

    def exit(self):
        try:
            self.process.stdin.close()
            status = self.process.wait(PATIENCE)
            assert (status, self.noise()) == (0, ""), f"exit {status}: {self.noise()}"
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.reader.join(PATIENCE)
        assert self.gone, "something that the runner started still holds its stdout"
        for stream in (self.process.stdin, self.process.stdout, self.stderr):
            stream.close()
