"""An HTTP/1.1 server, to be subclassed with methods that have a `route`."""

from __future__ import annotations

import contextlib
import json
import re
import socket
import ssl
import subprocess
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

from .faults import SLOW_SECONDS, Faults

Self = TypeVar("Self", bound="Server")
Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass
class Request:
    method: str
    target: str  # as it was sent, with the query
    headers: Message
    body: bytes

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def json(self) -> Any:
        return json.loads(self.body or b"{}")


@dataclass
class Reply:
    """The body is bytes, an iterator of bytes that is streamed, None, or a value for JSON."""

    body: Any = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class Refusal(Exception):
    """Ends a route with this reply."""

    def __init__(
        self, status: int, body: Any = None, headers: dict[str, str] | None = None
    ) -> None:
        self.reply = Reply(body, status, headers or {})


def route(pattern: str) -> Callable[[Method], Method]:
    """Serves what matches "METHOD /path" in full. The method is given the request and the groups,
    and returns a Reply or the body of one."""

    def mark(method: Method) -> Method:
        setattr(method, "pattern", re.compile(pattern))  # noqa: B010
        return method

    return mark


def sse(data: Any, event: str | None = None, id: str | None = None) -> bytes:
    fields = {"id": id, "event": event, "data": json.dumps(data)}
    return "".join(f"{k}: {v}\n" for k, v in fields.items() if v is not None).encode() + b"\n"


def make_certificate(folder: Path) -> Path:
    """A self-signed certificate for 127.0.0.1, with its key in the same file."""
    path = folder / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-", "-out", "-"]
    path.write_bytes(subprocess.check_output(command.split() + options, stderr=subprocess.DEVNULL))
    return path


class Server:
    """Listens from `with` to its end. `faults` may be replaced at any time."""

    def __init__(self, faults: Faults | None = None, certificate: Path | None = None) -> None:
        self.faults = faults or Faults()
        self.requests: deque[Request] = deque(maxlen=200)  # the latest
        self.connections = 0
        self.closing = threading.Event()
        self._routes = [
            getattr(self, name)
            for name in dir(type(self))
            if hasattr(getattr(type(self), name), "pattern")
        ]
        self._listener = _Listener(self, certificate)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self._listener.server_port}"

    def __enter__(self: Self) -> Self:
        threading.Thread(target=self._listener.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.closing.set()
        self._listener.shutdown()
        self._listener.server_close()

    def error(self, status: int, message: str) -> Any:
        """The body of a failure, in the service's own shape."""
        return {"message": message}

    def handle(self, request: Request) -> Any:
        """Override it for what comes before every route, such as checking a key."""
        for method in self._routes:
            if match := method.pattern.fullmatch(f"{request.method} {request.path}"):
                return method(request, *(group and unquote(group) for group in match.groups()))
        return self.unrouted(request)

    def unrouted(self, request: Request) -> Any:
        raise Refusal(404, self.error(404, "no such route"))

    def answer(self, request: Request) -> Reply:
        try:
            reply = self.handle(request)
        except Refusal as refusal:
            return refusal.reply
        except Exception:
            traceback.print_exc()
            return Reply(self.error(500, "the stand-in failed"), 500)
        return reply if isinstance(reply, Reply) else Reply(reply)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, owner: Server, certificate: Path | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.owner = owner
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )

    def finish_request(self, request: Any, client_address: Any) -> None:
        self.owner.connections += 1
        with contextlib.suppress(OSError):  # clients are killed, and refuse certificates
            super().finish_request(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def read_exactly(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionError("the request was cut short")
        return data

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.read_exactly(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline() or b"0", 16):
            chunks.append(self.read_exactly(size + 2)[:size])
        self.read_exactly(2)
        return b"".join(chunks)

    def serve(self) -> None:
        owner = self.server.owner
        request = Request(self.command, self.path, self.headers, self.read_body())
        if owner.closing.is_set():
            raise ConnectionError("the server has closed")
        owner.requests.append(request)
        fault = owner.faults.choose(f"{request.method} {request.path}")
        if fault == "dead" or (fault == "slow" and owner.closing.wait(SLOW_SECONDS)):
            raise ConnectionError("the service is dead")
        if fault == "throttle":
            return self.send(Reply(owner.error(429, "slow down"), 429, {"Retry-After": "0"}))
        reply = Reply() if fault == "fail_before" else owner.answer(request)
        if fault in (None, "slow", "cut"):
            return self.send(reply, cut=fault == "cut")
        if isinstance(reply.body, Iterator):  # a stream's work begins with its first piece
            next(reply.body, None)
        if fault == "silence":
            self.rfile.read()
            raise ConnectionError("the client gave up")
        status = owner.faults.status()
        return self.send(Reply(owner.error(status, "injected fault"), status))

    def send(self, reply: Reply, cut: bool = False) -> None:
        body, headers = b"" if reply.body is None else reply.body, dict(reply.headers)
        if not isinstance(body, bytes | Iterator):
            body = json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        if isinstance(body, bytes):
            headers["Content-Length"] = str(len(body))
        else:
            headers["Transfer-Encoding"] = "chunked"
        if cut and body == b"":
            raise ConnectionError("cut")
        self.send_response(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if isinstance(body, bytes):
            self.wfile.write(body[: len(body) // 2] if cut else body)
        else:
            self.stream(body, cut)
        if cut:
            self.connection.shutdown(socket.SHUT_RDWR)
            raise ConnectionError("cut")

    def stream(self, pieces: Iterator[bytes], cut: bool) -> None:
        """A cut falls in the middle of the second piece."""
        for index, piece in enumerate(filter(None, pieces)):
            chunk = b"%x\r\n%b\r\n" % (len(piece), piece)
            if cut and index == 1:
                self.wfile.write(chunk[: len(chunk) // 2])
                return
            self.wfile.write(chunk)
        if not cut:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = serve
