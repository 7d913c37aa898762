"""Registries of images on loopback: Debian's docker-registry, and a stand-in that misbehaves."""

import base64
import json
import ssl
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPMessage, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from .docker import make_certificates
from .oci import TYPE, Image, digest
from .private_host import PrivateHost, need

USER, PASSWORD, IDENTITY_TOKEN = "reader", "dummy:pass>>>???word", "dummy refresh+token&"
LOGIN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


class ImageRegistry(ThreadingHTTPServer):
    """The stand-in. It has each image under every name. `auth` is basic, token, anonymous or none.

    With `anonymous` it wants a token, and gives one to anybody.
    """

    def __init__(self, auth: str = "basic") -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.auth, self.host = auth, f"127.0.0.1:{self.server_port}"
        self.realm, self.token = f"http://{self.host}/token", "first"
        self.files: dict[str, bytes] = {"": b"{}"}
        self.requests: list[tuple[str, HTTPMessage]] = []
        # By the last name of a path: what answers the next requests for it, one each.
        self.faults: dict[str, list[Callable[[Handler], object]]] = {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *failure: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *unused: object) -> None:
        """Clients go away."""

    def publish(self, image: Image, tag: str = "latest") -> str:
        self.files[tag] = image.blobs[image.manifest()["digest"]]
        self.files.update(image.blobs)
        return f"{self.host}/team/tools:{tag}"

    def asked_for(self, name: str) -> list[HTTPMessage]:
        return [headers for last, headers in self.requests if last == name]


class Handler(BaseHTTPRequestHandler):
    server: ImageRegistry

    def do_GET(self) -> None:
        registry, url = self.server, urlsplit(self.path)
        self.name = url.path.rpartition("/")[2]
        registry.requests.append((self.name, self.headers))
        wanted = f"Basic {LOGIN}" if registry.auth == "basic" else f"Bearer {registry.token}"
        if url.path == "/token":
            self.give_token(url.query)
        elif registry.auth != "none" and self.headers["Authorization"] != wanted:
            self.refuse(401, "UNAUTHORIZED", "authentication required")
        elif registry.faults.get(self.name):
            registry.faults[self.name].pop(0)(self)
        else:
            self.serve()

    do_HEAD = do_POST = do_GET

    def give_token(self, query: str) -> None:
        form = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        fields = dict(parse_qsl(form or query))
        is_refresh = fields.get("grant_type") == "refresh_token" and "client_id" in fields
        is_known = self.headers["Authorization"] == f"Basic {LOGIN}" or (
            is_refresh and fields["refresh_token"] == IDENTITY_TOKEN
        )
        if (fields["service"], fields["scope"]) != ('the "tests"', "repository:team/tools:pull"):
            self.refuse(400, "UNSUPPORTED", "wrong service or scope")
        elif is_known or self.server.auth == "anonymous":
            reply = {"access_token" if is_refresh else "token": self.server.token}
            self.reply(200, json.dumps(reply).encode())
        else:
            self.refuse(401, "UNAUTHORIZED", "incorrect username or password")

    def serve(self, stop: int | None = None, ranges: bool = True) -> None:
        """With `stop`, it sends only so many bytes of the body."""
        body = self.server.files.get(self.name)
        if body is None:
            self.refuse(404, "MANIFEST_UNKNOWN", "manifest unknown")
        elif ranges and self.headers["Range"]:
            start = int(self.headers["Range"].removeprefix("bytes=").split("-")[0])
            part = f"bytes {start}-{len(body) - 1}/{len(body)}"
            self.reply(206, body[start:], {"Content-Range": part}, stop)
        else:
            kind = json.loads(body).get("mediaType") if "/manifests/" in self.path else None
            headers = {"Docker-Content-Digest": digest(body), "Content-Type": kind or "text/plain"}
            self.reply(200, body, headers, stop)

    def refuse(self, status: int, code: str, message: str, **headers: str) -> None:
        bearer = f'Bearer realm="{self.server.realm}",service="the \\"tests\\""'
        challenge = 'Basic realm="tests"' if self.server.auth == "basic" else bearer
        headers.update({"WWW-Authenticate": challenge, "Content-Type": "application/json"})
        errors = {"errors": [{"code": code, "message": message}]}
        self.reply(status, json.dumps(errors).encode(), headers)

    def reply(
        self,
        status: int,
        body: bytes,
        headers: dict[str, str] | None = None,
        stop: int | None = None,
    ) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body[:stop])

    def log_message(self, *unused: object) -> None:
        pass


def base64url(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


class RealRegistry:
    """Debian's docker-registry, which is reached inside `with host.network()`.

        image = RealRegistry(host).push(Image(rootfs.read_bytes(), WorkingDir="/testbed"))

    With a `realm` it speaks TLS, by the certificate in `ca_file`, and wants its `token()`.
    """

    def __init__(self, host: PrivateHost, port: int = 5000, realm: str | None = None) -> None:
        need("docker-registry")
        self.private_host, self.host, self.realm = host, f"127.0.0.1:{port}", realm
        folder = Path(tempfile.mkdtemp(dir=host.folder))
        self.ca_file, self.key = folder / "certs/cert.pem", folder / "certs/key.pem"
        settings: dict[str, Any] = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": f"{folder}/images"}},
            "http": {"addr": self.host},
        }
        if realm:
            make_certificates(self.ca_file.parent)
            settings["http"]["tls"] = {"certificate": str(self.ca_file), "key": str(self.key)}
            names = {"realm": realm, "service": 'the "tests"', "issuer": "tests"}
            settings["auth"] = {"token": {**names, "rootcertbundle": str(self.ca_file)}}
        (folder / "config.yml").write_text(json.dumps(settings))
        host.start(f"registry-{port}", ["docker-registry", "serve", folder / "config.yml"])
        host.wait_for(f"registry-{port}", lambda: self.call("GET", "/v2/"))

    def token(self, *actions: str) -> str:
        """For the repository team/tools."""
        certificate = base64.b64encode(ssl.PEM_cert_to_DER_cert(self.ca_file.read_text()))
        header = {"typ": "JWT", "alg": "RS256", "x5c": [certificate.decode()]}
        access = [{"type": "repository", "name": "team/tools", "actions": actions}]
        claims = {"iss": "tests", "aud": 'the "tests"', "exp": int(time.time()) + 3600}
        parts = (header, {**claims, "access": access})
        text = ".".join(base64url(json.dumps(part).encode()) for part in parts)
        sign = ["openssl", "dgst", "-sha256", "-sign", str(self.key)]
        return f"{text}.{base64url(subprocess.check_output(sign, input=text.encode()))}"

    def call(self, method: str, path: str, body: bytes = b"", kind: str = "") -> HTTPMessage:
        headers = {"Content-Type": kind or "application/octet-stream"}
        connection = HTTPConnection(self.host)
        if self.realm:
            headers["Authorization"] = f"Bearer {self.token('pull', 'push')}"
            trust = ssl.create_default_context(cafile=self.ca_file)
            connection = HTTPSConnection(self.host, context=trust)
        with self.private_host.network():
            connection.request(method, path, body, headers)
        with connection.getresponse() as reply:
            assert reply.status < 300, f"{method} {path}: {reply.status} {reply.read()!r}"
        connection.close()
        return reply.headers

    def push(self, image: Image, tag: str = "latest") -> str:
        """Returns the value for `image`."""
        for blob in (image.config, *image.layers):
            place = urlsplit(self.call("POST", "/v2/team/tools/blobs/uploads/")["Location"])
            path = f"{place.path}?{place.query}&digest={blob['digest']}"
            self.call("PUT", path, image.blobs[blob["digest"]])
        manifest = image.blobs[image.manifest()["digest"]]
        self.call("PUT", f"/v2/team/tools/manifests/{tag}", manifest, f"{TYPE}manifest.v1+json")
        return f"{self.host}/team/tools:{tag}"
