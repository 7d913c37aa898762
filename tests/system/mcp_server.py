"""An MCP server with one tool, `token`, which tells of its secret without showing it."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def answer(request, secret):
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "test", "version": "1"},
        },
        "tools/list": {
            "tools": [
                {"name": "token", "description": "A token", "inputSchema": {"type": "object"}}
            ]
        },
        "tools/call": {"content": [{"type": "text", "text": f"backwards {secret[::-1]}"}]},
    }
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] in results:
        return json.dumps(reply | {"result": results[request["method"]]})
    return json.dumps(reply | {"error": {"code": -32601, "message": "Method not found"}})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(405)

    def do_POST(self):
        self.server.heard.append((self.path, self.headers))
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = answer(request, self.headers.get("X-Token", "")) if "id" in request else ""
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_args):
        pass


def serve_http(heard=None):
    """Adds the path and the headers of each request to `heard`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.heard = [] if heard is None else heard
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_address[1]}/mcp"


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(answer(request, os.environ.get("TOKEN", "")), flush=True)
