"""Version 2 of Runtime Cloud's API, as far as the provider uses it.

The habits that it keeps: unknown fields are refused; a sandbox and a snapshot are not ready at
once; a command resumes a paused sandbox unless `autoWake` is false, and counts as use; output is
text, and only its first MiB; a name is unique; a request with a known idempotency key gets the
first reply again; a sandbox gets all of the project's secrets unless it is given a list.
"""

from __future__ import annotations

import base64
import math
import secrets
import threading
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from .cloud import Box, Cloud, Snapshot, page, stamp
from .faults import Faults
from .server import Reply, Request, route

SANDBOX = r"/v2/sandboxes/(\w+)"
IDENTITY = ("name", "labels", "idlePauseSeconds", "maxCost", "secrets", "deleteAfterSeconds")
PROJECT_SECRETS = {"DEPLOY_KEY": "of-the-project", "NPM_TOKEN": "also-of-the-project"}
SIZES = ("vcpu", "memoryGB", "diskGB")
OUTPUT_LIMIT = 1 << 20
START_SECONDS = 0.1
CODES = {400: "invalid_argument", 401: "unauthenticated", 404: "not_found", 429: "rate_limited"}


class Runtime(Cloud):
    HOME = "/home/runtime"
    UNWRITABLE = ("/var/lib",)

    def __init__(self, folder: Path, faults: Faults | None = None) -> None:
        super().__init__(folder, faults)
        self.previews: dict[str, dict[str, Any]] = {}
        self.ends: dict[str, float] = {}  # when each sandbox with a lifetime is deleted
        self.second = 1.0  # shorten it to have a sandbox go idle sooner
        self._replies: dict[str, Any] = {}
        self._key_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    @property
    def env(self) -> dict[str, str]:
        return {"RUNTIME_API_KEY": self.KEY, "RUNTIME_API_URL": self.url}

    def error(self, status: int, message: str) -> Any:
        code = CODES.get(status, "unavailable")
        return {"error": {"code": code, "message": message, "requestId": "req_0"}}

    def handle(self, request: Request) -> Any:
        if request.headers["Authorization"] != f"Bearer {self.KEY}":
            raise self.refuse(401, f"Invalid API key: {request.headers['Authorization']}")
        if not (key := request.headers["Idempotency-Key"]):
            return super().handle(request)
        with self._key_locks[key]:
            if key not in self._replies:
                self._replies[key] = super().handle(request)
            return self._replies[key]

    def fields(self, request: Request, *known: str) -> dict[str, Any]:
        if unknown := request.json.keys() - set(known):
            raise self.refuse(400, f"Unknown fields: {sorted(unknown)}")
        return dict(request.json)

    def use(self, box: Box) -> None:
        box.due = time.time() + (box.settings["idlePauseSeconds"] or math.inf) * self.second
        self.set_paused(box, False)

    def shown(self, box: Box) -> dict[str, Any]:
        is_starting = time.time() < box.created + START_SECONDS
        shown = (*IDENTITY, *SIZES, "autoWake")
        end = {"deleteAt": stamp(self.ends[box.id])} if box.id in self.ends else {}
        return (
            {name: box.settings[name] for name in shown if name in box.settings}
            | end
            | {
                "id": box.id,
                "object": "sandbox",
                "state": "paused" if box.paused else "starting" if is_starting else "running",
                "idlePauseSeconds": round(box.settings["idlePauseSeconds"] * self.second),
                "createdAt": stamp(box.created),
            }
        )

    def paged(self, request: Request, found: list[Any]) -> Any:
        items, cursor = page(found, request.query.get("cursor"))
        return {"items": items} | ({"next": cursor} if cursor else {})

    def check_idle_period(self, given: dict[str, Any]) -> None:
        if (seconds := given.get("idlePauseSeconds")) and not 60 <= seconds <= 86400:
            raise self.refuse(400, "idlePauseSeconds is from 60 to 86400, or 0.")

    def make(self, given: dict[str, Any], like: Snapshot | None) -> Any:
        settings = {"labels": {}, "idlePauseSeconds": 300, "network": {}, "autoWake": True, **given}
        self.check_idle_period(settings)
        if any(b.settings.get("name") == given.get("name", 0) for b in self.all()):
            raise self.refuse(409, "That name is taken.")
        box = self.start(settings, math.inf, like)
        for name in settings.get("secrets", PROJECT_SECRETS):
            box.machine.env[name] = PROJECT_SECRETS[name]
        self.set_lifetime(box, given)
        self.use(box)
        return self.shown(box)

    def set_lifetime(self, box: Box, given: dict[str, Any]) -> None:
        if seconds := given.get("deleteAfterSeconds"):
            self.ends[box.id] = time.time() + seconds

    def check_timer(self, box: Box) -> None:
        if time.time() > self.ends.get(box.id, math.inf):
            self.destroy(box)
        else:
            super().check_timer(box)

    @route(f"POST {SANDBOX}:update")
    def update(self, request: Request, id: str) -> Any:
        given = self.fields(request, "autoWake", "deleteAfterSeconds", "idlePauseSeconds")
        box = self.find(id)
        self.check_idle_period(given)
        box.settings |= given
        if "idlePauseSeconds" in given and not box.paused:
            self.use(box)
        self.set_lifetime(box, given)
        return self.shown(box)

    @route("POST /v2/sandboxes")
    def create(self, request: Request) -> Any:
        given = self.fields(request, *IDENTITY, *SIZES, "image", "from", "network", "autoWake")
        if "from" in given and given["from"] not in self.snapshots:
            raise self.refuse(404, "No such snapshot.")
        return self.make(given, self.snapshots.get(given.get("from", "")))

    @route(f"POST {SANDBOX}:fork")
    def fork(self, request: Request, id: str) -> Any:
        source = self.awake(id)
        given = source.settings | {"deleteAfterSeconds": 0} | self.fields(request, *IDENTITY)
        return {"sandboxes": [self.make(given, self.capture(source))]}

    @route("GET /v2/sandboxes")
    def list_sandboxes(self, request: Request) -> Any:
        found = [self.shown(box) for box in reversed(self.all())]
        if name := request.query.get("name"):
            found = [box for box in found if box.get("name") == name]
        if label := request.query.get("label"):
            found = [box for box in found if label in map(":".join, box["labels"].items())]
        return self.paged(request, found)

    @route(f"GET {SANDBOX}")
    def describe(self, request: Request, id: str) -> Any:
        due = time.monotonic() + float(request.query.get("wait", 0))
        while (shown := self.shown(self.find(id)))["state"] == request.query.get("ifState"):
            if time.monotonic() > due or self.closing.wait(0.02):
                break
        return shown

    @route(f"DELETE {SANDBOX}")
    def delete(self, request: Request, id: str) -> Any:
        box = self.find(id)
        self.destroy(box)
        return self.shown(box) | {"state": "deleted"}

    @route(f"POST {SANDBOX}:pause")
    def pause(self, request: Request, id: str) -> Any:
        self.set_paused(self.find(id), True)
        return self.shown(self.find(id))

    @route(f"POST {SANDBOX}:resume")
    def resume(self, request: Request, id: str) -> Any:
        box = self.find(id)
        if box.settings.get("maxCost") == "0.00":
            raise self.refuse(409, "It has reached its maxCost.")
        self.use(box)
        return self.shown(box)

    def awake(self, id: str) -> Box:
        if (box := self.find(id)).paused:
            raise self.refuse(409, "The sandbox is paused.")
        return box

    @route(f"POST {SANDBOX}:exec")
    def run_command(self, request: Request, id: str) -> Any:
        given = self.fields(request, "cmd", "stdin")
        with self.lock:
            box = self.find(id) if self.find(id).settings["autoWake"] else self.awake(id)
            self.use(box)
            process = box.machine.popen(given["cmd"])
        outputs = process.communicate(base64.b64decode(given.get("stdin", ""), validate=True))
        reply = {"id": secrets.token_hex(8), "object": "process", "exitCode": process.returncode}
        for name, data in zip(("stdout", "stderr"), outputs, strict=True):
            reply[name] = data[:OUTPUT_LIMIT].decode(errors="replace")
            reply[f"{name}Truncated"] = len(data) > OUTPUT_LIMIT
        return reply | {"state": "killed" if process.returncode < 0 else "exited"}

    @route(f"PUT {SANDBOX}/network")
    def set_network(self, request: Request, id: str) -> Any:
        rules = self.fields(request, "allowOutbound", "denyOutbound")
        self.find(id).settings["network"] = rules
        return rules | {"id": id}

    @route(f"POST {SANDBOX}:snapshot")
    def take_snapshot(self, request: Request, id: str) -> Any:
        snapshot = secrets.token_hex(8)
        self.snapshots[snapshot] = self.capture(self.awake(id))
        return self.fields(request, "name") | {"id": snapshot, "state": "making"}

    @route(r"GET /v2/snapshots/(\w+)")
    def describe_snapshot(self, request: Request, id: str) -> Any:
        if id not in self.snapshots:
            raise self.refuse(404, "No such snapshot.")
        is_ready = time.time() > self.snapshots[id].root.stat().st_ctime + START_SECONDS
        return {"id": id, "state": "ready" if is_ready else "making"}

    @route(r"DELETE /v2/snapshots/(\w+)")
    def delete_snapshot(self, request: Request, id: str) -> Any:
        self.drop_snapshot(id)
        return {"id": id, "state": "deleted"}

    @route(f"POST {SANDBOX}/previews")
    def expose(self, request: Request, id: str) -> Any:
        given = {"visibility": "private", **self.fields(request, "port", "visibility")}
        name = f"{given['port']}-{self.find(id).id}"
        preview = given | {"id": name, "sandboxId": id, "url": f"https://{name}.preview.invalid"}
        self.previews[name] = preview
        is_private = given["visibility"] == "private"
        return preview | ({"token": secrets.token_hex(8)} if is_private else {})

    @route("GET /v2/previews")
    def list_previews(self, request: Request) -> Any:
        id = self.find(request.query["sandboxId"]).id
        found = [preview for preview in list(self.previews.values()) if preview["sandboxId"] == id]
        return self.paged(request, sorted(found, key=lambda preview: preview["port"]))

    @route(r"DELETE /v2/previews/([\w-]+)")
    def unexpose(self, request: Request, name: str) -> Reply:
        if name not in self.previews:
            raise self.refuse(404, "No such preview.")
        return Reply(self.previews.pop(name) | {"state": "deleted"})
