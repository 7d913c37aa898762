"""dockerd and Podman's service, each in a private host."""

import http.client
import json
import shutil
import socket
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .private_host import PATH, PrivateHost, need

TLS_ADDRESS = "tcp://127.0.0.1:2376"


class Engine:
    def __init__(self, host: PrivateHost, name: str, argv: list[str]) -> None:
        self.host, self.name, self.argv = host, name, argv
        self.socket = host.folder / f"{name}.sock"
        self.address = f"unix://{self.socket}"

    def start(self) -> None:
        self.host.start(self.name, [*self.argv, self.address])
        self.host.wait_for(self.name, lambda: self.call("GET", "/version"))

    def fetch(self, method: str, path: str, body: Any = None) -> bytes:
        """Sends a dict as JSON, or a file as a tar."""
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
        return text

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """Returns the reply's last line of JSON, if it has one."""
        text = self.fetch(method, path, body)
        return json.loads(text.splitlines()[-1]) if text.strip() else None

    def load(self, rootfs: Path, image: str) -> None:
        with rootfs.open("rb") as tar:
            self.call("POST", f"/images/create?fromSrc=-&repo={quote(image)}", tar)

    def containers(self) -> list[Any]:
        return list(self.call("GET", "/containers/json?all=true"))


def make_certificates(folder: Path) -> None:
    """One certificate is the authority, the server's and the client's."""
    folder.mkdir()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=engine -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{request} {names}".split(), cwd=folder, check=True, capture_output=True)
    shutil.copy(folder / "cert.pem", folder / "ca.pem")


def dockerd(host: PrivateHost) -> Engine:
    """It has the runtime `runsc`, if that is installed, and serves TLS with the files in certs/."""
    need("dockerd", "containerd", "runc", "iptables", "openssl")
    make_certificates(certs := host.folder / "certs")
    settings: dict[str, Any] = {
        "data-root": f"{host.folder}/docker",
        "exec-root": f"{host.folder}/x",
        "pidfile": f"{host.folder}/docker.pid",
        "tlsverify": True,
        "tlscacert": f"{certs}/ca.pem",
        "tlscert": f"{certs}/cert.pem",
        "tlskey": f"{certs}/key.pem",
    }
    if runsc := shutil.which("runsc", path=PATH):
        # Debian 12's gVisor takes every network namespace of a newer kernel for the machine's own.
        settings["runtimes"] = {"runsc": {"path": runsc, "runtimeArgs": ["--network=none"]}}
    (host.folder / "daemon.json").write_text(json.dumps(settings))
    argv = ["dockerd", f"--config-file={host.folder}/daemon.json", "-H", TLS_ADDRESS, "-H"]
    return Engine(host, "dockerd", argv)


def podman(host: PrivateHost) -> Engine:
    need("podman", "crun", "iptables")
    plain_http = '[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n'
    host.run(["tee", "/etc/containers/registries.conf"], input=plain_http)
    folders = [f"--{name}={host.folder}/podman-{name}" for name in ("root", "runroot", "tmpdir")]
    settings = ["--cgroup-manager=cgroupfs", "--events-backend=file"]
    return Engine(host, "podman", ["podman", *folders, *settings, "system", "service", "--time=0"])
