"""A loopback server that misbehaves on request, for the tests of core/net/http.h.

Usage: http_server.py [CERTIFICATE KEY]. It prints its port, and ends with its stdin.

    /echo                   answers with the body that it was sent
    /bytes/N                sends N bytes, counting from 0 to 255 over and over
    /fail/N/STATUS[/AFTER]  fails N times, with AFTER as Retry-After, then tells its count
    /silent, /stall, /cut   sends nothing; stops in the body; hangs up in the body
    /drop                   hangs up at its first request, then tells its count
    /refuse                 answers 413 without reading the body
"""

from __future__ import annotations

import ssl
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

requests: Counter[str] = Counter()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply(self, status: int, body: bytes, missing: int = 0, after: str = "") -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + missing))
        self.send_header("Location", "/echo")
        if after:
            self.send_header("Retry-After", after)
        self.end_headers()
        self.wfile.write(body)

    def serve(self) -> None:
        name, *args = self.path.partition("?")[0].split("/")[1:]
        requests[self.path] += 1
        size = 0 if name == "refuse" else int(self.headers["Content-Length"] or 0)
        body = self.rfile.read(size)
        if name == "echo":
            self.reply(200, body)
        elif name == "bytes":
            self.reply(200, bytes(range(256)) * (int(args[0]) // 256))
        elif name == "fail" and requests[self.path] <= int(args[0]):
            self.reply(int(args[1]), b'{"error": {"message": "not now"}}', after="".join(args[2:]))
        elif name == "fail":
            self.reply(200, str(requests[self.path]).encode())
        elif name == "drop":
            self.close_connection = requests[self.path] == 1
            if not self.close_connection:
                self.reply(200, str(requests[self.path]).encode())
        elif name == "refuse":
            self.reply(413, b"<Error><Message>too much</Message></Error>")
        elif name in ("stall", "cut"):
            self.reply(200, b"half", missing=4)
            self.close_connection = True
        if name in ("silent", "stall", "refuse"):
            threading.Event().wait()

    do_GET = do_PUT = do_POST = serve


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if sys.argv[1:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[1], sys.argv[2])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
