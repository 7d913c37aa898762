"""E2B's control plane and its daemon, at one address, as far as the provider uses them.

The habits that it keeps: a list with a name opens a resolver, unless told not to; every sandbox has
a timer, which the plan cuts short without a word; a paused or missing sandbox answers 502;
zeroes are left out of messages; output that nobody reads is dropped, and the command runs on; a
command's variables are logged; a snapshot cannot be deleted while a sandbox rests on it.
"""

from __future__ import annotations

import base64
import ipaddress
import json
import os
import queue
import re
import struct
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from typing import Any
from urllib.parse import parse_qsl, unquote

from .cloud import Box, Cloud, page, stamp
from .faults import Faults
from .server import Reply, Request, route

LONGEST_TIMEOUT = 3600
TEMPLATES = ("base", "other")
STREAM = {"Content-Type": "application/connect+json"}
LAST_FRAME = 2


def frame(message: Any, flags: int = 0) -> bytes:
    text = json.dumps(message).encode()
    return struct.pack(">BI", flags, len(text)) + text


def is_address(rule: str) -> bool:
    try:
        return bool(ipaddress.ip_network(rule, strict=False))
    except ValueError:
        return False


def pump(process: subprocess.Popen[bytes], events: queue.SimpleQueue[Any]) -> None:
    """The end is told only once both pipes have closed."""
    with process, DefaultSelector() as selector:
        for name in ("stdout", "stderr"):
            selector.register(getattr(process, name), EVENT_READ, name)
        while selector.get_map():
            for key, _ in selector.select():
                if data := os.read(key.fd, 32768):
                    events.put({"data": {key.data: base64.b64encode(data).decode()}})
                else:
                    selector.unregister(key.fileobj)
    code = process.returncode
    end = {"exitCode": max(code, -1), "exited": code >= 0, "status": f"exit status {code}"}
    events.put({"end": {name: value for name, value in end.items() if value}})


class E2b(Cloud):
    UNWRITABLE = ("/workspace", "/var/lib")  # its user is not root

    def __init__(self, folder: Path, faults: Faults | None = None) -> None:
        super().__init__(folder, faults)
        self.log: list[bytes] | None = None  # set it to be given what the daemon logs
        self.creates: dict[str, Reply] | None = {}  # by idempotency key; an older server has None

    @property
    def env(self) -> dict[str, str]:
        return {"E2B_API_KEY": self.KEY, "E2B_API_URL": self.url, "E2B_SANDBOX_URL": self.url}

    def error(self, status: int, message: str) -> Any:
        return {"code": status, "message": message}

    def handle(self, request: Request) -> Any:
        key = request.headers["X-API-Key"]
        if request.headers["E2b-Sandbox-Id"]:
            assert not key, "the account's key was sent to a sandbox"
        elif key != self.KEY:
            raise self.refuse(401, f"Invalid API key {key}")
        return super().handle(request)

    def time_out(self, box: Box) -> None:
        (super().time_out if box.settings.get("autoPause") else self.destroy)(box)

    def timeout(self, request: Request) -> int:
        seconds = request.json.get("timeout", 300)
        if not isinstance(seconds, int) or seconds > LONGEST_TIMEOUT:
            raise self.refuse(400, "Timeout cannot be greater than 1 hours")
        return seconds

    def running(self, id: str, status_if_paused: int) -> Box:
        box = self.find(id)
        if box.paused:
            raise self.refuse(status_if_paused, f"sandbox {id} is paused")
        return box

    def check_rules(self, network: dict[str, Any]) -> None:
        names = [rule for rule in network.get("allowOut", []) if not is_address(rule)]
        if not all(re.fullmatch(r"(\*\.)?[a-z0-9.-]+", name) for name in names):
            raise self.refuse(400, "invalid allowed address")
        if names and "0.0.0.0/0" not in network.get("denyOut", []):
            raise self.refuse(400, "allowed domains need all other traffic denied")

    def summary(self, box: Box) -> dict[str, Any]:
        return {
            "sandboxID": box.id,
            "templateID": box.settings["templateID"],
            "clientID": "client",
            "envdVersion": "0.6.13",
        }

    def listed(self, box: Box) -> dict[str, Any]:
        return self.summary(box) | {
            "state": "paused" if box.paused else "running",
            "metadata": box.settings.get("metadata", {}),
            "startedAt": stamp(box.created),
            "endAt": stamp(box.due),
            "cpuCount": 2,
            "memoryMB": 512,
            "diskSizeMB": 10240,
        }

    def access(self, box: Box) -> dict[str, Any]:
        is_public = box.settings["network"].get("allowPublicTraffic", True)
        token = None if is_public else f"traffic-{box.id}"
        return self.summary(box) | {
            "envdAccessToken": f"envd-{box.id}",
            "trafficAccessToken": token,
        }

    @route("POST /v2/sandboxes")
    def create(self, request: Request) -> Reply:
        if self.creates is None or not (key := request.headers["Idempotency-Key"]):
            return self.make(request)
        assert re.fullmatch("[a-z0-9-]{1,255}", key)
        with self.lock:
            self.creates[key] = self.creates.get(key) or self.make(request)
            return self.creates[key]

    def make(self, request: Request) -> Reply:
        settings = {"network": {}, **request.json}
        template = settings["templateID"].removesuffix(":default")
        if template not in (*TEMPLATES, *self.snapshots):
            raise self.refuse(404, f"template '{template}' not found")
        self.check_rules(settings["network"])
        box = self.start(settings, self.timeout(request), self.snapshots.get(template))
        return Reply(self.access(box), 201)

    @route("GET /v2/sandboxes")
    def list_sandboxes(self, request: Request) -> Reply:
        states = request.query.get("state", "running,paused").split(",")
        wanted = {unquote(k): unquote(v) for k, v in parse_qsl(request.query.get("metadata", ""))}
        found = [self.listed(box) for box in self.all()]
        found = [
            b for b in found if b["state"] in states and wanted.items() <= b["metadata"].items()
        ]
        items, cursor = page(found, request.query.get("nextToken"))
        return Reply(items, headers={"X-Next-Token": cursor} if cursor else {})

    @route(r"GET /sandboxes/(\w+)")
    def describe(self, request: Request, id: str) -> Any:
        box = self.find(id)
        more = {"envdAccessToken": f"envd-{id}", "network": box.settings["network"]}
        return self.listed(box) | more

    @route(r"DELETE /sandboxes/(\w+)")
    def delete(self, request: Request, id: str) -> Reply:
        self.destroy(self.find(id))
        return Reply(status=204)

    @route(r"POST /sandboxes/(\w+)/pause")
    def pause(self, request: Request, id: str) -> Reply:
        box = self.running(id, 409)
        self.set_paused(box, True)
        box.due = time.time()
        return Reply(status=204)

    @route(r"POST /v2/sandboxes/(\w+)/connect")
    def connect(self, request: Request, id: str) -> Reply:
        box = self.find(id)
        status = 201 if box.paused else 200
        box.due = max(box.due, time.time() + self.timeout(request))
        self.set_paused(box, False)
        return Reply(self.access(box), status)

    @route(r"POST /sandboxes/(\w+)/timeout")
    def set_timeout(self, request: Request, id: str) -> Reply:
        box = self.running(id, 404)
        box.due = min(time.time() + request.json["timeout"], box.created + LONGEST_TIMEOUT)
        return Reply(status=204)

    @route(r"PUT /sandboxes/(\w+)/network")
    def set_network(self, request: Request, id: str) -> Reply:
        self.check_rules(request.json)
        network = self.running(id, 409).settings["network"]
        network.update({name: request.json.get(name, []) for name in ("allowOut", "denyOut")})
        has_names = not all(map(is_address, network["allowOut"]))
        network["dnsServers"] = request.json.get("dnsServers", ["8.8.8.8"] if has_names else [])
        return Reply(status=204)

    @route(r"POST /sandboxes/(\w+)/snapshots")
    def take_snapshot(self, request: Request, id: str) -> Reply:
        name = request.json.get("name", f"of-{id}")
        self.snapshots[name] = self.capture(self.running(id, 404))
        return Reply({"snapshotID": f"{name}:default", "names": [f"{name}:default"]}, 201)

    @route(r"DELETE /templates/([^/]+)")
    def delete_template(self, request: Request, name: str) -> Reply:
        name = name.removesuffix(":default")
        if any(b.settings["templateID"] == f"{name}:default" for b in self.all()):
            raise self.refuse(400, f"cannot delete template '{name}': sandboxes are using it")
        self.drop_snapshot(name)
        return Reply(status=204)

    def daemon(self, request: Request) -> Box:
        box = self.boxes.get(request.headers["E2b-Sandbox-Id"])
        if not box or box.paused or request.headers["E2b-Sandbox-Port"] != "49983":
            raise self.refuse(502, "The sandbox was not found")
        if request.headers["X-Access-Token"] != f"envd-{box.id}":
            raise self.refuse(401, "unauthorized access")
        return box

    @route("POST /files")
    def upload(self, request: Request) -> Any:
        path, data = request.query["path"], request.body
        if boundary := request.headers.get_boundary():
            head, _, rest = data.partition(b"\r\n\r\n")
            assert b'name="file"' in head
            data = rest[: rest.index(f"\r\n--{boundary}--".encode())]
        with self.lock:
            file = self.daemon(request).machine.path(path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
        return [{"name": file.name, "path": path, "type": "file"}]

    @route("POST /process.Process/Start")
    def start_process(self, request: Request) -> Reply:
        assert request.headers["Content-Type"] == STREAM["Content-Type"]
        assert struct.unpack(">BI", request.body[:5]) == (0, len(request.body) - 5)
        message = json.loads(request.body[5:])
        assert message.get("stdin") is False, "stdin would stay open"
        if self.log is not None:
            self.log.append(request.body)
        command = message["process"]
        argv = [command["cmd"], *command.get("args", [])]
        is_root = request.headers["Authorization"] == f"Basic {base64.b64encode(b'root:').decode()}"
        assert is_root or ">/etc/hosts" not in str(argv), "only root may write there"
        with self.lock:
            box = self.daemon(request)
            process = box.machine.popen(argv, command.get("cwd"), command.get("envs"), stdin=-3)
        events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        events.put({"start": {"pid": process.pid}})
        threading.Thread(target=pump, args=(process, events), daemon=True).start()
        ping = int(request.headers["Keepalive-Ping-Interval"] or 90)
        return Reply(self.frames(box, events, ping), headers=STREAM)

    def frames(self, box: Box, events: queue.SimpleQueue[Any], ping: int) -> Iterator[bytes]:
        event: Any = {}
        quiet_since = time.monotonic()
        while "end" not in event:
            if box.paused or box.id not in self.boxes:
                raise ConnectionError("the sandbox has stopped")
            try:
                event = events.get(timeout=0.1)
            except queue.Empty:
                if time.monotonic() < quiet_since + ping:
                    continue
                event = {"keepalive": {}}
            quiet_since = time.monotonic()
            yield frame({"event": event})
        yield frame({}, LAST_FRAME)
