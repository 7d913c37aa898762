"""Streams a session to a browser on this machine, by server-sent events.

Usage: python server.py SESSION [PORT]

Kill it at any point and run it again. It keeps no state: each event's id is its number in the log,
and a browser that reconnects sends the last one that it saw as Last-Event-ID.
"""

import contextlib
import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import moorage

HEARTBEAT_SECONDS = 15

PAGE = b"""<!doctype html>
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<title>Moorage</title>
<p role="status"></p>
<main style="white-space: pre-wrap"></main>
<script>
  const state = document.querySelector("p");
  const events = new EventSource("/events");
  events.onopen = () => (state.textContent = "Connected");
  events.onerror = () => (state.textContent = "Disconnected");
  events.onmessage = ({ data, lastEventId }) => {
    const piece = document.createElement("span");
    piece.dataset.seq = lastEventId;
    piece.textContent = JSON.parse(data); // never innerHTML: an agent wrote this
    document.querySelector("main").append(piece);
  };
</script>
"""


def describe(event: moorage.Event) -> str:
    if event.tool_call and event.tool_call.title:
        return f"\n[{event.tool_call.title}]\n"
    if event.request:
        return f"\n[needs an answer: {event.request.title}]\n"
    if event.status:
        return f"\n[{event.status.value}]\n"
    return event.text


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        after = self.headers.get("Last-Event-ID", "0")
        # Otherwise any web site could read the session, by pointing its own name at this machine.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            self.send_error(HTTPStatus.MISDIRECTED_REQUEST)
        elif self.path == "/":
            self.begin("text/html")
            self.wfile.write(PAGE)
        elif self.path != "/events":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif not after.isdecimal() or len(after) > 15:
            self.send_error(HTTPStatus.BAD_REQUEST, "Last-Event-ID must be an event's number")
        else:
            with contextlib.suppress(ConnectionError):
                self.stream(int(after))

    def begin(self, content_type: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()

    def stream(self, after: int) -> None:
        self.begin("text/event-stream")
        while True:
            # Also the heartbeat: only a write shows that the browser has gone.
            self.wfile.write(b"retry: 500\n\n")
            with contextlib.suppress(moorage.DeadlineError):
                for event in session.events(after=after, follow=True, deadline=HEARTBEAT_SECONDS):
                    data = json.dumps(describe(event))
                    self.wfile.write(f"id: {event.seq}\ndata: {data}\n\n".encode())
                    after = event.seq


if len(sys.argv) < 2:
    sys.exit(__doc__)
port = int(sys.argv[2]) if len(sys.argv) > 2 else 8000

with moorage.Client() as client, ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
    session = client.attach(sys.argv[1])
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()
