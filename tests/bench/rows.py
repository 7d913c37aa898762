"""The work that is measured, against what, and the target for each."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from contest import Contender, Figure, Ratio, digits, seconds, share, size
from postgres import Postgres
from programs import Programs

Lines = list[Ratio | Figure]
BARE_BWRAP = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true"


@dataclass
class Setting:
    programs: Programs
    scale: float
    folder: Path  # a `source` in it is what each contender must leave as `copy` in its own
    cleanups: ExitStack

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def c(self, work: str, count: int, *args: str) -> Contender:
        return Contender(f"Moorage ({work})", self.programs.c, work, count, args)

    def node(self, work: str, count: int) -> Contender:
        return Contender(f"Moorage in Node ({work})", self.programs.node, work, count)

    def command(self, name: str, count: int, *argv: str) -> Contender:
        return Contender(name, self.programs.c, "spawn", count, argv)

    def peer(self, name: str, script: str, work: str, count: int, *args: str) -> Contender:
        return Contender(name, self.programs.peer(script), work, count, args, may_lose=True)


def events(at: Setting) -> Lines:
    count = at.scaled(100_000)
    floor = Contender("yajl and batched inserts", at.programs.c, "bare-events", count)
    ours = at.c("events", count)
    return [
        Ratio(f"Each of {count:,} events, to a C callback", ours, floor, "cpu", 1.5),
        Figure("The host's peak memory meanwhile", ours, "peak", size),
    ]


def objects(at: Setting) -> Lines:
    count = at.scaled(100_000)
    stored = at.peer("sandbox-agent, SQLite in WAL mode", "sandbox-agent", "events", count, "wal")
    bare = at.peer("ACP SDK, storing nothing", "acp", "events", count)
    programs = {"Node": at.programs.node, "Python": at.programs.python, "Go": at.programs.go}
    lines: Lines = []
    for language, program in programs.items():
        ours = Contender(f"Moorage in {language}", program, "events", count)
        title = f"Each of {count:,} events, in {language}"
        lines += [Ratio(title, ours, stored, "cpu", 1 / 10), Ratio(title, ours, bare, "cpu", 1 / 3)]
    return lines


def turn(at: Setting) -> Lines:
    count = at.scaled(300)
    ours = at.node("turn", count)
    plain = at.peer("sandbox-agent, SQLite", "sandbox-agent", "turn", count)
    tuned = at.peer("sandbox-agent, SQLite in WAL mode", "sandbox-agent", "turn", count, "wal")
    return [
        Ratio("A one-chunk turn, in Node", ours, plain, "wall", 1 / 5),
        Ratio("A one-chunk turn, in Node", ours, tuned, "wall", None),
        Ratio("A one-chunk turn, in C", at.c("turn", count), plain, "wall", None),
    ]


def execs(at: Setting) -> Lines:
    count = at.scaled(300)
    floor = at.command("`posix_spawn` and wait", count, "true")
    node = at.node("exec", count)
    peers = {"sandbox-agent": "sandbox-agent", "TanStack, local": "tanstack"}
    return [
        Ratio("Exec `true`, in C", at.c("exec", count), floor, "wall", 1.5),
        *(
            Ratio("Exec `true`, in Node", node, at.peer(name, script, "exec", count), "wall", 1)
            for name, script in peers.items()
        ),
    ]


def start(at: Setting) -> Lines:
    count = at.scaled(20)
    floor = at.command("`bwrap true`", count, *BARE_BWRAP.split())
    peer = at.peer("sandbox-agent", "sandbox-agent", "start", 1)
    return [
        Ratio("A new sandbox and its first exec, in C", at.c("start", count), floor, "wall", 2),
        Ratio("The same from the start of Node", at.node("start", 1), peer, "wall", 1 / 3),
    ]


def attach(at: Setting) -> Lines:
    many, few = at.scaled(1_000_000), at.scaled(1000)
    short = Contender(f"the same after {few:,}", at.programs.c, "attach", few)
    title = f"Open, attach and take a turn after {many:,} events"
    return [Ratio(title, at.c("attach", many), short, "wall", 2)]


def file(at: Setting) -> Lines:
    mebibytes = at.scaled(256)
    with (at.folder / "source").open("wb") as source:
        for _ in range(mebibytes):
            source.write(os.urandom(1 << 20))
        os.fsync(source.fileno())
    floor = at.command("`cp`", 1, "cp", "../source", "copy")
    upload, download = at.c("upload", 1), at.c("download", 1)
    return [
        Ratio(f"A file of {mebibytes:,} MiB, in", upload, floor, "wall", 2),
        Ratio(f"A file of {mebibytes:,} MiB, out", download, floor, "wall", 2),
        Figure("The host's peak memory meanwhile", download, "peak", size, 32e6),
    ]


def files(at: Setting) -> Lines:
    count = at.scaled(2000)
    for number in range(count):
        path = at.folder / "source" / str(number // 100) / str(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(200))
    script = "mkdir copy && tar -cC ../source . | tar -xC copy"
    floor = at.command("`tar`, piped to `tar`", 1, "sh", "-c", script)
    return [Ratio(f"{count:,} files of 200 bytes, in", at.c("upload", 1), floor, "wall", 2)]


def changes(at: Setting) -> Lines:
    count = at.scaled(10_000)

    def step(name: str, work: str) -> Contender:
        return Contender(name, at.programs.changes, work, count)

    where = f"in a repository of {count:,}"
    floor = step("`git add`, `git diff` and `git apply`, from a clone", "git")
    return [
        Ratio(f"`diff` of 20 files {where}", step("diff", "diff"), floor, "wall", None),
        Ratio(f"`apply` of 20 files {where}", step("apply", "apply"), floor, "wall", None),
        Ratio(f"`refresh` of 20 files {where}", step("refresh", "refresh"), floor, "wall", None),
    ]


def sessions(at: Setting) -> Lines:
    count = at.scaled(1000)
    ours = at.c("sessions", count)
    return [
        Figure(f"Host memory for each of {count:,} live sessions", ours, "memory", size, 50e3),
        Figure("Threads that they add", ours, "threads", digits, 0),
        Figure("The host's use of a core while they are idle", ours, "idle", share, 0.01),
        Figure("Starting each, with a turn of 500 events", ours, "wall", seconds),
        Figure("In the sandbox: processes for each", ours, "sandbox_processes", digits),
        Figure("In the sandbox: memory for each", ours, "sandbox_memory", size),
        Figure("In the sandbox: use of a core while idle", ours, "sandbox_idle", share),
    ]


def postgres(at: Setting) -> Lines:
    count = at.scaled(100_000)
    url = at.cleanups.enter_context(Postgres()).url()
    floor = Contender("`COPY` of the same rows", at.programs.c, "copy", count, (url,))
    title = f"Each of {count:,} events, through PostgreSQL"
    return [Ratio(title, at.c("events", count, url), floor, "wall", 2)]


# Each with its number of rounds.
ROWS: dict[str, tuple[Callable[[Setting], Lines], int]] = {
    "events": (events, 5),
    "objects": (objects, 3),
    "turn": (turn, 3),
    "exec": (execs, 3),
    "start": (start, 5),
    "attach": (attach, 1),
    "file": (file, 5),
    "files": (files, 5),
    "changes": (changes, 3),
    "sessions": (sessions, 1),
    "postgres": (postgres, 5),
}
