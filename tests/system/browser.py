"""Headless Chromium with one tab, driven over its DevTools pipe."""

import json
import os
import select
import shutil
import signal
import subprocess

from conftest import wait_until

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe"""
# The pipe is descriptors 3 and 4.
LAUNCH = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'


class Browser:
    def __init__(self, profile):
        chromium = shutil.which("chromium")
        assert chromium, "chromium is missing: run `ci/setup all`"
        argv = ["sh", "-c", LAUNCH, "sh", chromium, *FLAGS.split(), f"--user-data-dir={profile}"]
        argv.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        if os.geteuid() == 0:
            argv.append("--no-sandbox")
        env = {"PATH": os.environ["PATH"], "HOME": str(profile)}
        self.process = subprocess.Popen(
            argv, stdin=-1, stdout=-1, bufsize=0, env=env, start_new_session=True
        )
        self.unread, self.calls, self.events, self.tab = b"", 0, [], {}

    def __enter__(self):
        target = self.call("Target.createTarget", url="about:blank")
        self.tab = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Log.enable")
        self.call("Network.enable")
        return self

    def __exit__(self, *_):
        with self.process:
            os.killpg(self.process.pid, signal.SIGKILL)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium is silent"
            data = self.process.stdout.read(1 << 20)
            assert data, "Chromium has ended"
            self.unread += data
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.tab}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while "id" not in (message := self.receive()):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, member="textContent"):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => e.{member})")

    def open(self, url):
        self.call("Page.navigate", url=url)
        wait_until(lambda: self.value("[location.href, document.readyState]") == [url, "complete"])

    def emulate(self, width, scheme):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])
