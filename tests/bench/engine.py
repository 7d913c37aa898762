"""The floor on Docker: an exec of `true` by the engine's API. Usage: engine.py exec COUNT"""

import http.client
import json
import os
import socket
import sys

from measure import expect, repeat


def call(method, path, body=None):
    connection = http.client.HTTPConnection("engine")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.connect(os.environ["DOCKER_HOST"].removeprefix("unix://"))
        content = None if body is None else json.dumps(body)
        connection.request(method, path, content, {"Content-Type": "application/json"})
        return json.loads(connection.getresponse().read() or "null")


def exec_true():
    made = call("POST", f"/containers/{container}/exec", {"Cmd": ["true"], "AttachStdout": True})
    call("POST", f"/exec/{made['Id']}/start", {})
    expect(call("GET", f"/exec/{made['Id']}/json")["ExitCode"], 0)


container = call("GET", "/containers/json")[0]["Id"]
repeat(int(sys.argv[2]), exec_true)
