"""The real sandbox-agent server, on a machine with no network, behind a proxy on loopback."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
from http.client import HTTPConnection
from pathlib import Path

from .machine import CHECKOUT, Machine
from .proxy import Proxy

TOKEN = "token-of-the-test-server"
PACKAGE = CHECKOUT / "build" / "sandbox-agent"
VERSION = "0.4.2"


def install() -> Path:
    """Only the package with the program is fetched, and none of its scripts run."""
    name = f"@sandbox-agent/cli-linux-{'arm64' if os.uname().machine == 'aarch64' else 'x64'}"
    program = PACKAGE / VERSION / "node_modules" / name / "bin" / "sandbox-agent"
    if not program.exists():
        flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", str(PACKAGE / VERSION)]
        subprocess.run(["npm", "install", *flags, f"{name}@{VERSION}"], check=True, timeout=600)
    program.chmod(0o755)
    return program


class _UnixConnection(HTTPConnection):
    def __init__(self, path: Path) -> None:
        super().__init__("localhost")
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(self.path))


class SandboxAgent(Proxy):
    def __init__(self, root: Path) -> None:
        self.machine = Machine(root, mounts={"/opt/sandbox-agent": install()})
        super().__init__(lambda: _UnixConnection(self.machine.path("/socket")))
        relay = ["socat", "UNIX-LISTEN:/socket,fork,backlog=128", "TCP:127.0.0.1:2468,nodelay"]
        self._relay = self._launch(relay)
        self.start_server()

    def _launch(self, argv: list[str]) -> subprocess.Popen[bytes]:
        env = {"SANDBOX_AGENT_REQUIRE_PREINSTALL": "1"}
        return self.machine.popen(argv, env=env, stdin=-3, stdout=-3, stderr=-3)

    def start_server(self) -> None:
        """It does not wait for the server to listen."""
        self._server = self._launch(
            ["/opt/sandbox-agent", "server", "--no-telemetry", "--token", TOKEN]
        )

    def kill_server(self) -> None:
        os.killpg(self._server.pid, signal.SIGKILL)
        self._server.wait()

    def close(self) -> None:
        super().close()
        self.machine.destroy()
        self._server.wait()
        self._relay.wait()
