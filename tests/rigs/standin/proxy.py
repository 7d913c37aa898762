"""Faults, or TLS, in front of a real server."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from urllib.parse import urlsplit

from .faults import Faults
from .server import Reply, Request, Server

OF_ONE_HOP = {"connection", "content-length", "date", "host", "server", "transfer-encoding"}


class Proxy(Server):
    """Passes each request to a new connection from `connect`, and answers 502 if that fails."""

    def __init__(
        self,
        connect: Callable[[], HTTPConnection],
        faults: Faults | None = None,
        certificate: Path | None = None,
    ) -> None:
        super().__init__(faults, certificate)
        self.connect = connect

    def handle(self, request: Request) -> Reply:
        target = urlsplit(request.target)._replace(scheme="", netloc="").geturl()
        sent = {k: v for k, v in request.headers.items() if k.lower() not in OF_ONE_HOP}
        connection = self.connect()
        try:
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):  # it may refuse early
                connection.request(request.method, target, request.body or None, sent)
            response = connection.getresponse()
            body = _relay(connection, response) if response.chunked else response.read()
        except (OSError, HTTPException) as error:
            connection.close()
            return Reply(self.error(502, str(error)), 502)
        if isinstance(body, bytes):
            connection.close()
        headers = {k: v for k, v in response.getheaders() if k.lower() not in OF_ONE_HOP}
        return Reply(body, response.status, headers)


def _relay(connection: HTTPConnection, response: HTTPResponse) -> Iterator[bytes]:
    with contextlib.closing(connection):
        yield from iter(response.read1, b"")
