"""Tangle's platform and runtime, as far as its SDK shows them.

Its awkward habits: a sandbox is not running when its creation returns, commands have no stdin and
give text, a stop ends every process, and a runtime's token lasts only for so many requests.
A large command hangs, with every later one; commands and files each have a rate; an allow-list
admits GitHub unless told not to; a preview link is not ready at once; and there are no checkpoints.
"""

from __future__ import annotations

import base64
import itertools
import re
import secrets
import subprocess
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from .faults import Faults
from .machine import Machine
from .server import Refusal, Reply, Request, Server, route, sse

KEY = "sk-tan-stand-in"
BOX = "/v1/sandboxes/([^/]+)"
RUNTIME = "(?:/v1/sandboxes|/direct)/([^/]+)/runtime"
LARGEST_COMMAND, LARGEST_BODY = 4096, 1 << 20
PER_MINUTE = {"/terminals/": 50, "/files/": 300}
Event = tuple[str, Any]


@dataclass
class Sandbox:
    id: str
    wanted: dict[str, Any]
    copy_of: Path | None
    machine: Machine | None = None  # until it is first asked about
    status: str = "provisioning"
    token: str = field(default_factory=secrets.token_hex)
    uses: int = 0  # of the token
    created: str = field(default_factory=lambda: datetime.now(timezone.utc).isoformat()[:23] + "Z")
    network: dict[str, Any] = field(default_factory=dict)  # noted, and not enforced
    wedged: bool = False
    previews: dict[str, Any] = field(default_factory=dict)


class Tangle(Server):
    """A route that it does not model answers with an empty object, for tests of what was sent."""

    def __init__(
        self, folder: Path, faults: Faults | None = None, certificate: Path | None = None
    ) -> None:
        super().__init__(faults, certificate)
        self.folder = folder
        self.options = {"url": self.url, "api_key": KEY}
        self.sandboxes: dict[str, Sandbox] = {}
        self.saved: dict[str, dict[str, Any]] = {}  # snapshots
        self.runs: dict[str, list[Event]] = {}
        self.script: list[Event] | None = None  # the events of a run, in place of an echo
        self.token_life = 50
        self.stale_tokens = 0
        self.minute = 0.05  # in seconds; `env` has the provider's rate follow it
        self.throttled = 0
        self._served: defaultdict[tuple[str, str], deque[float]] = defaultdict(deque)
        self._counting = threading.Lock()
        self._booting = threading.Lock()
        self._numbers = itertools.count(1)

    @property
    def env(self) -> dict[str, str]:
        rate = str(round(PER_MINUTE["/terminals/"] * 60 / self.minute))
        return {
            "TANGLE_API_KEY": KEY,
            "TANGLE_SANDBOX_BASE_URL": self.url,
            "MOORAGE_TANGLE_RATE": rate,
        }

    def close(self) -> None:
        super().close()
        for sandbox in list(self.sandboxes.values()):
            if sandbox.machine:
                sandbox.machine.destroy()

    def error(self, status: int, message: str) -> Any:
        return {"error": "refused", "message": message}

    def refusal(self, status: int, message: str) -> Refusal:
        return Refusal(status, self.error(status, message))

    def handle(self, request: Request) -> Any:
        bearer = request.headers["Authorization"]
        if direct := re.match("/direct/([^/]+)", request.path):
            self.check_token(self.find(direct[1]), bearer)
        elif not request.path.startswith("/v1/"):
            raise self.refusal(404, "no such route")
        elif bearer != f"Bearer {KEY}":
            raise self.refusal(401, f"{bearer} is not valid")
        runtime = re.match(RUNTIME, request.path)
        if runtime and self.find(runtime[1]).status != "running":
            raise self.refusal(409, "the sandbox is not running")
        if len(request.body) > LARGEST_BODY:
            raise self.refusal(413, "the body is too large")
        if runtime:
            self.check_rate(runtime[1], request.path)
        return super().handle(request)

    def check_rate(self, id: str, path: str) -> None:
        for group in filter(path.__contains__, PER_MINUTE):
            with self._counting:
                served = self._served[id, group]
                while served and served[0] < time.monotonic() - self.minute:
                    served.popleft()
                if len(served) >= PER_MINUTE[group]:
                    self.throttled += 1
                    raise self.refusal(429, "too many requests")
                served.append(time.monotonic())

    def unrouted(self, request: Request) -> Any:
        if re.search("/(checkpoints|fork)", request.path):
            raise self.refusal(404, "no such route")
        return {}

    def check_token(self, sandbox: Sandbox, bearer: str | None) -> None:
        if bearer != f"Bearer {sandbox.token}":
            self.stale_tokens += 1
            raise self.refusal(401, "the token has expired")
        sandbox.uses += 1
        if sandbox.uses >= self.token_life:
            sandbox.token, sandbox.uses = secrets.token_hex(), 0

    def find(self, id: str) -> Sandbox:
        if sandbox := self.sandboxes.get(id):
            return sandbox
        raise self.refusal(404, "no such sandbox")

    def machine(self, id: str) -> Machine:
        with self._booting:
            sandbox = self.find(id)
            sandbox.machine = sandbox.machine or Machine(self.folder / id, copy_of=sandbox.copy_of)
            return sandbox.machine

    def describe(self, sandbox: Sandbox) -> dict[str, Any]:
        runtime = {"sidecarUrl": f"{self.url}/direct/{sandbox.id}/runtime/"}
        return {
            "id": sandbox.id,
            "name": sandbox.wanted.get("name"),
            "metadata": sandbox.wanted.get("metadata"),
            "status": sandbox.status,
            "createdAt": sandbox.created,
            "connection": {"authToken": sandbox.token, **runtime},
        }

    def make(self, wanted: dict[str, Any], saved: str | None) -> dict[str, Any]:
        if saved and saved not in self.saved:
            raise self.refusal(404, "SNAPSHOT_NOT_FOUND")
        id = f"sb{next(self._numbers)}"
        sandbox = self.sandboxes[id] = Sandbox(id, wanted, self.folder / saved if saved else None)
        self.set_egress(sandbox, wanted.get("egressPolicy", {"mode": "open"}))
        return self.describe(sandbox)

    def set_egress(self, sandbox: Sandbox, policy: dict[str, Any]) -> None:
        domains = policy.get("allowDomains", [])
        if policy["mode"] == "strict" and policy.get("includeImplicitDomains", True):
            domains = [*domains, "github.com"]
        sandbox.network |= {"mode": policy["mode"], "allowDomains": domains}

    @route("POST /v1/sandboxes")
    def create(self, request: Request) -> Reply:
        return Reply(self.make(request.json, request.json.get("fromSnapshot")), 201)

    @route("GET /v1/sandboxes")
    def list_sandboxes(self, request: Request) -> Any:
        first, most = (int(request.query.get(*given)) for given in (("offset", 0), ("limit", 20)))
        found = list(self.sandboxes.values())[first : first + most]
        return {"sandboxes": [self.describe(sandbox) for sandbox in found]}

    @route(f"GET {BOX}")
    def get(self, request: Request, id: str) -> Any:
        sandbox = self.find(id)
        described = self.describe(sandbox)
        if sandbox.status == "provisioning":
            self.machine(id)
            sandbox.status = (
                "failed" if sandbox.wanted.get("environment") == "broken" else "running"
            )
        return described | ({"error": "PROVISION_FAILED"} if sandbox.status == "failed" else {})

    @route(f"DELETE {BOX}")
    def delete(self, request: Request, id: str) -> Reply:
        with self._booting:
            machine = self.find(id).machine
            del self.sandboxes[id]
        if machine:
            machine.destroy()
        return Reply(status=204)

    @route(f"POST {BOX}/stop")
    def stop(self, request: Request, id: str) -> None:
        self.find(id).status = "stopped"
        self.machine(id).stop()

    @route(f"POST {BOX}/resume")
    def resume(self, request: Request, id: str) -> None:
        sandbox = self.find(id)
        if sandbox.status != "stopped":
            raise self.refusal(409, "the sandbox is not stopped")
        sandbox.status = "starting"
        self.machine(id).start()
        sandbox.status, sandbox.token = "provisioning", secrets.token_hex()

    @route(f"POST {BOX}/snapshots")
    def save(self, request: Request, id: str) -> Any:
        name = f"s{next(self._numbers)}"
        subprocess.run(["cp", "-a", self.machine(id).root, self.folder / name], check=False)
        self.saved[name] = {"snapshotId": name, "tags": request.json.get("tags"), "of": id}
        return self.saved[name]

    @route(f"GET {BOX}/snapshots")
    def list_saved(self, request: Request, id: str) -> Any:
        return [one for one in self.saved.values() if one["of"] == id]

    @route(f"DELETE {BOX}/snapshots/([^/]+)")
    def delete_saved(self, request: Request, id: str, name: str) -> None:
        if not self.saved.pop(name, None):
            raise self.refusal(404, "SNAPSHOT_NOT_FOUND")

    @route(f"POST {BOX}/snapshots/([^/]+)/restore")
    def restore(self, request: Request, id: str, name: str) -> Reply:
        return Reply({"jobId": f"restore-{name}"}, 202)

    @route(f"GET {BOX}/snapshots/jobs/restore-([^/]+)")
    def job(self, request: Request, id: str, name: str) -> Any:
        result = (
            {"success": True} if name != "lost" else {"success": False, "error": "no such data"}
        )
        return {"status": "completed", "result": result}

    @route(f"PATCH {BOX}/egress")
    def change_egress(self, request: Request, id: str) -> None:
        self.set_egress(self.find(id), request.json)

    @route(f"PATCH {BOX}/runtime/network")
    def set_network(self, request: Request, id: str) -> None:
        self.find(id).network |= request.json

    @route(f"POST {BOX}/runtime/preview-links")
    def add_preview(self, request: Request, id: str) -> Any:
        name = f"p{next(self._numbers)}"
        link = {
            "previewId": name,
            "url": f"https://{name}.example",
            "status": "provisioning",
        } | request.json
        self.find(id).previews[name] = link
        return {"previewLink": link}

    @route(f"GET {BOX}/runtime/preview-links/([^/]+)")
    def get_preview(self, request: Request, id: str, name: str) -> Any:
        link = self.find(id).previews[name]
        link["status"] = "error" if link["port"] == 1 else "ready"
        return {"previewLink": link}

    @route(f"GET {BOX}/runtime/preview-links")
    def list_previews(self, request: Request, id: str) -> Any:
        return {"previewLinks": list(self.find(id).previews.values())}

    @route(f"DELETE {BOX}/runtime/preview-links/([^/]+)")
    def delete_preview(self, request: Request, id: str, name: str) -> None:
        self.find(id).previews.pop(name, None)

    @route(f"POST {RUNTIME}/files/write")
    def write_file(self, request: Request, id: str) -> None:
        given = request.json
        file = self.machine(id).path(given["path"])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(given.get("mode", 0o644))
        file.write_text(given["content"])

    @route(f"POST {RUNTIME}/terminals/commands")
    def execute(self, request: Request, id: str) -> Any:
        given, sandbox = request.json, self.find(id)
        sandbox.wedged |= len(request.body) > LARGEST_COMMAND
        if sandbox.wedged:
            self.closing.wait()
            raise self.refusal(504, "the command timed out")
        argv = ["sh", "-c", given["command"]]
        done = self.machine(id).run(argv, cwd=given.get("cwd"), env=given.get("env"))
        out, err = (data.decode(errors="replace") for data in (done.stdout, done.stderr))
        return {"result": {"exitCode": done.returncode, "stdout": out, "stderr": err}}

    @route(f"POST {RUNTIME}/agents/run/stream")
    def run(self, request: Request, id: str) -> Reply:
        """The agent says its prompt back, a character at a time."""
        text = "".join(base64.b64decode(part["text"]).decode() for part in request.json["parts"])
        execution = f"e{next(self._numbers)}"
        started = {"executionId": execution, "sessionId": request.json.get("sessionId", "new")}
        echo = [("token", {"delta": letter}) for letter in text] + [("result", {}), ("done", {})]
        self.runs[execution] = self.script or [("execution.started", started), *echo]
        self.runs[started["sessionId"]] = self.runs[execution]
        return Reply(self.events(execution, 0))

    @route(f"GET {RUNTIME}/agents/run/([^/]+)/events")
    def replay(self, request: Request, id: str, execution: str) -> Reply:
        if execution not in self.runs:
            raise self.refusal(404, "no such execution")
        events = self.events(execution, int(request.query.get("lastEventId", 0)))
        return Reply(itertools.chain([sse({}, "history.replay.start") + next(events, b"")], events))

    @route(f"GET {RUNTIME}/agents/events/")
    def session_events(self, request: Request, id: str) -> Reply:
        return Reply(self.events(request.query["sessionId"], int(request.query.get("since", 0))))

    @route(f"GET {RUNTIME}/agents/sessions/([^/]+)")
    def session(self, request: Request, id: str, name: str) -> Any:
        if name not in self.runs:
            raise self.refusal(404, "no such session")
        return {"id": name, "status": "completed"}

    def events(self, run: str, after: int) -> Iterator[bytes]:
        for number, (kind, data) in list(enumerate(self.runs[run], 1))[after:]:
            yield sse(data, kind, str(number))
