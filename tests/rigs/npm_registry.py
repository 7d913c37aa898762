"""Stand-ins for what agents are installed from, and with."""

import io
import json
import platform
import re
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

SOURCE = Path(__file__).resolve().parents[2] / "core/session/agents"
[NODE_VERSION] = re.findall(r'NODE_VERSION "(.*)"', (SOURCE / "runtime.h").read_text())
CPU = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
NODE_FOLDER = f"node-{NODE_VERSION}-{CPU}"
SHELL_AS_NODE = '#!/bin/sh\n[ "$1" = --version ] || exec sh "$@"\n'


def write_program(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def stand_in_runtime(home: Path, npm: str, node: str = SHELL_AS_NODE) -> None:
    """Puts shell scripts where the pinned Node and npm would be, so that nothing is fetched."""
    write_program(home / "agents" / NODE_FOLDER / "bin/node", node)
    write_program(home / "agents" / NODE_FOLDER / "npm/bin/npm-cli.js", npm)


class Registry(ThreadingHTTPServer):
    """On loopback. Every package in it is one shell script."""

    def __init__(self, version: str, program: str, script: str) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.manifest = {"version": version, "bin": {program: "run.sh"}}
        self.script = script
        self.downloads = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *failure: object) -> None:
        self.shutdown()
        self.server_close()

    def archive(self, name: str) -> bytes:
        self.downloads += 1
        packed = io.BytesIO()
        files = {"package.json": json.dumps({"name": name, **self.manifest}), "run.sh": self.script}
        with tarfile.open(fileobj=packed, mode="w:gz") as tar:
            for path, text in files.items():
                entry = tarfile.TarInfo(f"package/{path}")
                entry.size, entry.mode = len(text), 0o755
                tar.addfile(entry, io.BytesIO(text.encode()))
        return packed.getvalue()

    def description(self, name: str) -> bytes:
        release = {"name": name, **self.manifest, "dist": {"tarball": f"{self.url}/{name}.tgz"}}
        return json.dumps({"name": name, "versions": {self.manifest["version"]: release}}).encode()


class Handler(BaseHTTPRequestHandler):
    server: Registry

    def do_GET(self) -> None:
        name = unquote(self.path[1:])
        is_archive = name.endswith(".tgz")
        body = self.server.archive(name[:-4]) if is_archive else self.server.description(name)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *unused: object) -> None:
        pass
