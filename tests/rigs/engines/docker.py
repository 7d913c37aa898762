"""dockerd and Podman's service, each in a private host."""

import http.client
import json
import shutil
import socket
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .private_host import PATH, PrivateHost, need


class Engine:
    def __init__(self, host: PrivateHost, name: str, argv: list[str]) -> None:
        self.host, self.name, self.argv = host, name, argv
        self.socket = host.folder / f"{name}.sock"
        self.address = f"unix://{self.socket}"

    def start(self) -> None:
        self.host.start(self.name, [*self.argv, self.address])
        self.host.wait_for(self.name, lambda: self.call("GET", "/version"))

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """Sends a dict as JSON, or a file as a tar. Returns the last line of JSON, if any."""
        connection = http.client.HTTPConnection("engine")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.settimeout(300)
            connection.sock.connect(str(self.socket))
            kind = "json" if isinstance(body, dict) else "x-tar"
            content = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, path, content, {"Content-Type": f"application/{kind}"})
            reply = connection.getresponse()
            text = reply.read()
        assert reply.status < 400, f"{method} {path}: {reply.status} {text!r}"
        return json.loads(text.splitlines()[-1]) if text.strip() else None

    def load(self, rootfs: Path, image: str) -> None:
        with rootfs.open("rb") as tar:
            self.call("POST", f"/images/create?fromSrc=-&repo={quote(image)}", tar)

    def containers(self) -> list[Any]:
        return list(self.call("GET", "/containers/json?all=true"))


def dockerd(host: PrivateHost) -> Engine:
    """It has the runtime `runsc`, if gVisor is installed."""
    need("dockerd", "containerd", "runc", "iptables")
    settings: dict[str, Any] = {
        "data-root": f"{host.folder}/docker",
        "exec-root": f"{host.folder}/x",
        "pidfile": f"{host.folder}/docker.pid",
    }
    if runsc := shutil.which("runsc", path=PATH):
        settings["runtimes"] = {"runsc": {"path": runsc}}
    (host.folder / "daemon.json").write_text(json.dumps(settings))
    return Engine(host, "dockerd", ["dockerd", f"--config-file={host.folder}/daemon.json", "-H"])


def podman(host: PrivateHost) -> Engine:
    need("podman", "crun", "iptables")
    folders = [f"--{name}={host.folder}/podman-{name}" for name in ("root", "runroot", "tmpdir")]
    settings = ["--cgroup-manager=cgroupfs", "--events-backend=file"]
    return Engine(host, "podman", ["podman", *folders, *settings, "system", "service", "--time=0"])
