"""A registry on loopback in which every package is one shell script."""

import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Registry(ThreadingHTTPServer):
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
