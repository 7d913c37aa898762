"""What the stand-ins share whose service makes sandboxes, pauses them and copies them."""

from __future__ import annotations

import contextlib
import secrets
import shutil
import subprocess
import threading
import time
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from .faults import Faults
from .machine import Machine
from .server import Refusal, Server

PAGE_SIZE = 2  # so that every listing of a few has pages


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def page(items: list[Any], cursor: str | None) -> tuple[list[Any], str | None]:
    """With the next cursor."""
    end = int(cursor or 0) + PAGE_SIZE
    return items[end - PAGE_SIZE : end], str(end) if end < len(items) else None


@dataclass
class Snapshot:
    root: Path
    environments: list[dict[str, str]]  # of the processes that were running


@dataclass
class Box:
    id: str
    machine: Machine
    settings: dict[str, Any]  # as it was created
    due: float  # when its timer runs out
    created: float = field(default_factory=time.time)
    paused: bool = False


class Cloud(Server):
    """Memory cannot be copied here, so a copy has a sleeper for each process of its source's, with
    the same variables."""

    KEY = "key-of-the-stand-in"
    HOME = "/home/user"
    UNWRITABLE: tuple[str, ...] = ()

    def __init__(self, folder: Path, faults: Faults | None = None) -> None:
        super().__init__(faults)
        self.folder = folder
        self.boxes: dict[str, Box] = {}
        self.snapshots: dict[str, Snapshot] = {}
        self.made = 0
        self.lock = threading.RLock()
        self._sleepers: list[subprocess.Popen[bytes]] = []
        (folder / "empty").mkdir(parents=True)
        threading.Thread(target=self._watch_timers, daemon=True).start()

    def close(self) -> None:
        super().close()
        with self.lock:
            for box in self.all():
                self.destroy(box)
        for sleeper in self._sleepers:
            sleeper.wait()

    def refuse(self, status: int, message: str) -> Refusal:
        return Refusal(status, self.error(status, message))

    def find(self, id: str) -> Box:
        if box := self.boxes.get(id):
            return box
        raise self.refuse(404, f"there is no sandbox {id}")

    def start(self, settings: dict[str, Any], seconds: float, like: Snapshot | None) -> Box:
        id = "i" + secrets.token_hex(10)
        mounts = dict.fromkeys(self.UNWRITABLE, self.folder / "empty")
        root = like.root if like else None
        hosts = self.folder / f"{id}.hosts"
        hosts.write_text("127.0.0.1 localhost\n")
        with self.lock:
            machine = Machine(self.folder / id, self.HOME, {"USER": "user"}, root, mounts, hosts)
            self.boxes[id] = box = Box(id, machine, settings, time.time() + seconds)
            self.made += 1
        for env in like.environments if like else ():
            sleeper = machine.popen(["sleep", "inf"], env=env, stdin=-3, stdout=-3, stderr=-3)
            self._sleepers.append(sleeper)
        return box

    def all(self) -> list[Box]:
        """It waits for any that is being made."""
        with self.lock:
            return list(self.boxes.values())

    def capture(self, box: Box) -> Snapshot:
        snapshot = Snapshot(self.folder / secrets.token_hex(10), [])
        with self.lock:
            box.machine.pause()
            for pid in box.machine.pids():
                with contextlib.suppress(OSError):
                    entries = Path(f"/proc/{pid}/environ").read_text().split("\0")
                    snapshot.environments.append(dict(e.split("=", 1) for e in entries if "=" in e))
            subprocess.run(["cp", "-a", box.machine.root, snapshot.root], check=True)
            box.machine.resume()
        return snapshot

    def drop_snapshot(self, id: str) -> None:
        if id not in self.snapshots:
            raise self.refuse(404, f"there is no snapshot {id}")
        shutil.rmtree(self.snapshots.pop(id).root)

    def set_paused(self, box: Box, paused: bool) -> None:
        with self.lock:
            if paused != box.paused and box.id in self.boxes:
                (box.machine.pause if paused else box.machine.resume)()
                box.paused = paused

    def destroy(self, box: Box) -> None:
        with self.lock:
            if self.boxes.pop(box.id, None):
                box.machine.destroy()

    def time_out(self, box: Box) -> None:
        self.set_paused(box, True)

    def pass_time(self, box: Box, seconds: float) -> None:
        """As far as its timer goes."""
        with self.lock:
            box.due -= seconds
            self.check_timer(box)

    def check_timer(self, box: Box) -> None:
        if not box.paused and time.time() > box.due:
            self.time_out(box)

    def _watch_timers(self) -> None:
        while not self.closing.wait(0.1):
            with self.lock:
                for box in self.all():
                    self.check_timer(box)
