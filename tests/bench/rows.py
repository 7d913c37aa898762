"""The work that is measured, against what, and the target for each."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from contest import Contender, Figure, Lines, Ratio, digits, seconds, share, size
from engines.docker import dockerd
from engines.images import busybox_image
from engines.postgres import Postgres
from engines.private_host import PrivateHost
from programs import HERE, Programs

BARE_BWRAP = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true"
IMAGE = "localhost/busybox:1"
COMMAND = "by the command"

# The small calls, which the program of each language has under these names.
CALLS = {
    "exec": "Exec `true`",
    "write": "`write_file` of 5 bytes",
    "read": "`read_file` of 5 bytes",
    "stat": "`stat`",
    "list": "`list_files` of 10",
    "spawn": "`spawn` of `true`, and `wait`",
    "notice": "Noticing the end of `sleep 1.3`",
    "code": "A warm `run_code`",
    "turn": "A one-chunk turn",
}
NOT_IN_COMMAND = {"stat", "list", "code"}
# What they expect to find in the workspace.
FILL = """mkdir small; for name in 0 1 2 3 4 5 6 7 8 9; do printf hello >small/$name; done
echo 'sleep 1.3; exec date +%s.%N >ended' >sleeper"""


@dataclass
class Setting:
    programs: Programs
    scale: float
    folder: Path  # a `source` in it is what each contender must leave as `copy` in its own
    cleanups: ExitStack
    users: list[str]  # for the rows that are run both as root and as an ordinary user

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def c(self, work: str, count: int, *args: str) -> Contender:
        return Contender(f"Moorage ({work})", self.programs.c, work, count, args)

    def node(self, work: str, count: int) -> Contender:
        return Contender(f"Moorage in Node ({work})", self.programs.node, work, count)

    def command(self, name: str, count: int, *argv: str) -> Contender:
        return Contender(name, self.programs.c, "bare-spawn", count, argv)

    def peer(self, name: str, script: str, work: str, count: int, *args: str) -> Contender:
        return Contender(name, self.programs.peer(script), work, count, args, may_lose=True)

    def sandbox(self, *options: str, **variables: str) -> dict[str, str]:
        """Makes one for a row's contenders to share, and gives the variables that lead to it."""
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **variables}
        options = options or ("--mount", f"{self.programs.agent}:/opt/agent")

        def moorage(*words: str) -> str:
            return subprocess.check_output([self.programs.moorage, *words], env=env, text=True)

        made = moorage("sandbox", "create", *options).strip()
        self.cleanups.callback(moorage, "sandbox", "rm", made)
        moorage("exec", made, "--", "sh", "-ec", FILL)
        return env | {"SANDBOX": made}

    def each_way(self, work: str, count: int, env: dict[str, str]) -> dict[str, Contender]:
        """The same work in each language, and by the command if that can do it."""
        programs = self.programs
        ways = {"in C": programs.c, "in Node": programs.node}
        ways |= {"in Python": programs.python, "in Go": programs.go}
        if work not in NOT_IN_COMMAND:
            ways[COMMAND] = programs.script("cli")
        return {
            way: Contender(f"Moorage's `{work}`, {way}", program, work, count, env=env)
            for way, program in ways.items()
        }


def against(title: str, ours: dict[str, Contender], theirs: Contender, at_most: float) -> Lines:
    """The command starts, opens its store and connects for each call, so it has no such target."""
    return [
        Ratio(f"{title}, {way}", one, theirs, "wall", None if way == COMMAND else at_most)
        for way, one in ours.items()
    ]


def events(at: Setting) -> Lines:
    count = at.scaled(100_000)
    floor = Contender("yajl and batched inserts", at.programs.c, "bare-events", count)
    ours, shared = at.c("events", count), at.sandbox()
    command = at.each_way("events", count, shared)[COMMAND]
    return [
        Ratio(f"Each of {count:,} events, to a C callback", ours, floor, "cpu", 1.5),
        Figure("The host's peak memory meanwhile", ours, "peak", size),
        Ratio(f"Each of {count:,} events, by `run --json`", command, floor, "cpu", 2),
    ]


def tools(at: Setting) -> Lines:
    """The other languages make objects of each event, which the floor does not."""
    count = at.scaled(100_000)
    floor = Contender("yajl and batched inserts", at.programs.c, "bare-events", count)
    ours = at.each_way("tools", count, {})
    ours[COMMAND].env = at.sandbox()
    title, targets = f"Each of {count:,} events of tool calls", {"in C": 2, COMMAND: 2}
    return [Ratio(f"{title}, {way}", ours[way], floor, "cpu", targets.get(way)) for way in ours]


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
    ours = at.each_way("turn", count, at.sandbox())
    plain = at.peer("sandbox-agent, SQLite", "sandbox-agent", "turn", count)
    tuned = at.peer("sandbox-agent, SQLite in WAL mode", "sandbox-agent", "turn", count, "wal")
    return [
        *against(CALLS["turn"], ours, plain, 1 / 5),
        Ratio(f"{CALLS['turn']}, in Node", ours["in Node"], tuned, "wall", 1 / 2),
    ]


def small_files(at: Setting) -> Lines:
    count, shared = at.scaled(200), at.sandbox()
    lines: Lines = []
    for work in ("write", "stat", "list"):
        peer = at.peer("sandbox-agent", "sandbox-agent", work, count)
        lines += against(CALLS[work], at.each_way(work, count, shared), peer, 1 / 2)
    return lines


def processes(at: Setting) -> Lines:
    shared = at.sandbox()
    floors = at.each_way("exec", at.scaled(100), shared)
    sizes_and_targets = {"spawn": (50, 12), "notice": (1, 5), "code": (100, 3)}
    return [
        Ratio(f"{CALLS[work]}, {way}", ours, floors[way], "wall", at_most)
        for work, (count, at_most) in sizes_and_targets.items()
        for way, ours in at.each_way(work, at.scaled(count), shared).items()
    ]


def docker(at: Setting) -> Lines:
    count = at.scaled(20)
    engine = dockerd(at.cleanups.enter_context(PrivateHost()))
    engine.start()
    engine.load(busybox_image(at.folder / "busybox.tar", at.programs.agent), IMAGE)
    shared = at.sandbox("--provider", "docker", "--image", IMAGE, DOCKER_HOST=engine.address)
    program: list[str | Path] = [sys.executable, HERE / "engine.py"]
    floor = Contender("one exec of the engine's", program, "exec", count, env=shared)
    lines: Lines = []
    for work, at_most in {"stat": 0.2, "read": 0.2, "write": 0.2, "turn": 0.5, "spawn": 1}.items():
        ours = at.each_way(work, count, shared)
        lines += against(f"{CALLS[work]}, on Docker", ours, floor, at_most)
    return lines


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
        return Contender(name, at.programs.script("changes"), work, count)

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


def reap(at: Setting) -> Lines:
    count = at.scaled(2700)
    ours = at.c("reap", count)
    return [
        Figure(f"The first `reap` of {count:,} stopped sessions", ours, "reaping", seconds),
        Figure("Listing them", ours, "listing", seconds),
        Figure("The one divided by the other", ours, "ratio", digits, 10),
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
    "tools": (tools, 3),
    "turn": (turn, 3),
    "exec": (execs, 3),
    "small-files": (small_files, 3),
    "processes": (processes, 3),
    "docker": (docker, 1),
    "start": (start, 5),
    "attach": (attach, 1),
    "file": (file, 5),
    "files": (files, 5),
    "changes": (changes, 3),
    "sessions": (sessions, 1),
    "reap": (reap, 1),
    "postgres": (postgres, 5),
}
