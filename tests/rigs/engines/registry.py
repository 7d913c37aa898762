"""A container registry on loopback that has one image, under any name with the tag `latest`."""

import base64
import gzip
import hashlib
import json
import platform
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

USER, PASSWORD = "reader", "dummy:pass>>>???word"
LOGIN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class ImageRegistry(ThreadingHTTPServer):
    """It serves only those who log in."""

    def __init__(self, rootfs: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.files: dict[str, bytes] = {}
        tar = rootfs.read_bytes()
        config = {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
            "os": "linux",
            "config": {"Env": ["PATH=/usr/bin", "PULLED=yes"], "Entrypoint": ["false"]},
            "rootfs": {"type": "layers", "diff_ids": [digest(tar)]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.add("container.image.v1+json", json.dumps(config).encode()),
            "layers": [self.add("image.rootfs.diff.tar.gzip", gzip.compress(tar, 1))],
        }
        text = json.dumps(manifest).encode()
        self.files.update({"": b"{}", "latest": text, digest(text): text})
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *failure: object) -> None:
        self.shutdown()
        self.server_close()

    def add(self, kind: str, blob: bytes) -> dict[str, object]:
        self.files[name := digest(blob)] = blob
        return {"mediaType": f"application/vnd.docker.{kind}", "size": len(blob), "digest": name}


class Handler(BaseHTTPRequestHandler):
    server: ImageRegistry

    def do_GET(self) -> None:
        body = self.server.files.get(self.path.rpartition("/")[2])
        if self.headers["Authorization"] != f"Basic {LOGIN}":
            self.refuse(401, "UNAUTHORIZED", "authentication required")
        elif body is None:
            self.refuse(404, "MANIFEST_UNKNOWN", "manifest unknown")
        else:
            self.reply(200, MANIFEST if "/manifests/" in self.path else "application/json", body)

    do_HEAD = do_GET

    def refuse(self, status: int, code: str, message: str) -> None:
        errors = {"errors": [{"code": code, "message": message}]}
        self.reply(status, "application/json", json.dumps(errors).encode())

    def reply(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Docker-Content-Digest", digest(body))
        self.send_header("WWW-Authenticate", 'Basic realm="tests"')
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *unused: object) -> None:
        pass
